"""A table as the solves see it: standardised, with its gaps filled, and expanded in a basis.

Nothing here is learned. Reversing a column's sign, or the target's, changes no kernel.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from icl_dro.core.arrays import Tensor, bounded, inverse, mean, namespace, squash
from icl_dro.tabular.network.scaling import Scaling, scaling_of, warp

Cells = Float[Tensor, "n d"]

# In units of the scale. Float32 could not hold the squares of much more beside a small noise.
WILDEST_CELL, WILDEST_TARGET = 300.0, 1000.0
FARTHEST_QUERY = 1e9
COLUMN_TAILS = (0.07, 0.15, 0.25)
GROUP_OF_BASIS = np.array([0, 1, 2, 2, 2], np.int32)
"""The column as it is; with its skew taken out and its tails drawn in; and three bounded curves.

A group shares a variance.
"""


class Points(NamedTuple):
    raw: Cells
    tamed: Cells
    design: Float[Tensor, "features n"]
    place: Float[Tensor, "d n"]
    """The coordinates for distances, which are `tamed` drawn in where it is far out."""
    unknown: Cells
    """The variance of a filled cell, and zero for the others."""


class Frame(NamedTuple):
    """What turns rows into points."""

    columns: Scaling
    middle: Float[Tensor, " d"]
    covariance: Float[Tensor, "d d"]
    precision: Float[Tensor, "d d"]

    def filled(self, x: Cells, limit: float = FARTHEST_QUERY) -> tuple[Cells, Cells, Cells]:
        """`raw`, `tamed` and `unknown`. A missing cell is regressed on the row's other cells."""
        xp, (raw, tamed, missing) = namespace(x), _cells(self.columns, x, limit)
        own, offsets = xp.diagonal(self.precision)[None], _offsets(tamed, missing, self.middle)
        guess = self.middle[None] + offsets - offsets @ self.precision / own
        unknown = self.columns.varies[None] * missing / own
        return xp.where(missing, guess, raw), xp.where(missing, guess, tamed), unknown

    def points(self, x: Cells, limit: float = FARTHEST_QUERY) -> Points:
        xp, (raw, tamed, unknown) = namespace(x), self.filled(x, limit)
        u, known = tamed / xp.sqrt(tamed**2 + 2), self.columns.varies[None] * (unknown == 0)
        curves = [1.2 * u, 1.8 * u**2 - 0.5, u * (2 * u**2 - 1)]
        design = xp.concatenate([basis.T for basis in (raw, tamed, *(known * c for c in curves))])
        return Points(raw, tamed, design, bounded(tamed.T, 5.0), unknown)


class Context(NamedTuple):
    """Masked rows, and columns that do not vary, have no effect."""

    frame: Frame
    target: Scaling
    skew: Float[Tensor, " 1"]
    sign: Float[Tensor, " 1"]
    """Turns the target so that its longer tail is the upper one."""
    points: Points
    y: Float[Tensor, " k"]
    kept: Float[Tensor, " k"]

    @property
    def varies(self) -> Float[Tensor, " d"]:
        return self.frame.columns.varies

    def in_units(self, values: Tensor) -> Tensor:
        return (
            self.target.centre[0] + (self.sign * self.target.scale * self.target.varies)[0] * values
        )


def frame_of(x: Float[Tensor, "k d"], mask: Bool[Tensor, " k"]) -> Frame:
    xp, known = namespace(x), mask[:, None] & ~namespace(x).isnan(x)
    columns = scaling_of(x, known, COLUMN_TAILS)
    _, tamed, _ = _cells(columns, xp.where(known, x, xp.nan), WILDEST_CELL)
    middle = mean(bounded(tamed, 4.0).T, 1.0 * known.T)
    offsets = _offsets(tamed, ~known, middle)
    covariance = offsets.T @ offsets / (mask.sum() + 1e-6)
    ridge = 0.02 + (1 + columns.varies.sum()) / (1 + mask.sum()) / 2
    precision = inverse((covariance + ridge * xp.eye(len(middle)))[None])[0]
    return Frame(columns, middle, covariance, precision)


def context_of(
    x: Float[Tensor, "k d"], y: Float[Tensor, " k"], mask: Bool[Tensor, " k"], lean: float = 0.0
) -> Context:
    """Prepare a table with NaN for gaps. `lean` settles the sign of a target without skew."""
    xp, kept, frame = namespace(x), 1.0 * mask, frame_of(x, mask)
    points = frame.points(xp.where(mask[:, None], x, frame.columns.centre[None]), WILDEST_CELL)
    target = scaling_of(y[:, None], mask[:, None])
    z = target.standardise(xp.where(mask, y, target.centre)[:, None])[:, 0]
    z = xp.clip(z, -WILDEST_TARGET, WILDEST_TARGET)
    skew = target.above - target.below + mean(bounded(z, 3.0), kept) / 2
    sign = xp.where(skew + lean >= 0, 1.0, -1.0)
    return Context(frame, target, skew, sign, points, sign * z, kept)


def _cells(columns: Scaling, x: Cells, limit: float) -> tuple[Cells, Cells, Bool[Tensor, "n d"]]:
    """Standardised; the same with the skew taken out; and which are missing."""
    xp = namespace(x)
    missing = xp.isnan(x)
    raw = xp.clip(columns.standardise(xp.where(missing, columns.centre[None], x)), -limit, limit)
    ends = xp.stack([-columns.below - 0.05, columns.above + 0.05])
    low, high = warp(ends, columns.bend[None])
    tamed = warp(raw, columns.bend[None]) * ((ends[1] - ends[0]) / (high - low))[None]
    return raw, 4 * squash(tamed / 4), missing


def _offsets(tamed: Cells, missing: Bool[Tensor, "n d"], middle: Float[Tensor, " d"]) -> Cells:
    return ~missing * (bounded(tamed, 4.0) - middle[None])
