"""Does a transformer classify well through flipped labels, replaced rows and moves?"""

from typing import Any

from icl_dro.figures.layout import WITH_STANDING, axes
from icl_dro.runs import names
from icl_dro.runs.settings import Settings
from icl_dro.studies.bench import Bench
from icl_dro.studies.study import Study, variant, with_seeds

METRICS = {"log_loss": "", "error_rate": names.METRICS["error_rate"]}

PAGE = {
    "title": "{task}, k = {longest}. {model}",
    "log_loss": axes(WITH_STANDING, "", "Log loss"),
    "error_rate": axes(WITH_STANDING, "", "1 - accuracy"),
}


def plan(study: Study) -> dict[str, Settings]:
    tv, w = (variant(study.base, kind) for kind in ("tv", "w"))
    problems = {"flipped": tv.updated({"perturbation.outliers": "flipped"}), "tv": tv, "w": w}
    models: dict[str, Settings] = {}
    for kind, settings in problems.items():
        models |= with_seeds(f"model_{kind}", settings, study.own.seeds)
    return models


def measure(bench: Bench) -> dict[str, Any]:
    """The baselines are tuned for each metric."""
    return {
        "panels": [
            bench.own_panel(name, {"task.metric": metric}) | {"shows": shows}
            for shows, metric in METRICS.items()
            for name in bench.pooled()
        ]
    }
