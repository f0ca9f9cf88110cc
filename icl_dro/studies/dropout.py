"""Section 5's claim: does attention dropout help when the inputs shift?"""

from typing import Any

from icl_dro.evaluation.bootstrap import joined
from icl_dro.figures.layout import AT_THE_END
from icl_dro.figures.style import solid
from icl_dro.studies.bench import Bench
from icl_dro.studies.study import Plan, Study, variant

SHIFTS = {"input_scale": "Inputs multiplied by", "input_shift": "Added to every input coordinate"}
PAGE = {"figure": "curves", "ylabel": AT_THE_END} | {
    field: {"title": "", "xlabel": label} for field, label in SHIFTS.items()
}
STYLES = {
    "no_dropout": solid("No dropout", "#0072B2"),
    "dropout": solid("Attention dropout 0.1", "#882255"),
}


def plan(study: Study) -> Plan:
    tv, rates = variant(study.base, "tv"), {"dropout": study.own.rate, "no_dropout": 0.0}
    return study.seeded({n: tv.updated({"model.dropout": rate}) for n, rate in rates.items()})


def measure(bench: Bench) -> dict[str, Any]:
    settings, panels = bench.models["no_dropout"].settings, []
    methods = bench.pooled() | bench.tuned(
        settings, [n for n in bench.robust_baselines() if n != "oracle"]
    )
    for field in SHIFTS:
        values = bench.own[field]
        shifted = [settings.updated({f"task.{field}": value}) for value in values]
        points = [bench.panel(s, methods, lengths=1) for s in shifted]
        curves = joined(values, [point["curves"] for point in points])
        curves = {name: curve | {"tasks": settings.eval.tasks} for name, curve in curves.items()}
        differences = {
            "dropout": joined(values, [point["differences"]["dropout"] for point in points])
        }
        panels.append({"shows": field, "curves": curves, "differences": differences})
    return {"panels": panels}
