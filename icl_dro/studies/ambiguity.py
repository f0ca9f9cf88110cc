"""Does robustness to one ambiguity set carry over to the others?"""

from typing import Any

from icl_dro.figures.layout import AT_THE_END
from icl_dro.figures.style import solid
from icl_dro.studies.bench import Bench
from icl_dro.studies.study import Plan, Study, variant

PAGE = {"figure": "matrix", "ylabel": AT_THE_END}
STYLES = {
    "model_sinkhorn": solid("Transformer, trained on Sinkhorn", "#44AA99"),
    "model_mmd": solid("Transformer, trained on MMD", "#999933"),
    "model_w_ascent": solid("Transformer, W by ascent", "#0B3C5D"),
    "model_sinkhorn_ascent": solid("Transformer, Sinkhorn by ascent", "#44AA99"),
    "model_mmd_ascent": solid("Transformer, MMD by ascent", "#999933"),
}


def plan(study: Study) -> Plan:
    study.require()
    ascents = {f"model_{run.perturbation.name}": run for run in _ascents(study).values()}
    return study.by_kind("clean", "tv", "w") | ascents | study.solvers("mixed", "robust")


def measure(bench: Bench) -> dict[str, Any]:
    clean, tv, w = (variant(bench.base, kind) for kind in ("clean", "tv", "w"))
    problems = {"Clean": clean}
    problems |= {
        f"TV, {kind}": tv.updated({"perturbation.outliers": kind}) for kind in bench.own.outliers
    }
    problems |= {"W": w, **_ascents(bench.study)}
    methods, baselines = bench.pooled(), bench.robust_baselines()
    return {
        "panels": [bench.panel(s, methods, baselines) | {"title": t} for t, s in problems.items()]
    }


def _ascents(study: Study) -> Plan:
    """The stock samplers of these balls all move along one path, and would tell nothing."""
    balls = {name: study.stock(name.lower()).perturbation.rho for name in ("W", "Sinkhorn", "MMD")}
    return {
        f"{name}, ascent": study.base.updated(
            {"perturbation": {"name": f"{name.lower()}_ascent", "rho": rho}}
        )
        for name, rho in balls.items()
    }
