"""Does a model ever diverge? Its worst task in very many, beside the worst for predicting zero."""

from typing import Any

from icl_dro.figures.layout import axes
from icl_dro.figures.style import Style, solid
from icl_dro.studies.bench import Bench
from icl_dro.studies.study import Plan, Study

PAGE = {"columns": 2, "panel": axes("{title}", "", "Mean and worst: {metric}", "y")}
STYLES = {
    "worst": solid("The model's worst", "#CC3311"),
    "zero_worst": Style("Zero's worst", "#999999"),
}


def plan(study: Study) -> Plan:
    return {f"model_{problem}": study.stock(problem) for problem in study.own.problems}


def measure(bench: Bench) -> dict[str, Any]:
    panels = [bench.own_panel(name) for name in bench.models]
    for panel in panels:
        model, *rivals = panel["curves"]
        worst = {"worst": model} | {f"{name}_worst": name for name in rivals}
        panel["curves"] |= {n: {"mean": [panel["curves"][of]["worst"]]} for n, of in worst.items()}
    return {"panels": panels}
