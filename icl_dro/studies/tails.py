"""Does a model ever diverge? Its worst task in very many, beside the worst for predicting zero."""

from typing import Any

from icl_dro.figures.layout import axes
from icl_dro.figures.style import Style, solid
from icl_dro.studies.bench import Bench
from icl_dro.studies.study import Plan, Study

PAGE = {
    "title": "{task}",
    "columns": 2,
    "panel": axes("{title}\n{tasks:,} tasks", "", "Mean and worst: {metric}", "y"),
}
STYLES = {
    "model_labels": solid("Transformer, trained on labels", "#C51B7D"),
    "worst": solid("The model's worst", "#CC3311"),
    "zero_worst": Style("Zero's worst", "#999999"),
}


def plan(study: Study) -> Plan:
    study.require()
    return {f"model_{trained}": study.stock(trained) for trained, *_ in study.own.cases}


def measure(bench: Bench) -> dict[str, Any]:
    panels = []
    for trained, problem, most in bench.own.cases:
        model, tasks = f"model_{trained}", min(most, bench.base.eval.tasks)
        settings = bench.study.stock(problem)
        panel = bench.panel(settings, bench.pooled(model), bench.baselines(), tasks=tasks)
        worst = {"worst": model} | {f"{name}_worst": name for name in bench.baselines()}
        panel["curves"] |= {n: {"mean": [panel["curves"][of]["worst"]]} for n, of in worst.items()}
        panels.append(panel | {"tasks": tasks})
    return {"panels": panels}
