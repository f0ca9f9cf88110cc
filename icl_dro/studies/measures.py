"""What the studies of Mroueh's theory share: the benchmark as a law of tasks, and their curves."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from icl_dro import theory
from icl_dro.core.episode import joint
from icl_dro.core.keys import Stream
from icl_dro.evaluation.bootstrap import Tally
from icl_dro.figures.layout import axes
from icl_dro.figures.style import Style
from icl_dro.runs import build
from icl_dro.runs.settings import Settings
from icl_dro.theory.samples import Tasks

LIMIT_IN_SDS = 3.5
LOSS = "Absolute loss"
STYLES = {
    "printed": Style("Bound as printed", "#882255"),
    "sharper": Style("Sharper bound", "#EE7733"),
    "trivial": Style("Largest possible loss", "#999999", ":", 1.5),
    "gap": Style("Measured gap", "#000000", "-", 1.6),
}


def bound_axes(xlabel: str) -> dict[str, Any]:
    return axes("{title}\n({constants_kind} constants)", xlabel, LOSS, "xy")


def law(settings: Settings) -> Tasks:
    """The rows are those that a model sees: perturbed, with noisy labels."""
    problem = build.problem(settings)

    def tasks(key: PRNGKeyArray, rows: int) -> Array:
        episode = problem.resized(rows).episode(key)
        return joint(episode.x, episode.y)

    return tasks


def key_of(settings: Settings, index: int) -> PRNGKeyArray:
    return Stream.THEORY.key(settings.eval.seed, index)


def risk_tasks(settings: Settings) -> int:
    return min(settings.eval.tasks, settings.eval.costly_tasks)


def absolute_loss(settings: Settings) -> theory.Loss:
    """Clipped where labels are rare. A linear task's have a variance of 5 d / 3."""
    return theory.Loss("absolute", round(LIMIT_IN_SDS * (5 * settings.task.dim / 3) ** 0.5))


def smoother(settings: Settings) -> theory.KernelSmoother:
    return theory.KernelSmoother(0.6 * settings.task.dim**0.5, 0.05, absolute_loss(settings).limit)


def series(x: Sequence[float], by_task: Sequence[Float[np.ndarray, " tasks"]]) -> dict[str, Any]:
    """A curve of means over tasks, with its band."""
    tally = Tally({"": np.column_stack(by_task)})
    return {"x": list(x), "tasks": tally.tasks, **tally.band("")}


def bound_panel(title: str, x: Sequence[float], bounds: Sequence[theory.Bound]) -> dict[str, Any]:
    curves = {
        part: {"x": list(x), "mean": [getattr(bound, part) for bound in bounds]}
        for part in ("printed", "sharper", "trivial", "gap")
    }
    record = {
        "bounds": list(map(dataclasses.asdict, bounds)),
        "constants_kind": bounds[0].constants,
    }
    return {"shows": "bound", "title": title, "curves": curves, **record}
