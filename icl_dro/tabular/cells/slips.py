"""Why a number may not fit its row: a known slip, another mistake, or a true oddity."""

import dataclasses
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from icl_dro.tabular.cells.clusters import Index, Rows
from icl_dro.tabular.cells.views import View

_UNITS = {
    2.54: "inches and centimetres",
    2.20462: "pounds and kilograms",
    3.28084: "feet and metres",
    1.609344: "miles and kilometres",
    10.7639: "square feet and square metres",
    12: "months and years",
    60: "minutes and hours",
}
# Each factor with its name, and its share of all mistakes in either direction.
_FACTORS = {10: ("", 0.08), 100: ("", 0.015), 1000: ("", 0.015)} | {
    factor: (f", as between {units}", 0.01) for factor, units in _UNITS.items()
}
SCALINGS = [
    (factor**power, f"{factor:.3g} times too {way}{remark}".replace("1e+03", "1,000"), share)
    for factor, (remark, share) in _FACTORS.items()
    for power, way in ((1, "large"), (-1, "small"))
] + [(-1, "the wrong sign", 0.02)]
PLACES = np.arange(-2, 2)
"""The places that the first of two exchanged digits may have, from the leading digit."""
NAMES = [name for _, name, _ in SCALINGS] + ["two digits exchanged"] * len(PLACES)
SHARES = np.array([share for *_, share in SCALINGS] + [0.04] * len(PLACES))
COPIED_SHARE, OTHER_SHARE, SWAPPED_SHARE = 0.16, 0.2, 0.1

MOST_DECIMALS, ON_THE_GRID = 6, 0.9
ODD_WIDTH = 3.0


class Rates(NamedTuple):
    """Shares of the cells. The oddities are right, and each column has rates of its own."""

    wrong: float = 0.01
    odd: float | np.ndarray = 0.02
    """Farther from what its row suggests than is usual."""
    unrelated: float | np.ndarray = 0.0005
    """Usual in its column, but with no regard to its row."""


class Causes(NamedTuple):
    """The density of each cell's value under each cause, times that cause's rate."""

    slips: Float[np.ndarray, "m d slips"]
    undone: Float[np.ndarray, "m d slips"]
    """The true value under each slip."""
    wrong: Rows
    """The density under any mistake."""
    odd: Rows
    unrelated: Rows

    @property
    def total(self) -> Rows:
        return self.wrong + self.odd + self.unrelated


@dataclasses.dataclass(frozen=True)
class Columns:
    """What each column says of its own cells."""

    x: Float[np.ndarray, "n d"]
    steps: Float[np.ndarray, " d"]
    """The last digit that is usually written, or 0 for a column that is not rounded."""
    surprise: Float[np.ndarray, "n d"]
    """1, or for a value with further digits, one over the share of such values."""
    usual: Float[np.ndarray, "n d"]
    """The density of each value among the others of its column."""
    wild: Float[np.ndarray, "n d"]
    dated: Bool[np.ndarray, " d"]
    """A date is held as a count of days, to which no slip of units or digits applies."""

    @classmethod
    def of(cls, x: Rows, view: View, dated: Bool[np.ndarray, " d"]) -> "Columns":
        steps = np.array([_step(column[~np.isnan(column)]) for column in x.T])
        counts = (~np.isnan(x)).sum(0)
        x = np.where(np.isnan(x), view.centre, x)
        finer = ~on_grid(x, steps)
        reach = np.maximum(0.3 * view.back(view.forward(x))[1], steps / 2)
        usual = np.column_stack([*map(_crowding, x.T, reach.T)]) / (2 * reach * counts)
        wild = 3 * view.scale / np.pi / (9 * view.scale**2 + (x - view.centre) ** 2)  # Cauchy's.
        return cls(x, steps, np.where(finer, counts / (finer.sum(0) + 1), 1), usual, wild, dated)

    def causes(self, rows: Index, location: Rows, scale: Rows, rates: Rates) -> Causes:
        x, surprise, steps = self.x[rows], self.surprise[rows], self.steps[:, None]
        factors = np.array([factor for factor, *_ in SCALINGS])
        scaled, (exchanged, possible) = x[..., None] / factors, _exchanged(x, steps)
        # A slip is either rounded as its column is, or left with the digits that it came to.
        exact = on_grid(scaled, steps, 0.03) * np.where(surprise > 1, 10 * surprise, 1)[..., None]
        chances = np.where(steps > 0, (exact + 1 / abs(factors)) / 2, 1 / abs(factors))
        chances = (
            np.concatenate([chances * (x != 0)[..., None], possible], 2) * ~self.dated[:, None]
        )
        undone = np.concatenate([scaled, exchanged], 2)
        slips = (
            rates.wrong * SHARES * chances * student(undone, location[..., None], scale[..., None])
        )
        others = (
            COPIED_SHARE * self.usual[rows] + OTHER_SHARE * self.wild[rows] * (2 + surprise) / 3
        )
        odd = rates.odd * student(x, location, ODD_WIDTH * scale)
        wrong = slips.sum(2) + rates.wrong * others
        return Causes(slips, undone, wrong, odd, rates.unrelated * self.usual[rows])

    def rounded(self, values: Rows) -> Rows:
        each = np.round(1 / np.where(self.steps > 0, self.steps, 1))
        return np.where(self.steps > 0, np.round(values * each) / each, values) + 0.0


def student(x: np.ndarray, location: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """The density with four degrees of freedom."""
    return 0.375 / scale / (1 + ((x - location) / scale) ** 2 / 4) ** 2.5


def _step(values: np.ndarray) -> float:
    steps = (10.0**-decimals for decimals in range(MOST_DECIMALS + 1))
    fits = (s for s in steps if s < 2 * np.ptp(values) and on_grid(values, s).mean() >= ON_THE_GRID)
    return next(fits, 0.0)


def on_grid(values: np.ndarray, steps: float | np.ndarray, tolerance: float = 1e-4) -> np.ndarray:
    """Whether each value is a multiple of its step. Any value is one of a step of zero."""
    multiples = values / np.where(np.asarray(steps) > 0, steps, 1)
    return (abs(multiples - multiples.round()) < tolerance) | (steps == 0)


def _crowding(values: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """How many other values lie within each one's reach."""
    ordered = np.sort(values)
    return ordered.searchsorted(values + reach, "right") - ordered.searchsorted(values - reach) - 1


def _exchanged(x: Rows, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each number with two neighbouring digits exchanged, and whether that changes it."""
    size = abs(x)[..., None] * (1 + 1e-12) + 1e-100
    unit = 10.0 ** (np.floor(np.log10(size)) + PLACES - 1)
    second, first = size // unit % 10, size // (10 * unit) % 10
    exchanged = x[..., None] + np.sign(x)[..., None] * 9 * unit * (second - first)
    return exchanged, (first != second) & (unit > 0.99 * steps) & (x != 0)[..., None]
