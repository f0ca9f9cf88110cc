"""On the problems of Garg et al. (2022), how do our errors and our cost compare with theirs?"""

from typing import Any

from icl_dro.figures.layout import axes
from icl_dro.figures.style import Style
from icl_dro.runs import build, library, stock
from icl_dro.studies.bench import Bench
from icl_dro.studies.study import Plan, Study

PUBLISHED = {
    "linear": {"k": [20, 40], "mean": [0.02, 0.0006]},
    "sparse": {"k": [5, 10], "mean": [0.58, 0.09]},
    "trees": {"k": [100], "mean": [0.12]},
    "relu": {"k": [100], "mean": [0.17]},
}
"""Their model and recipe are the `paper` preset's, without dropout."""
THEIR_DIM, THEIR_ROWS = 20, {"linear": 41, "sparse": 41, "trees": 101, "relu": 101}

PAGE = {
    "title": "The problems of Garg et al.: isotropic inputs and no noise",
    "columns": 2,
    "panel": axes("{problem}\n{cost}", "Context rows k", log="y", ylim=(1e-4, 3)),
}
STYLES = {"published": Style("Garg et al.'s GPT-2", "#000000", ":")}


def plan(study: Study) -> Plan:
    own = study.own
    return study.seeded({name: study.changed(study.base, own.fields[name]) for name in own.classes})


def measure(bench: Bench) -> dict[str, Any]:
    panels = []
    for name in bench.own.classes:
        ours, rivals = bench.models[name], bench.baselines(bench.own.rivals[name])
        panel = bench.panel(ours.settings, {ours.model.method: bench.pooled(name)[name]}, rivals)
        theirs = stock.settings("garg:paper").updated({"task.rows": THEIR_ROWS[name]})
        costs = [library.teraflops(settings, bench.runs) for settings in (ours.settings, theirs)]
        if ours.model.dim == THEIR_DIM:
            panel["curves"] |= {"published": PUBLISHED[name]}
        panel["teraflops"] = {"ours": costs[0], "published": costs[1], "share": costs[0] / costs[1]}
        panel["cost"] = "Training: {:,.0f} TFLOP against their {:,.0f}".format(*costs)
        panels.append(panel | {"problem": build.problem(ours.settings).size_title})
    return {"panels": panels}
