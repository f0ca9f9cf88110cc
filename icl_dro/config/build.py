"""Make the objects that a config describes.

A component is named by its built-in name, or as `module:attribute`.
"""

import dataclasses
import math
import pkgutil
from collections.abc import Mapping, Sequence
from typing import Any

from icl_dro.baselines import Baseline, built_in, usual
from icl_dro.config.settings import Settings
from icl_dro.episodes import Problem
from icl_dro.errors import UsageError
from icl_dro.models import Transformer
from icl_dro.perturbations import PERTURBATIONS
from icl_dro.tasks import Moments, Prior, Regression
from icl_dro.tasks.curriculum import Curriculum
from icl_dro.tasks.functions import FUNCTION_CLASSES


def problem(settings: Settings) -> Problem:
    task, ball = settings.task, settings.perturbation
    component = _resolve("task.name", task.name, FUNCTION_CLASSES | {"moments": Moments()})
    prior: Prior = component
    if not isinstance(component, Moments):
        keep_variance = settings.curriculum.keep_variance
        prior = Regression(component, task.noise, task.input_scale, task.input_shift, keep_variance)
    perturbation = _resolve("perturbation.name", ball.name, PERTURBATIONS)
    return Problem(prior, task.dim, task.rows, ball, perturbation, task.alpha)


def curriculum(settings: Settings) -> Curriculum:
    start = settings.curriculum
    return Curriculum(
        steps=round(start.fraction * settings.train.steps),
        first_dim=max(1, math.ceil(start.first_dim_share * settings.task.dim)),
        first_rows=max(2, math.ceil(start.first_rows_share * settings.task.rows)),
        first_alpha=start.first_alpha,
    )


def model(settings: Settings) -> Transformer:
    """Imports nothing, so a saved config is safe to pass."""
    task = settings.task
    return Transformer(settings.model, task.dim, task.rows, moments=task.name == "moments")


def baselines(settings: Settings, first: Sequence[str] = ()) -> dict[str, Baseline]:
    """Those in `first`, `eval.baselines` and `eval.fixed`, with the last one's values."""
    known = built_in(settings.task.name, settings.perturbation.epsilon)

    def find(field: str, name: str) -> Baseline:
        component = _resolve(field, name, known)
        return component if isinstance(component, Baseline) else Baseline(component)

    names = [*first, *_items(settings.eval.baselines)] or usual(settings.task.name)
    chosen = {name: find("eval.baselines", name) for name in names}
    for item in _items(settings.eval.fixed):
        path, _, text = item.partition("=")
        name, _, setting = path.strip().rpartition(".")
        baseline = chosen.get(name) or find("eval.fixed", name)
        if setting not in baseline.defaults():
            offered = ", ".join(baseline.defaults()) or "none"
            raise UsageError(f"eval.fixed names {path!r}, but {name}'s settings are: {offered}")
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not 0 < value < math.inf:
            raise UsageError(f"eval.fixed must give {path} a positive number, not {text!r}")
        chosen[name] = dataclasses.replace(baseline, fixed=(*baseline.fixed, (setting, value)))
    return chosen


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _resolve(field: str, name: str, known: Mapping[str, Any]) -> Any:
    if name in known:
        return known[name]
    if ":" not in name:
        raise UsageError(
            f"{field} must be module:attribute or one of {', '.join(known)}, not {name!r}"
        )
    try:
        component = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UsageError(f"{field} names {name}, which cannot be imported: {error}") from error
    if not (callable(component) or isinstance(component, Baseline)):
        raise UsageError(f"{field} names {name}, which is not a function")
    return component
