"""What leaving out a row together with others says of it.

Bad rows that support one another each pass a leave-one-out test. So every row is also left out with
the one other row, and with the two, that then lower a ridge regression's misfit most. In the terms
of `kernels.py`, leaving out the rows S lowers the misfit y' C^-1 y by a_S' (C^-1_SS)^-1 a_S, so
this search is exact and needs no further solve. Its time grows as the cube of the rows.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from icl_dro.core.arrays import mean
from icl_dro.core.linalg import inverse
from icl_dro.core.predictor import Labels

LARGEST = 3
# Rows whose squared size passes this count for less, which keeps the search within float32.
FAR = 16.0
LEAST_PIVOT = 1e-4


class Remainder(NamedTuple):
    """The regression on the rows that are left, in units of each row's noise."""

    precision: Float[Array, "n n"]
    """C^-1, before any row was left out."""
    dual: Float[Array, " n"]
    pivots: Float[Array, " n"]
    """The diagonal of C^-1."""
    removed: tuple[Float[Array, " n"], ...] = ()
    """The outer products of these have been taken off C^-1."""

    @classmethod
    def of(cls, precision: Float[Array, "n n"], dual: Float[Array, " n"]) -> "Remainder":
        return cls(precision, dual, jnp.maximum(jnp.diagonal(precision), LEAST_PIVOT))

    def gains(self) -> Float[Array, " n"]:
        """By how much the misfit falls when each row is left out."""
        return self.dual**2 / self.pivots

    def without(self, row: Array | int) -> "Remainder":
        unit = jax.lax.rsqrt(self.pivots[row])
        column = unit * (self.precision[row] - sum(each[row] * each for each in self.removed))
        dual = self.dual - column * (unit * self.dual[row])
        pivots = jnp.maximum(self.pivots - column**2, LEAST_PIVOT)
        return Remainder(self.precision, dual, pivots, (*self.removed, column))


class Absence(NamedTuple):
    """Of each row, when it is left out with its best partners."""

    misfit: Labels
    """What remains."""
    gain: Labels
    """The row's squared z-score, once its partners are gone."""
    pivot: Labels
    """One less its leverage, once they are gone."""


def absences(design: Float[Array, "k n"], y: Labels, kept: Labels, level: Array) -> list[Absence]:
    """In groups of one, two and three. Weights have unit variance, and the noise has `level`."""
    scale = kept / jnp.sqrt(level) / jnp.hypot(1, (y**2 + (design**2).sum(1)) / FAR)
    x, y = design * scale[:, None], y * scale
    fitted = x @ inverse(x.T @ x + jnp.eye(x.shape[1])) @ x.T
    whole = Remainder.of(jnp.eye(len(y)) - fitted, y - fitted @ y)

    def absence(members: Float[Array, "size k"]) -> Absence:
        group = Remainder.of(members @ whole.precision @ members.T, members @ whole.dual)
        misfit = y @ whole.dual
        for partner in range(1, len(members)):
            misfit, group = misfit - group.gains()[partner], group.without(partner)
        gain = group.gains()[0]
        return Absence(jnp.maximum(misfit - gain, 0), gain, group.pivots[0])

    groups = jax.vmap(_best_groups, (None, 0))(jax.lax.stop_gradient(whole), jnp.arange(len(y)))
    return [jax.vmap(absence)(members) for members in groups]


def _best_groups(whole: Remainder, row: Array) -> list[Float[Array, "_ k"]]:
    """One-hot members, with `row` first. Where the rows run out, a member is all zero."""
    rest, places = whole.without(row), jnp.arange(len(whole.dual))
    gains = rest.gains()

    def with_partner(partner: Array, most: Labels) -> Labels:
        return jnp.maximum(most, gains[partner] + rest.without(partner).gains())

    def best(values: Labels, taken: Labels) -> Labels:
        return (places == jnp.where(taken > 0, -1, values).argmax()) * (1 - taken)

    own = 1.0 * (places == row)
    second = best(jax.lax.fori_loop(0, len(places), with_partner, gains), own)
    third = best(rest.without(second.argmax()).gains(), own + second)
    return [own[None], jnp.stack([own, best(gains, own)]), jnp.stack([own, second, third])]


def features_of(absence: Absence, kept: Labels) -> tuple[Float[Array, "k _"], Float[Array, " _"]]:
    """Of each row, and of the whole. A clean row adds about one to the misfit."""
    left = jnp.log((absence.misfit + 1) / (kept.sum() + 1))
    least = jnp.where(kept > 0, left, left.max(where=kept > 0, initial=-10)).min()
    behind = jnp.maximum(left - least, 0)
    rivals = jnp.exp(-jnp.array([[2.0], [8.0]]) * behind[None])
    surprise, spread = jnp.log1p(absence.gain), -jnp.log(absence.pivot)
    needed = absence.gain / (absence.gain + absence.misfit / 4 + 1)
    by_row = jnp.stack([behind, *rivals, surprise / 2, spread - 1, 2 * needed * rivals[0]])
    return by_row.T, jnp.append(mean(by_row, kept), least)
