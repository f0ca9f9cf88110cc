"""On the problem of Garg et al. (2022), how do our errors and our cost compare with theirs?"""

from typing import Any

from icl_dro.figures.layout import axes
from icl_dro.figures.style import Style
from icl_dro.runs import library, stock
from icl_dro.studies.bench import Bench
from icl_dro.studies.study import Plan, Study

PUBLISHED = {"k": [20, 40], "mean": [0.02, 0.0006]}
"""Their model and recipe are the `paper` preset's, without dropout."""

PAGE = {
    "title": "{task}, isotropic inputs and no noise",
    "columns": 2,
    "errors": axes("{model}", "Context rows k", log="y", ylim=(1e-4, 3)),
    "cost": axes("Training compute", "", "TFLOP", "y"),
}
STYLES = {
    "published": Style("Garg et al.'s GPT-2", "#000000", ":"),
}


def plan(study: Study) -> Plan:
    return study.seeded({"transformer": study.base})


def measure(bench: Bench) -> dict[str, Any]:
    ours, theirs = bench.models["transformer"].settings, stock.settings("garg:paper")
    errors = bench.panel(ours, bench.pooled(), bench.baselines())
    costs = {"transformer": library.teraflops(ours, bench.runs)}
    if ours.task == theirs.task:
        errors["curves"] |= {"published": PUBLISHED}
        costs["published"] = library.teraflops(theirs, bench.runs)
    cost = {"shows": "cost", "curves": {name: {"mean": [value]} for name, value in costs.items()}}
    return {"panels": [errors | {"shows": "errors"}, cost]}
