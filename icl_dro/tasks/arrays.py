"""Tasks that a user already has, as arrays."""

import copy
import dataclasses
import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from icl_dro.core.episode import Stage
from icl_dro.core.errors import UsageError
from icl_dro.core.keys import Stream
from icl_dro.core.predictor import Inputs, Labels, as_array
from icl_dro.tasks.base import TaskClass

MOST_NUMBERS = 2**25
"""They become constants of the compiled programs."""
PARTS = {Stream.TRAINING: "training", Stream.TUNING: "tuning", Stream.EVALUATION: "test"}


class StoredTask(NamedTuple):
    """Its rows are in a random order. A label belongs to a row's place, whatever x is there now."""

    x: Float[Array, "rows d"]
    y: Float[Array, " rows"]
    stored_at: Int[Array, ""]

    def draw(self, key: PRNGKeyArray, rows: int) -> tuple[Inputs, Labels]:
        return self.x[:rows], self.y[:rows]

    def label(self, key: PRNGKeyArray, x: Inputs) -> Labels:
        return self.target(x)

    def target(self, x: Inputs) -> Labels:
        return self.y[: len(x)]


@dataclasses.dataclass(frozen=True, init=False, eq=False)
class Arrays(TaskClass):
    """Your own tasks. An episode is some rows of one of them, and a query's target is its label.

    Training, tuning and evaluation each draw from tasks of their own. A task's part depends only on
    its contents, so copies of it stay together, and it keeps its part when others are added.

    Args:
        x: [tasks, rows, d].
        y: [tasks, rows].
        split: The shares of the tasks for training, tuning and testing.
    """

    title, has_function = "Your tasks", False

    def __init__(self, x: Any, y: Any, split: Sequence[float] = (0.7, 0.1, 0.2)) -> None:
        with np.errstate(over="ignore"):
            x, y = (np.array(as_array(*item), np.float32) for item in (("x", x), ("y", y)))
        _check(x, y, split)
        hashes = [_hash(rows, labels) for rows, labels in zip(x, y, strict=True)]
        places = [int.from_bytes(digest[:6]) / 2**48 for digest in hashes]
        parts = np.searchsorted(np.cumsum(split)[:-1], places, "right")
        members = {name: np.flatnonzero(parts == i) for i, name in enumerate(PARTS.values())}
        if empty := [name for name, tasks in members.items() if not len(tasks)]:
            raise UsageError(f"of these {len(x)} tasks, none fell to {empty[0]}; give more")
        contents = hashlib.sha256(x.tobytes() + y.tobytes()).hexdigest()[:16]
        vars(self).update(dim=x.shape[2], alpha=1.0, contents=contents, split=tuple(split))
        first_copy = np.unique(hashes, return_inverse=True)[1]
        vars(self).update(_x=x, _y=y, _members=members, _part="test", _sources=first_copy)
        self.__post_init__()

    __eq__, __hash__ = object.__eq__, object.__hash__

    @property
    def parts(self) -> dict[str, np.ndarray]:
        """The places of the tasks for "training", "tuning" and "test"."""
        return {name: tasks.copy() for name, tasks in vars(self)["_members"].items()}

    @property
    def most_rows(self) -> float:
        return vars(self)["_y"].shape[1]

    def resized(self, dim: int) -> TaskClass:
        if dim != self.dim:
            raise UsageError(f"these tasks have {self.dim} columns, and cannot be given {dim}")
        return self

    def for_stream(self, stream: Stream) -> TaskClass:
        vars(other := copy.copy(self)).update(_part=PARTS.get(stream, "test"))
        return other

    def sample(self, key: PRNGKeyArray, stage: Stage) -> StoredTask:
        (task_key, row_key), held = jax.random.split(key), vars(self)
        members = held["_members"][held["_part"]]
        task = jax.random.randint(task_key, (), 0, len(members))
        x, y, source = (jnp.asarray(held[name][members])[task] for name in ("_x", "_y", "_sources"))
        order = jax.random.permutation(row_key, len(y))
        return StoredTask(x[order], y[order], source)


def _hash(x: np.ndarray, y: np.ndarray) -> bytes:
    """Of a task's rows, in any order."""
    rows = sorted(row.tobytes() for row in np.column_stack([x, y]) + 0.0)
    return hashlib.sha256(b"".join(rows)).digest()


def _check(x: np.ndarray, y: np.ndarray, split: Any) -> None:
    if x.ndim != 3 or y.shape != x.shape[:2]:
        raise UsageError(
            f"x and y must be [tasks, rows, d] and [tasks, rows], not {x.shape} and {y.shape}"
        )
    if x.size + y.size > MOST_NUMBERS:
        raise UsageError(f"x and y hold {x.size + y.size:,} numbers; the limit is {MOST_NUMBERS:,}")
    for name, array in (("x", x), ("y", y)):
        if len(bad := np.argwhere(~np.isfinite(array))):
            raise UsageError(f"{name}{bad[0].tolist()} is not a finite number")
    if np.shape(split) != (3,) or min(split) <= 0 or not np.isclose(sum(split), 1):
        raise UsageError(f"split must be three positive shares that sum to 1, not {split!r}")
