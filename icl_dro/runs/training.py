"""`train`: from a library user's objects to trained models."""

import dataclasses
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import optax

from icl_dro.configs.presets import PRESETS
from icl_dro.core.errors import UsageError
from icl_dro.models.architecture import Architecture
from icl_dro.models.flax_module import as_architecture
from icl_dro.models.trained import Trained
from icl_dro.problem import Problem
from icl_dro.runs.describe import described
from icl_dro.runs.identity import with_suffix
from icl_dro.runs.run import Callback, Run, advance, train_in_workdirs
from icl_dro.runs.settings import Settings
from icl_dro.runs.store.snapshot import Snapshot
from icl_dro.training.loop import Progress
from icl_dro.training.recipe import OWN_OPTIMIZER
from icl_dro.training.step import Trainer

MOST_RUNS, USUAL_QUERIES = 1024, 8
_OF_OUR_OPTIMIZER = "learning_rate momentum weight_decay warmup_steps decay_fraction clip_norm"


def train(
    problem: Problem | Sequence[Problem],
    model: Any,
    steps: int = 8000,
    seed: int | Sequence[int] = 0,
    workdir: str | os.PathLike[str] | None = None,
    *,
    optimizer: Any = None,
    callback: Callback | None = None,
    **recipe: Any,
) -> Any:
    """Train a model on a problem, and return it as a predictor.

    The problem, the seed and any field of the recipe may be a list, with one value for each of
    several runs. The result is then a list too, which holds None for a run that diverged. Runs that
    differ only in numbers, such as the seed, the rate or the radii, train in one program.

    Args:
        problem: The law of the training episodes.
        model: A built-in architecture, a Flax module with a predictor's signature, or a trained
            model, whose weights are then the start.
        steps: The number of updates.
        seed: Sets the first weights, the data and dropout.
        workdir: A folder for checkpoints and logs. With one, the same call resumes a run. Each of
            several runs has a folder inside it, which is named after the listed values.
        optimizer: "adam", "muon", or any optax transformation. A transformation is used as it is,
            with no schedule, weight decay or clipping of the batch's gradient added.
        callback: Called as `callback(step, metrics, model)` after every `steps_per_call` steps,
            with the means of the metrics over those steps and the model as a predictor. Among
            several runs, `metrics["run"]` is the run's place in the lists.
        **recipe: Fields of a config's `train` or `curriculum`, such as `learning_rate`. The others
            are as in the `small` preset, with a few changes that each architecture brings.
    """
    own = None if isinstance(optimizer, str | None) else optimizer
    if own and not isinstance(own, optax.GradientTransformation):
        raise UsageError(f"optimizer must be a name or an optax transformation, not {own!r}")
    if own and (unused := recipe.keys() & _OF_OUR_OPTIMIZER.split()):
        raise UsageError(f"{min(unused)} has no effect on an optax optimizer; build it into that")
    recipe |= {"optimizer": OWN_OPTIMIZER if own else optimizer} if optimizer else {}
    given = {"problem": problem, "seed": seed, "steps": steps, **recipe}
    lists = {n: list(v) for n, v in given.items() if _is_list(v)}

    runs: list[Run] = []
    for index, values in enumerate(_zipped(lists)):
        watch = _with_place(callback, index) if callback and lists else callback
        trainer, settings = _experiment(model, own, **(given | values))
        runs.append(Run.beside(runs, trainer, settings, trainer.model, watch))
    parents = {run: _as_parent(run, model) for run in runs if isinstance(model, Trained)}
    if workdir is None:
        advance(members := {run: run.unrecorded(parents.get(run)) for run in runs})
    else:
        names = _names(runs, lists) if lists else [""]
        workdirs = {run: Path(workdir, name) for run, name in zip(runs, names, strict=True)}
        members = train_in_workdirs(workdirs, parents=parents)

    failures = {i: member.failure for i, member in enumerate(members.values()) if member.failure}
    if len(failures) == len(runs):
        raise failures[0]
    for index, failure in failures.items():
        warnings.warn(f"run {index} has no model: {failure}", stacklevel=2)
    models = [None if m.failure else run.reached(m).predictor() for run, m in members.items()]
    return models if lists else models[0]


def _experiment(
    model: Any, own: Any, /, problem: Problem, seed: int, **recipe: Any
) -> tuple[Trainer, Settings]:
    if trained := isinstance(model, Trained):
        if recipe.get("start_from"):
            raise UsageError("start_from has no effect on a model that is trained already")
        recipe["start_from"] = f"the weights {model.digest[:16]}"
    sized = as_architecture(model.model if trained else model).sized(problem.task, problem.rows)
    usual = Settings.from_dict(PRESETS["small"])
    recipe = _usual_recipe(problem, sized) | recipe
    changes = {_field(name, usual): value for name, value in recipe.items()}
    settings = usual.updated(described(problem, sized, usual) | changes | {"seed": seed})
    trainer = Trainer(problem, sized, settings.train, settings.curriculum, own_optimizer=own)
    return trainer, settings


def _usual_recipe(problem: Problem, model: Architecture) -> dict[str, Any]:
    """The architecture's, with separate queries where they are needed and the tasks have rows."""
    recipe, task = dict(model.recipe), problem.task
    if problem.needs_queries or model.needs_queries:
        wanted = recipe.get("queries") or task.joint_queries // 4 or USUAL_QUERIES
        recipe["queries"] = int(min(wanted, task.most_rows - problem.rows + 1))
    return recipe


def _as_parent(run: Run, model: Trained) -> Snapshot:
    progress = Progress(run.trainer.recipe.steps)
    return dataclasses.replace(run.asked, params=jax.device_get(model.params), progress=progress)


def _field(name: str, usual: Settings) -> str:
    return f"{'curriculum' if hasattr(usual.curriculum, name) else 'train'}.{name}"


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) == 1


def _zipped(lists: Mapping[str, list]) -> list[dict[str, Any]]:
    lengths = {name: len(values) for name, values in lists.items()}
    if len(set(lengths.values())) > 1 or not all(0 < n <= MOST_RUNS for n in lengths.values()):
        raise UsageError(f"lists must have one length, from 1 to {MOST_RUNS:,}, not {lengths}")
    return [{n: v[i] for n, v in lists.items()} for i in range(max(lengths.values(), default=1))]


def _with_place(callback: Callback, index: int) -> Callback:
    return lambda step, metrics, model: callback(step, metrics | {"run": index}, model)


def _names(runs: Sequence[Run], lists: Mapping[str, list]) -> list[str]:
    """By the listed values, so that a run keeps its folder when the lists grow."""
    fields = [run.asked.settings.fields() for run in runs]
    usual = runs[0].asked.settings
    shown = [n if n == "seed" else _field(n, usual) for n in lists if n != "problem"]
    of_problems = [n for n in fields[0] if n.startswith(("task.", "perturbation."))]
    shown += [name for name in of_problems if len({each[name] for each in fields}) > 1]
    names = [with_suffix("run", {name: each[name] for name in shown}) for each in fields]
    if len(set(names)) < len(names):
        raise UsageError("two of the runs have the same fields, and so would share a workdir")
    return names
