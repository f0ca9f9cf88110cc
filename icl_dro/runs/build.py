"""Make the objects that a config describes. No other code knows what its names mean."""

import ast
import inspect
from collections.abc import Mapping, Sequence
from typing import Any

from icl_dro.baselines import Baseline
from icl_dro.core.errors import UsageError
from icl_dro.models.architecture import Architecture
from icl_dro.models.flax_module import as_architecture
from icl_dro.perturbations import TVW, Perturbation
from icl_dro.problem import Problem
from icl_dro.runs import names
from icl_dro.runs.settings import Settings
from icl_dro.tasks import TaskClass
from icl_dro.tasks.regression import FunctionClass
from icl_dro.training.step import Trainer


def trainer(settings: Settings) -> Trainer:
    """It refuses a bad setting by name, before anything is compiled or written."""
    built = problem(settings)
    baselines(settings, built)
    if built.longest_only and settings.eval.lengths != 1:
        raise UsageError(
            "this task.name needs eval.lengths=1: only its last row is sure to be clean"
        )
    sized = architecture(settings, built.task, own_model(settings))
    return Trainer(built, sized, settings.train, settings.curriculum, settings.model.dtype)


def problem(settings: Settings) -> Problem:
    fields = settings.task
    named = {part: name for part in ("loss", "metric") if (name := getattr(fields, part))}
    scores = {part: _function(f"task.{part}", name, {}) for part, name in named.items()}
    kind = names.built_in(fields.name, names.PROBLEMS, Problem)
    return kind(task(settings), perturbation(settings), fields.rows, pool=fields.pool, **scores)


def stored_problem(settings: Settings) -> Problem:
    """`problem` for a config that was read from a file, and so must not import a user's code."""
    for field, value in settings.own_data.items():
        raise UsageError(f"{field} is {value}, and no code is run from files: give the problem")
    return problem(settings)


def task(settings: Settings) -> TaskClass:
    fields, inputs = settings.task, _function("task.inputs", settings.task.inputs, names.INPUTS)
    given = {"inputs": inputs() if isinstance(inputs, type) else inputs}
    component = names.resolve("task.name", fields.name, names.TASKS)
    if isinstance(component, TaskClass):
        return component.resized(fields.dim)
    if isinstance(component, type) and issubclass(component, TaskClass):
        return _made("task", component, fields, **given)
    draw = _function("task.name", fields.name, {})
    return _made("task", FunctionClass, fields, draw=draw, **given)


def perturbation(settings: Settings) -> Any:
    fields = settings.perturbation
    component = _function("perturbation.name", fields.name, names.PERTURBATIONS)
    if isinstance(component, type):
        return _made("perturbation", component, fields)
    parameters = inspect.signature(component).parameters
    if "ball" not in parameters and sum(p.default is p.empty for p in parameters.values()) < 4:
        return component

    def with_ball(key: Any, episode: Any, sample_task: Any) -> Any:
        return component(key, episode, sample_task, fields)

    with_ball.__name__ = _made("perturbation", TVW, fields).titled(fields.name)
    return with_ball


def own_model(settings: Settings) -> Any:
    """The user's architecture that a config names, if it names one. This imports their module."""
    if settings.model.name in names.MODELS:
        return None
    component = _function("model.name", settings.model.name, names.MODELS, called=False)
    return _made("model", component, settings.model) if isinstance(component, type) else component


def architecture(settings: Settings, task: TaskClass, own: Any = None) -> Architecture:
    """Imports no user's code, so a saved config is safe to pass."""
    fields = settings.model
    if own is None:
        kernel = task.kernel if fields.kernel == "auto" else fields.kernel
        usual = names.built_in(fields.name, names.MODELS)
        if (
            kind := names.built_in((fields.name, kernel), names.MODELS_FOR_A_KERNEL, usual)
        ) is None:
            raise UsageError(
                f"this model's architecture is {fields.name}, which is not built in. Hand it over, "
                "as load(folder, model=...) or with --config.model.name"
            )
        own = _made("model", kind, fields)
    return as_architecture(own).sized(task, settings.task.rows)


def baselines(settings: Settings, built: Problem, first: Sequence[str] = ()) -> dict[str, Baseline]:
    """Those in `first`, `eval.baselines` and `eval.fixed`, with the last one's values."""

    def find(name: str) -> dict[str, Baseline]:
        if ":" not in name:
            return built.baselines(name)
        component = _function("it", name, {})
        return {name: component if isinstance(component, Baseline) else Baseline(component)}

    field = "eval.baselines"
    try:
        wanted = [*first, *listed(settings.eval.baselines)]
        chosen = {n: b for name in wanted for n, b in find(name).items()}
        chosen = chosen if wanted else built.baselines()
        for item in listed(settings.eval.fixed):
            field, (path, _, value) = f"eval.fixed={item}", item.partition("=")
            name, _, setting = path.strip().rpartition(".")
            for baseline in ({name: chosen[name]} if name in chosen else find(name)).values():
                chosen[name] = baseline.fix(**{setting: float(value)})
    except ValueError as error:
        raise UsageError(f"{field}: {error}") from error
    return chosen


def idle_fields(settings: Settings) -> list[str]:
    """The perturbation's fields that have no effect. Any may matter to a user's own."""
    fields = settings.perturbation
    if (kind := names.built_in(fields.name, names.PERTURBATIONS)) is None:
        return []
    built: Perturbation = _made("perturbation", kind, fields)
    unread = [name for name in vars(fields) if name not in ("name", "options", *vars(built))]
    return [f"perturbation.{name}" for name in (*unread, *built.idle())]


def _made(group: str, kind: Any, fields: Any, **given: Any) -> Any:
    """A class takes the group's fields that it has parameters for, and then the `options`."""
    taken = inspect.signature(kind).parameters.keys() - {"name", "parent"}
    further = options(f"{group}.options", fields.options)
    if unknown := further.keys() - taken:
        raise UsageError(
            f"{group}.options sets {min(unknown)}, which {kind.__name__} does not take"
        )
    arguments = {name: value for name, value in (vars(fields) | given).items() if name in taken}
    try:
        return kind(**(arguments | further))
    except TypeError as error:
        raise UsageError(f"{group}.name and {group}.options do not fit: {error}") from error


def options(field: str, text: str) -> dict[str, Any]:
    try:
        call: Any = ast.parse(f"f({text})", mode="eval").body
        if call.args:
            raise ValueError
        return {item.arg: ast.literal_eval(item.value) for item in call.keywords}
    except (SyntaxError, ValueError, AttributeError):
        raise UsageError(f"{field} must look like tau=0.3,kind='far', not {text!r}") from None


def _function(field: str, name: str, known: Mapping[str, str], called: bool = True) -> Any:
    component = names.resolve(field, name, known)
    if called and not callable(component):
        raise UsageError(f"{field} names {name}, which is not a function or a class")
    return component


def listed(text: str) -> list[str]:
    """The items of a field that separates them by commas."""
    return [item.strip() for item in text.split(",") if item.strip()]
