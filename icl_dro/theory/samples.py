"""Rows drawn from a distribution of tasks, and the checks on any set of points."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from icl_dro.core.errors import UsageError
from icl_dro.core.predictor import as_array, as_count, in_parts

Tasks = Callable[[PRNGKeyArray, int], Array]
"""(key, rows) -> [rows, D]: draws a task, and then that many of its rows."""

TASKS_PER_CALL = 32


@dataclasses.dataclass(frozen=True, eq=False)
class Sample:
    """Independent rows of each of m tasks.

    Args:
        queries: Rows (x, y), as [m, n, D].
        contexts: B contexts of k rows each, as [m, B, k, D].
        reference: Many rows [m, R, D], which stand for the task itself. By default, the queries.
    """

    queries: Any
    contexts: Any
    reference: Any = None

    def __post_init__(self) -> None:
        given = self.queries if self.reference is None else self.reference
        parts = {
            "queries": (self.queries, 3),
            "contexts": (self.contexts, 4),
            "reference": (given, 3),
        }
        arrays = {name: points(name, value, rank) for name, (value, rank) in parts.items()}
        same_dimension(**arrays)
        if len({len(array) for array in arrays.values()}) > 1:
            counts = ", ".join(f"{name} {len(array)}" for name, array in arrays.items())
            raise UsageError(f"the parts of a sample have different numbers of tasks: {counts}")
        for name, array in arrays.items():
            object.__setattr__(self, name, array)

    def first(self, tasks: int) -> "Sample":
        tasks = as_count("tasks", tasks, 1)
        return Sample(self.queries[:tasks], self.contexts[:tasks], self.reference[:tasks])


def draw(
    tasks: Tasks,
    key: PRNGKeyArray,
    m: int = 32,
    n: int = 20,
    batches: int = 2,
    k: int = 20,
    reference: int = 160,
) -> Sample:
    """m tasks, each with n queries, `batches` contexts of k rows, and `reference` further rows.

    Args:
        tasks: A function (key, rows) -> one task's rows (x, y), as [rows, d + 1].
        key: A JAX random key.
        m: The number of tasks.
        n: The queries of each.
        batches: The contexts of each.
        k: The rows of a context.
        reference: The rows that stand for a task's whole law.
    """
    for name, count in {"m": m, "n": n, "batches": batches, "k": k, "reference": reference}.items():
        as_count(name, count, 1)
    keys, total = jax.random.split(key, m), n + batches * k + reference
    rows = np.asarray(in_parts(lambda key: tasks(key, total), keys, TASKS_PER_CALL))
    if rows.shape[1:-1] != (total,):
        raise UsageError(
            f"tasks(key, {total}) must have the shape [{total}, D], not {rows.shape[1:]}"
        )
    queries, contexts, rest = np.split(rows, [n, n + batches * k], axis=1)
    return Sample(queries, contexts.reshape(m, batches, k, -1), rest)


def points(name: str, value: Any, rank: int | None) -> Float[np.ndarray, "..."]:
    """As float64, with `rank` axes or, for None, at least two."""
    array = np.asarray(as_array(name, value), np.float64)
    if array.size == 0:
        raise UsageError(f"{name} is empty: its shape is {array.shape}")
    if array.ndim != (rank or max(array.ndim, 2)):
        wanted = f"{rank or 'at least 2'} axes, the last two for rows and coordinates"
        raise UsageError(f"{name} must have {wanted}, not the shape {array.shape}")
    if not np.isfinite(array).all():
        place = tuple(np.argwhere(~np.isfinite(array))[0].tolist())
        raise UsageError(f"{name} has a non-finite value, {array[place]}, at {place}")
    return array


def same_dimension(**arrays: np.ndarray) -> None:
    if len({array.shape[-1] for array in arrays.values()}) > 1:
        widths = ", ".join(f"{name} has {array.shape[-1]}" for name, array in arrays.items())
        raise UsageError(f"the points differ in dimension: {widths}")
