"""Faults of families that `Composed` does not hold, for testing the models that train on it.

No part of `Composed` exchanges values between rows or columns, cuts values off, or makes rows
depend on their order. The last row, which is the query, stays clean.
"""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from icl_dro.core.episode import Episode
from icl_dro.core.order import ranks
from icl_dro.core.predictor import Inputs, Labels, Mask
from icl_dro.core.rules import one_of, require
from icl_dro.perturbations.base import Perturbation, SampleTask
from icl_dro.perturbations.total_variation import with_rows

SHARE = 0.15

Fault = Callable[[PRNGKeyArray, Inputs, Labels, Mask], tuple[Mask, Inputs, Labels]]
"""From the rows and a random share of them, to the rows that change and their new values."""


def shuffled(key: PRNGKeyArray, x: Inputs, y: Labels, some: Mask) -> tuple[Mask, Inputs, Labels]:
    """Each of the rows gets the label of the next among them."""
    order = jnp.argsort(~some, stable=True)
    return some, x, y[order[some.cumsum() % jnp.maximum(some.sum(), 1)]]


def censored(key: PRNGKeyArray, x: Inputs, y: Labels, some: Mask) -> tuple[Mask, Inputs, Labels]:
    ceiling = jnp.quantile(y, 1 - 2 * SHARE)
    return y > ceiling, x, jnp.minimum(y, ceiling)


def stuck(key: PRNGKeyArray, x: Inputs, y: Labels, some: Mask) -> tuple[Mask, Inputs, Labels]:
    """The first label is repeated down a run of rows."""
    return (jnp.arange(len(y)) <= some.sum()).at[0].set(False), x, jnp.full_like(y, y[0])


def drifting(key: PRNGKeyArray, x: Inputs, y: Labels, some: Mask) -> tuple[Mask, Inputs, Labels]:
    """Over the last rows, the labels rise steadily to two standard deviations too high."""
    ramp = jnp.linspace(1 - 1 / (2 * SHARE), 1, len(y))
    return ramp > 0, x, y + 2 * y.std() * ramp


def swapped(key: PRNGKeyArray, x: Inputs, y: Labels, some: Mask) -> tuple[Mask, Inputs, Labels]:
    first, second = jax.random.choice(key, x.shape[1], (2,), replace=x.shape[1] < 2)
    return some, x.at[:, first].set(x[:, second]).at[:, second].set(x[:, first]), y


def slid(key: PRNGKeyArray, x: Inputs, y: Labels, some: Mask) -> tuple[Mask, Inputs, Labels]:
    """A row's cells, its label among them, all move on by one column."""
    cells = jnp.roll(jnp.column_stack([x, y]), 1, 1)
    return some, cells[:, :-1], cells[:, -1]


def unsigned(key: PRNGKeyArray, x: Inputs, y: Labels, some: Mask) -> tuple[Mask, Inputs, Labels]:
    """Some negative labels lose their minus sign."""
    return (y < 0) & jax.random.bernoulli(key, 2 * SHARE, y.shape), x, abs(y)


def pasted(key: PRNGKeyArray, x: Inputs, y: Labels, some: Mask) -> tuple[Mask, Inputs, Labels]:
    """The first row's inputs are pasted over those of other rows, which keep their labels."""
    return some.at[0].set(False), jnp.broadcast_to(x[0], x.shape), y


def capped(key: PRNGKeyArray, x: Inputs, y: Labels, some: Mask) -> tuple[Mask, Inputs, Labels]:
    """A row's inputs are cut off at zero."""
    return some, jnp.minimum(x, 0), y


def none(key: PRNGKeyArray, x: Inputs, y: Labels, some: Mask) -> tuple[Mask, Inputs, Labels]:
    return jnp.zeros_like(some), x, y


FAULTS = {
    f.__name__: f
    for f in (shuffled, censored, stuck, drifting, swapped, slid, unsigned, pasted, capped, none)
}


@dataclasses.dataclass(frozen=True)
class Unseen(Perturbation):
    fault: str = "none"

    def __post_init__(self) -> None:
        require(self, "perturbation.options: ", fault=one_of(FAULTS))

    def __call__(self, key: PRNGKeyArray, episode: Episode, sample_task: SampleTask) -> Episode:
        (row_key, fault_key), rows = jax.random.split(key), len(episode.y) - 1
        some = ranks(jax.random.uniform(row_key, (rows,))) < round(SHARE * rows)
        changed = FAULTS[self.fault](fault_key, episode.x[:-1], episode.y[:-1], some)
        return with_rows(episode, *(jnp.concatenate([a, jnp.zeros_like(a[:1])]) for a in changed))

    @property
    def title(self) -> str:
        return f"unseen faults ({self.fault})"
