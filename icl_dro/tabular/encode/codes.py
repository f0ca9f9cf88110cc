"""Numbers that stand for a missing value, such as -999 or 1e30."""

import itertools
import re

import numpy as np
from jaxtyping import Bool, Float

from icl_dro.core.errors import UsageError
from icl_dro.tabular.arrays import Vector

MOST_AT_AN_END = 5
# Distances from the other values, in units of their range.
NEGATIVE_NINES, POSITIVE_NINES, REPEATED, ABSURD = 1.0, 5.0, 10.0, 1e6
# A new row may rightly lie far out, so it is given more room.
QUERY_NINES, QUERY_ABSURD = 100.0, 1e9
_NINES = re.compile(r"-?99+[89]?(\.9+)?|-(888+|777+)")


def codes_in(column: Vector, y: Vector | None = None) -> list[float]:
    """The values at the ends of a column that are too far from the rest to be measurements.

    Negative nines and absurd values always are. Positive nines and other repeated values are only
    if the target `y` is ordinary in their rows, since otherwise they may be the cause of it.
    """
    values, most = np.unique(column[~np.isnan(column)]), MOST_AT_AN_END
    if len(values) > 2 * most + 1 and values[0] > -99:
        inner = values[-most - 1] - values[most]
        if max(values[most] - values[0], values[-1] - values[-most - 1]) < POSITIVE_NINES * inner:
            return []

    def is_code(value: float, low: float, high: float, distinct: int) -> bool:
        beyond = _beyond(value, low, high)
        if beyond < NEGATIVE_NINES and not value < 0 <= low:
            return False
        rows, others = column == value, (low <= column) & (column <= high)
        minority, nines = rows.sum() < others.sum(), _is_nines(value)
        if (nines and value < 0) or (beyond > ABSURD and (minority or abs(value) > 1e15)):
            return True
        repeated = minority and rows.sum() >= 3 and beyond > REPEATED * max(1, 50 / distinct**2)
        suspect = repeated or (nines and beyond > POSITIVE_NINES)
        return bool(suspect and y is not None and _ordinary(y[rows], y[others]))

    # The most are tried first, because codes hide one another.
    for below, above in sorted(itertools.product(range(most + 1), repeat=2), key=sum, reverse=True):
        rest = values[below : max(len(values) - above, 0)]
        ends = [*values[:below][::-1].tolist(), *values[len(values) - above :].tolist()]
        if len(rest) > 1 and all(
            is_code(v, float(rest[0]), float(rest[-1]), len(rest)) for v in ends
        ):
            return ends
    return []


def target_codes(y: Vector) -> list[float]:
    """The codes in a target, as by `codes_in`, even if it is otherwise constant."""
    values = np.unique(y).tolist()
    if len(values) != 2:
        return codes_in(y)
    codes = [
        v
        for v, w in (values, values[::-1])
        if abs(v) > 1e15 * (1 + abs(w)) or (v < 0 <= w and _is_nines(v))
    ]
    return codes[:1]


def coded_queries(
    name: str, column: Vector, low: float, high: float, codes: list[float]
) -> Bool[np.ndarray, " n"]:
    """Which cells of new rows hold a code, given the range and the codes of the training rows."""

    def is_code(value: float) -> bool:
        beyond, nines = _beyond(value, low, high), _is_nines(value)
        far = beyond > (REPEATED if value < 0 else QUERY_NINES)
        if value in codes or beyond > QUERY_ABSURD or (far and nines):
            return True
        if nines and value < 0 and (low >= 0 or beyond > NEGATIVE_NINES):
            raise UsageError(
                f"{name} holds {value:g}, which may be a code for a missing value, or true. Leave "
                f"the cell empty if it is missing, and write {value + 0.001:.12g} if it is true"
            )
        return False

    coded = (column < low) | (column > high)
    coded[coded] = [is_code(value) for value in column[coded].tolist()]
    return coded


def _beyond(value: float, low: float, high: float) -> float:
    return max(low - value, value - high) / (high - low)


def _is_nines(value: float) -> bool:
    return bool(_NINES.fullmatch(f"{value:.15g}"))


def _ordinary(some: Float[np.ndarray, " m"], others: Vector) -> bool:
    low, high = np.quantile(others, [0.05, 0.95])
    return bool(low - (high - low) <= np.median(some) <= high + (high - low))
