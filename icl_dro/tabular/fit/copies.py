"""A table's distinct rows, in an order that does not depend on the order in which they came."""

import numpy as np
from jaxtyping import Int

from icl_dro.tabular.arrays import Matrix, Vector
from icl_dro.tabular.network.scaling import scaling_of

# Rows that agree to this many digits of their columns' spread are copies.
COPY_DIGITS = 6
# So are rows that share a target which no other row has, if they agree to this share of a scale.
ROUNDING = 2e-3


def distinct_rows(x: Matrix, y: Vector) -> tuple[Int[np.ndarray, " m"], Int[np.ndarray, " n"]]:
    """The rows to keep, and the place of each row among them. y has about unit scale.

    A row entered twice would vouch for itself when left out. Where the same x also comes with
    other targets, as in a designed experiment, equal rows are true repeats and all stay.
    """
    if len(np.unique(y := y.round(COPY_DIGITS))) == len(y):
        return (order := np.argsort(y)), np.argsort(order)
    low, high = np.fmin.reduce(x)[None], np.fmax.reduce(x)[None]
    cells = (_without_rounding(x, y) - low) / np.where(high > low, high - low, 1)
    cells = np.ascontiguousarray(np.nan_to_num(cells.round(COPY_DIGITS), nan=-1))
    _, place = np.unique(cells.view(f"V{cells.strides[0]}")[:, 0], return_inverse=True)
    # Which of the copies is kept does not depend on their order either.
    order = np.argsort(np.nansum(x, axis=1), kind="stable")
    keys, first = np.unique((y + 1j * place)[order], return_index=True)
    first, copy_of = order[first], np.searchsorted(keys, y + 1j * place)
    if place.max() + 1 < max(0.9 * len(first), 8):
        return (order := np.argsort(copy_of, kind="stable")), np.argsort(order)
    return first, copy_of


def _without_rounding(x: Matrix, y: Vector) -> Matrix:
    """The rows of each target get the same cells, if they all agree but for rounding."""
    order = np.argsort(y)
    targets, starts = np.unique(y[order], return_index=True)
    low, high = (end.reduceat(x[order], starts) for end in (np.fmin, np.fmax))
    alike = ~(high - low > ROUNDING * scaling_of(x, ~np.isnan(x)).scale[None]).any(1)
    group = np.searchsorted(targets, y)
    return np.where(alike[group, None] & ~np.isnan(x), low[group], x)
