"""How a time beyond the table is presented to a fit.

A season, a step or a random walk can all pass for a trend. So a trend is carried on only if doing
that foretells the table's own later rows from its earlier ones.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from icl_dro.tabular.arrays import Matrix, Vector
from icl_dro.tabular.encode.calendar import DAY, YEAR
from icl_dro.tabular.fit import regression

CUTS, MOST_ROWS, FEWEST_EARLIER = (1 / 3, 1 / 2, 2 / 3), 360, 3
# A table that spans this much of a cycle stands for all of it.
MOST_OF_A_CYCLE = 0.9


class Horizon(NamedTuple):
    """A time beyond the table is moved into it, or else becomes unknown."""

    feature: int
    low: float
    high: float
    cycle: float
    """The time moves by whole cycles, or to the table's end if this is zero."""
    known: bool

    @classmethod
    def of(cls, times: Vector, feature: int, dated: bool, known: bool) -> "Horizon":
        low, high = float(np.nanmin(times)), float(np.nanmax(times))
        spanned = (c for c in (YEAR, 7 * DAY, DAY) if dated and high - low >= MOST_OF_A_CYCLE * c)
        cycle = next(spanned, 0.0)
        return cls(feature, low, high, cycle, known or cycle == YEAR)

    def applied(self, x: Matrix) -> Matrix:
        x, times = x.copy(), x[:, self.feature]
        beyond = times - times.clip(self.low, self.high)
        if self.cycle:
            cycles = np.ceil(abs(beyond) / self.cycle - (1 - MOST_OF_A_CYCLE) / 2)
            times = times - np.sign(beyond) * self.cycle * cycles
        near = self.known | (abs(beyond) < (self.high - self.low) / 50)
        x[:, self.feature] = np.where(near, times.clip(self.low, self.high), np.nan)
        return x


def horizons_of(x: Matrix, y: Vector, times: Mapping[int, bool]) -> list[Horizon]:
    """A horizon for each feature that earns no trend. `times` says if each is a date."""
    horizons = []
    for feature, dated in times.items():
        if len(errors := _forward_errors(x, y, feature, dated)):
            trend, held, unknown = errors.T
            if not (trend < np.minimum(held, unknown)).all():
                known = bool(held.sum() < unknown.sum())
                horizons.append(Horizon.of(x[:, feature], feature, dated, known))
    return horizons


def within(horizons: Sequence[Horizon], x: Matrix) -> Matrix:
    for horizon in horizons:
        x = horizon.applied(x)
    return x


def _forward_errors(x: Matrix, y: Vector, feature: int, dated: bool) -> np.ndarray:
    """For each cut: the error with the trend carried on, with time held, and with it unknown."""
    order = np.lexsort((y, x[:, feature]))[: np.isfinite(x[:, feature]).sum()]
    rows = order[np.linspace(0, len(order) - 1, min(len(order), MOST_ROWS)).astype(int)]
    x, y, times, errors = x[rows], y[rows], x[rows, feature], []
    for cut in np.unique(np.quantile(times, CUTS, method="lower")):
        earlier = times <= cut
        if earlier.all() or len(np.unique(times[earlier])) < FEWEST_EARLIER:
            continue
        fit, later = regression.fit(x[earlier], y[earlier]), x[~earlier]
        moved = [
            Horizon.of(times[earlier], feature, dated, k).applied(later) for k in (True, False)
        ]
        misses = np.array([abs(fit.mean(own) - y[~earlier]) for own in (later, *moved)])
        # A wrong row must not decide.
        errors.append(np.minimum(misses, np.quantile(misses, 0.9)).mean(1))
    return np.array(errors)
