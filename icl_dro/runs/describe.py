"""The reverse of `build`: the fields of a config that says what a library user's objects are."""

import contextlib
from typing import Any

from icl_dro.core.errors import UsageError
from icl_dro.models.flax_module import FlaxModule
from icl_dro.perturbations import Perturbation, TotalVariation, Wasserstein
from icl_dro.problem import Problem
from icl_dro.runs import build, names
from icl_dro.runs.settings import Settings

_NOT_OPTIONS = ("inputs", "dim", "rows", "labelled", "action", "bfloat16", "name", "parent")


def described(problem: Problem, model: Any, usual_settings: Settings) -> dict[str, Any]:
    own = model.module if isinstance(model, FlaxModule) else model
    perturbation = getattr(problem.perturbation, "function", problem.perturbation)
    fields: dict[str, Any] = {"task.rows": problem.rows, "task.pool": problem.pool}
    if inputs := getattr(problem.task, "inputs", None):
        fields["task.inputs"] = names.name_of(inputs, names.INPUTS)
    for part in ("loss", "metric"):
        if getattr(problem, part) != getattr(problem.task, part):
            fields[f"task.{part}"] = names.name_of(getattr(problem, part), {})
    for group, thing, known in (
        ("task", problem.task, names.TASKS),
        ("perturbation", perturbation, names.PERTURBATIONS),
        ("model", own, names.MODELS),
    ):
        usual, options = vars(getattr(usual_settings, group)), []
        for name, value in getattr(thing, "__dict__", {}).items():
            kinds = (type(value), type(usual.get(name)))
            if name in usual and (kinds[0] is kinds[1] or kinds == (int, float)):
                fields[f"{group}.{name}"] = value
            elif name not in _NOT_OPTIONS and not name.startswith("_"):
                options.append(f"{name}={names.name_of(value, {}) if callable(value) else value!r}")
        fields |= {
            f"{group}.name": names.name_of(thing, known),
            f"{group}.options": ",".join(options),
        }
    if type(perturbation) in (Perturbation, TotalVariation, Wasserstein):
        del fields["perturbation.name"]
    return fields


def model_fields(settings: Settings, own: Any) -> dict[str, Any]:
    """What a saved config says of those fields of a user's architecture that are plain values."""
    stated = {name: value for name, value in vars(settings.model).items() if name != "name"}
    with contextlib.suppress(UsageError):
        stated |= build.options("model.options", settings.model.options)
    plain = {n: v for n, v in vars(own).items() if isinstance(v, int | float | str | tuple)}
    kinds = {n: int | float if isinstance(v, int | float) else type(v) for n, v in plain.items()}
    return {n: v for n, v in stated.items() if n in plain and isinstance(v, kinds[n])}
