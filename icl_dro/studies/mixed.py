"""What does it cost not to know the perturbation, or the problem's size?"""

from typing import Any

from icl_dro.figures.layout import axes
from icl_dro.models import Solver
from icl_dro.runs import build
from icl_dro.studies.bench import Bench
from icl_dro.studies.study import Plan, Study, variant

PAGE = {
    "columns": 2,
    "ratio": axes("{title}", "Context rows k", "Error / that of the {reference}"),
    "size": axes("TV at d = {dim}, k = {length}", "k", log="y"),
}


def plan(study: Study) -> Plan:
    study.require(Solver)
    return study.by_kind(*study.own.kinds, family="solver") | study.solvers("mixed")


def measure(bench: Bench) -> dict[str, Any]:
    """Errors are set against the oracle's or, where there is none, the strongest usual method's."""
    panels: list[dict[str, Any]] = []
    reference = bench.robust_baselines()[-1]
    for kind in (*bench.own.kinds, "clean"):
        models = bench.pooled(f"solver_{kind}", "solver_mixed")
        compared = bench.panel(variant(bench.base, kind), models, [reference])
        curves = {name: compared["ratios"][name][reference] for name in models}
        panel: dict[str, Any] = {
            "shows": "ratio",
            "title": compared["title"],
            "reference": reference,
        }
        panels.append(panel | {"curves": curves, "errors": compared["curves"]})
    for dim, length in bench.own.unseen_sizes:
        settings = variant(bench.base, "tv").updated({"task.dim": dim, "task.rows": length + 1})
        task = build.task(settings)
        baselines = bench.baselines([*task.paper_baselines, *task.strong_baselines, "oracle"])
        compared = bench.panel(settings, bench.pooled("solver_mixed"), baselines)
        panels.append(compared | {"shows": "size", "dim": dim, "length": length})
    return {"panels": panels}
