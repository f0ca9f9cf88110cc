"""How far does a broad prior carry, on faults and inputs of families that it does not hold?"""

import functools
from typing import Any

import numpy as np

from icl_dro.perturbations.unseen import FAULTS, in_the_context
from icl_dro.problem import Problem
from icl_dro.runs import build
from icl_dro.studies.bench import Bench
from icl_dro.studies.study import Plan, Study

REFERENCE = "screened"
PAGE = {
    "figure": "matrix",
    "title": "Linear functions, with faults and inputs that no model was trained on",
    "ylabel": "{metric} on clean queries, at the longest context",
}


def plan(study: Study) -> Plan:
    study.require()
    broad = study.solvers("robust") | {"model_robust": study.stock("robust")}
    return broad | study.solvers("mixed") | study.by_kind("tvw")


def measure(bench: Bench) -> dict[str, Any]:
    models, panels, summary = bench.pooled(), [], {}
    for dim, rows in bench.own.sizes:
        cases: list[dict[str, Any]] = []
        for name, inputs, fault in bench.own.cases:
            settings = bench.base.updated({"task.dim": dim, "task.inputs": inputs})
            perturbation = functools.partial(in_the_context, FAULTS[fault])
            problem, title = Problem(build.task(settings), perturbation, rows), f"{name}, d = {dim}"
            methods = models | build.baselines(settings, problem, [REFERENCE, *bench.baselines()])
            cases.append(bench.compare(f"{title}, N = {rows}", problem, methods) | {"title": title})
        summary[str(dim)] = {
            m: _overall([p["ratios"][m][REFERENCE] for p in cases]) for m in models
        }
        panels += cases
    return {"panels": panels, "summary": summary}


def _overall(ratios: list[dict[str, Any]]) -> dict[str, Any]:
    """The mean's band joins the ends of the cases' bands, which errs on the wide side."""
    parts = ("mean", "low", "high")
    mean = {p: np.exp(np.log([ratio[p] for ratio in ratios]).mean(0)).tolist() for p in parts}
    return {"geometric_mean": mean, "worst": max(ratios, key=lambda ratio: ratio["mean"][-1])}
