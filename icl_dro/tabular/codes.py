"""Numbers that stand for a missing value, such as -999 or 1e30."""

import re

import numpy as np
from jaxtyping import Bool, Float

Column = Float[np.ndarray, " n"]

# Distances from the other values, in units of their range.
ANY_VALUE, REPEATED_VALUE, NINES = 1e6, 10.0, 1.0
FAR_QUERY = 1e9
_NINES = re.compile(r"-?(99+[89]?(\.9+)?|888+|777+)")


def codes_in(column: Column) -> list[float]:
    """The values at either end of a column that are too far from the rest to be measurements.

    A run of nines must be one range away, or be negative where nothing else is. Any other value
    must be ten ranges away and repeated, or a million ranges away.
    """
    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    found: list[float] = []
    if (
        len(values) > 6
        and values[0] > -99
        and values[-1] - values[0] < 2 * (values[-3] - values[2])
    ):
        return found
    # Two codes at one end, such as -999 and -998, would hide each other.
    for width in (1, 2, 1):
        for end, rest in ((np.s_[:width], np.s_[width:]), (np.s_[-width:], np.s_[:-width])):
            others = values[rest]
            if len(others) >= 2 and all(
                _is_code(value, int(count), others, int(counts[rest].sum()))
                for value, count in zip(values[end], counts[end], strict=True)
            ):
                found += values[end].tolist()
                values, counts = others, counts[rest]
    return found


def coded_queries(
    column: Column, low: float, high: float, codes: list[float]
) -> Bool[np.ndarray, " n"]:
    """Which cells of new rows hold a code, given the range and the codes of the training rows."""
    coded = (column < low) | (column > high)
    coded[coded] = [
        value in codes
        or max(low - value, value - high) > FAR_QUERY * (high - low)
        or _looks_coded(value, low, high, REPEATED_VALUE)
        for value in column[coded].tolist()
    ]
    return coded


def _is_code(value: float, count: int, others: Column, other_rows: int) -> bool:
    low, high = others[0], others[-1]
    beyond = max(low - value, value - high) / (high - low)
    repeated = 3 <= count < other_rows and len(others) >= 10 and beyond > REPEATED_VALUE
    return bool(beyond > ANY_VALUE or repeated or _looks_coded(value, low, high, NINES))


def _looks_coded(value: float, low: float, high: float, ranges: float) -> bool:
    apart = value < 0 <= low or max(low - value, value - high) > ranges * (high - low)
    return bool(apart and _NINES.fullmatch(f"{value:.15g}"))
