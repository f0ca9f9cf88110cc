"""How far does a broad prior carry, on faults and inputs of families that it does not hold?"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from icl_dro.runs.settings import Settings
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
    return study.solvers("robust", "mixed") | {"model_tvw": study.stock("tvw")}


def measure(bench: Bench) -> dict[str, Any]:
    panels, summary = [], {}
    for dim, rows in bench.own.sizes:
        cases = [panel for _, panel in at_size(bench, bench.own.cases, bench.pooled(), dim, rows)]
        summary[str(dim)] = {model: overall(cases, model) for model in bench.pooled()}
        panels += cases
    return {"panels": panels, "summary": summary}


def at_size(
    bench: Bench, cases: Sequence, models: Mapping[str, Any], dim: int, rows: int, **protocol: int
) -> Iterator[tuple[Settings, dict[str, Any]]]:
    """Each of the cases, and the models beside the reference on it."""
    for name, inputs, fault in cases:
        task = {"name": "linear", "dim": dim, "rows": rows, "inputs": inputs}
        perturbation = {"name": "unseen", "options": f"fault={fault!r}"}
        settings = bench.base.updated({"task": task, "perturbation": perturbation})
        panel = bench.panel(settings, models, [REFERENCE, *bench.baselines()], **protocol)
        yield settings, panel | {"title": f"{name}, d = {dim}"}


def overall(cases: list[dict[str, Any]], model: str) -> dict[str, Any]:
    """The mean's band joins the ends of the cases' bands, which errs on the wide side."""
    ratios, parts = [case["ratios"][model][REFERENCE] for case in cases], ("mean", "low", "high")
    mean = {p: np.exp(np.log([ratio[p] for ratio in ratios]).mean(0)).tolist() for p in parts}
    return {"geometric_mean": mean, "worst": max(ratios, key=lambda ratio: ratio["mean"][-1])}
