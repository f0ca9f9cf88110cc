"""Rows that sum up other rows: totals, subtotals, means and the like.

A label alone proves nothing, since SD is also a state and Max a name. The numbers decide.
"""

import collections
import functools
import re
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from icl_dro.tabular.arrays import Matrix, Vector
from icl_dro.tabular.read.numbers import amount_of, text_of

# So few rows may add up to the next one by chance.
FEWEST_SUMMED = 6
MOST_NESTED, MOST_MISSES = 50, 10
_STATISTICS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(["total", "totals", "subtotal", "subtotals", "sum"], np.nansum),
    **dict.fromkeys(["mean", "average", "avg"], np.nanmean),
    **dict.fromkeys(["sd", "std", "stdev", "deviation"], functools.partial(np.nanstd, ddof=1)),
    **dict.fromkeys(["min", "minimum"], np.nanmin),
    **dict.fromkeys(["max", "maximum"], np.nanmax),
    "median": np.nanmedian,
    "count": lambda block, axis: np.isfinite(block).sum(axis),
}


class Label(NamedTuple):
    column: int
    statistic: Callable[..., Any]


def summaries(rows: Sequence[Sequence[Any]], target: int | None) -> tuple[set[int], set[int]]:
    """The positions of the summaries, and of the rows that only look like one."""
    columns = list(zip(*rows, strict=True))
    labels = _labels(columns)
    numbers = functools.cache(lambda: np.column_stack([_numbers(cells) for cells in columns]))
    summed: set[int] = set()
    doubtful: set[int] = set()
    # NumPy warns of every statistic of an empty column.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        if labels:
            summed, doubtful = _labelled(rows, numbers(), labels, target)
        for column in range(len(columns)) if target is None else [target]:
            y = numbers()[:, column] if target is None else _numbers(columns[column])
            rest = np.setdiff1d(np.flatnonzero(~np.isnan(y)), list(summed))
            for order in (rest, rest[::-1]):
                sums = order[_closing_sums(y[order])]
                chance = len(sums) == 1 and _is_ordinary(numbers()[order], column)
                (doubtful if chance else summed).update(sums.tolist())
    return summed, doubtful - summed


def _labels(columns: list[tuple[Any, ...]]) -> dict[int, Label]:
    """The rows with a cell that starts or ends with the name of a statistic."""
    labels: dict[int, Label] = {}
    for index, cells in enumerate(columns):
        named = {}
        for cell in set(cells):
            words = re.findall(r"[^\W\d]+", cell.casefold()) if isinstance(cell, str) else []
            for word in words[-1:] + words[:1]:
                if word in _STATISTICS:
                    named[cell] = _STATISTICS[word]
        own = {row: Label(index, named[cell]) for row, cell in enumerate(cells) if cell in named}
        # A word in most rows is a level or a unit.
        common = collections.Counter(own.values())
        labels = {r: label for r, label in own.items() if 2 * common[label] <= len(cells)} | labels
    return labels


def _numbers(cells: Sequence[Any]) -> Vector:
    """Where no cell tells the decimal mark, 1.234 is in thousands, which adds up either way."""
    amounts = {cell: amount_of(cell, text_of(cell)) for cell in dict.fromkeys(cells)}
    readings = {cell: amount.by_mark for cell, amount in amounts.items() if amount}
    mark = next((mark for own in readings.values() if len(own) == 1 for mark in own), "")
    values = {cell: own.get(mark, max(own.values(), key=abs)) for cell, own in readings.items()}
    return np.array([values.get(cell, np.nan) for cell in cells])


def _labelled(
    rows: Sequence[Sequence[Any]], numbers: Matrix, labels: dict[int, Label], target: int | None
) -> tuple[set[int], set[int]]:
    last = len(rows) - 1
    upturned = {last - row: label for row, label in labels.items()}
    sure = _confirmed(numbers, labels, target)
    sure = sure or {last - row for row in _confirmed(numbers[::-1], upturned, target)}

    # A summary that is out of date has the label of one that is not. Or it stands under the table,
    # half empty or too large for it.
    proven = {rows[row][labels[row].column] for row in sure}
    plain = [row for row in range(len(rows)) if row not in labels]
    filled = [sum(bool(str(cell).strip()) for cell in cells) for cells in rows]
    texts = collections.Counter(rows[row][label.column] for row, label in labels.items())
    doubtful: set[int] = set()
    for row in labels.keys() - sure if plain else ():
        text, summed = rows[row][labels[row].column], labels[row].statistic is np.nansum
        under = row > plain[-1] and texts[text] == 1
        if text in proven or (under and 2 * filled[row] <= len(rows[row])):
            sure.add(row)
        elif under and target is not None and re.search(r"totals?[\W\d]*$", text.casefold()):
            large = numbers[row, target] > np.nanmax(numbers[plain, target])
            (sure if large else doubtful).add(row)
        elif under or summed:
            doubtful.add(row)
    return sure, doubtful


def _confirmed(numbers: Matrix, labels: dict[int, Label], target: int | None) -> set[int]:
    """The rows that sum up those above them, as most other rows with such a label do too."""
    data, starts = np.ones(len(numbers), bool), [0]
    lead: collections.Counter[Label] = collections.Counter()
    for row, label in sorted(labels.items()):
        if lead[label] < -MOST_MISSES:
            continue
        blocks = (numbers[s:row][data[s:row]] for s in [*starts[:-MOST_NESTED:-1], 0])
        data[row] = not any(_fits(numbers[row], block, label, target) for block in blocks)
        lead[label] += -1 if data[row] else 1
        if not data[row] or label.statistic is np.nansum:
            starts.append(row + 1)
    return {row for row, label in labels.items() if not data[row] and lead[label] >= 0}


def _fits(
    row: Float[np.ndarray, " features"], block: Matrix, label: Label, target: int | None
) -> bool:
    if not len(block):
        return False
    error = abs(label.statistic(block, axis=0) - row)
    if label.statistic is np.nansum:
        close = (error <= 1e-3 * abs(row)) & (row != 0)
        if target is not None and close[target]:
            return True
    else:
        rounding = [0.501 * 0.1 ** len(f"{value:.12g}".partition(".")[2]) for value in row]
        close = error <= np.minimum(rounding, 0.02 * abs(row))
        varies = np.nanmax(block, 0) > np.nanmin(block, 0)
        if not (close & varies)[target if target is not None else ...].any():
            return False
    return bool(2 * close.sum() > np.isfinite(row).sum())


def _closing_sums(y: Vector) -> list[int]:
    """If all of y splits into runs that each end in their own sum, the places of those sums."""
    if (y < 0).any() or (y > 0).sum() <= FEWEST_SUMMED:
        return []
    before = np.concatenate([[0], np.cumsum(y)])
    # A grand total after subtotals is half of all that is above it.
    grand = int(np.isclose(2 * y[-1], before[-2], rtol=1e-4, atol=0))
    places, end = [len(y) - 1] * grand, len(y) - 1 - grand
    while end >= 0:
        start = int(np.searchsorted(before, before[end] - y[end] * (1 + 1e-4)))
        if before[end] - before[start] < y[end] * (1 - 1e-4) or (y[start:end] > 0).sum() < 2:
            return []
        places, end = [*places, end], start - 1
    return places if (y > 0).sum() - len(places) >= FEWEST_SUMMED else []


def _is_ordinary(numbers: Matrix, target: int) -> bool:
    """Whether the last row has other numbers, all of them, and none is a sum or a mean."""
    others = np.delete(numbers, target, 1)
    others = others[:, np.isfinite(others).mean(0) > 0.5]
    summed = [np.isclose(f(others[:-1], 0), others[-1], 0.01, 0) for f in (np.nansum, np.nanmean)]
    return bool(others.size and np.isfinite(others[-1]).all() and not np.any(summed))
