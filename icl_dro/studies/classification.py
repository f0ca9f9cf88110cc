"""Does a transformer classify well through flipped labels, replaced rows and moves?"""

from typing import Any

from icl_dro.figures.layout import WITH_STANDING, axes
from icl_dro.runs import names
from icl_dro.studies.bench import Bench
from icl_dro.studies.study import Plan, Study, variant

METRICS = {"log_loss": "", "error_rate": names.METRICS["error_rate"]}

PAGE = {
    "title": "{task}, k = {longest}. {model}",
    "log_loss": axes(WITH_STANDING, "", "Log loss"),
    "error_rate": axes(WITH_STANDING, "", "1 - accuracy"),
}


def plan(study: Study) -> Plan:
    flipped = variant(study.base, "tv").updated({"perturbation.outliers": "flipped"})
    return study.seeded({"model_flipped": flipped} | study.by_kind("tv", "w"))


def measure(bench: Bench) -> dict[str, Any]:
    """The baselines are tuned for each metric."""
    return {
        "panels": [
            bench.own_panel(name, {"task.metric": metric}) | {"shows": shows}
            for shows, metric in METRICS.items()
            for name in bench.pooled()
        ]
    }
