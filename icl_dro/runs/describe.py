"""The reverse of `build`: the fields of a config that says what a library user's objects are."""

from typing import Any

from icl_dro.models.flax_module import FlaxModule
from icl_dro.perturbations import Perturbation, TotalVariation, Wasserstein
from icl_dro.problem import Problem
from icl_dro.runs import names
from icl_dro.runs.settings import Settings

_NOT_OPTIONS = ("inputs", "dim", "rows", "labelled", "bfloat16", "name", "parent")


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
