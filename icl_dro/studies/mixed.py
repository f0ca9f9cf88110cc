"""What does it cost not to know the perturbation, or the problem's size?"""

from typing import Any

from icl_dro.figures.layout import axes
from icl_dro.models import Solver
from icl_dro.runs import build
from icl_dro.runs.settings import Settings
from icl_dro.studies.bench import Bench
from icl_dro.studies.study import Study, variant

PAGE = {
    "columns": 2,
    "ratio": axes("{title}", "Context rows k", "Error / that of the {reference}"),
    "size": axes("TV at d = {dim}, k = {length}", "k", log="y"),
}


def plan(study: Study) -> dict[str, Settings]:
    study.require(Solver)
    matched = {f"solver_{kind}": variant(study.base, kind) for kind in study.own.kinds}
    return matched | {"solver_mixed": study.stock("mixed")}


def measure(bench: Bench) -> dict[str, Any]:
    """Errors are set against the oracle's or, where there is none, the strongest usual method's."""
    panels: list[dict[str, Any]] = []
    reference = bench.robust_baselines()[-1]
    for kind in (*bench.own.kinds, "clean"):
        models = bench.pooled(f"solver_{kind}", "solver_mixed")
        found = bench.panel(variant(bench.base, kind), models, [reference])
        curves = {name: found["ratios"][name][reference] for name in models}
        panel: dict[str, Any] = {"shows": "ratio", "title": found["title"], "reference": reference}
        panels.append(panel | {"curves": curves, "errors": found["curves"]})
    for dim, length in bench.own.unseen_sizes:
        settings = variant(bench.base, "tv").updated({"task.dim": dim, "task.rows": length + 1})
        task = build.task(settings)
        baselines = bench.baselines([*task.paper_baselines, *task.strong_baselines, "oracle"])
        found = bench.panel(settings, bench.pooled("solver_mixed"), baselines)
        panels.append(found | {"shows": "size", "dim": dim, "length": length})
    return {"panels": panels}
