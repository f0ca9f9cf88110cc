"""From a table's columns, of whatever kind, to a matrix of numbers with NaN for a gap."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool

from icl_dro.core.errors import UsageError
from icl_dro.tabular.arrays import Matrix, Vector
from icl_dro.tabular.encode.calendar import Calendar
from icl_dro.tabular.encode.codes import coded_queries, codes_in
from icl_dro.tabular.read.values import (
    BLANK,
    MISSING,
    Values,
    as_labels,
    as_numbers,
    is_numeric,
    is_time,
    local_seconds,
    spells_numbers,
    typed,
    warn,
)

FEW_LEVELS, MOST_LEVELS = 4, 100
MOST_FEATURES = 400
# With fewer missing cells than this, whether a cell is missing is no feature of its own.
FEWEST_GAPS = 3
# A query gets a warning if it lies this many of a column's ranges outside it.
FAR_QUERY = 2.0


@dataclasses.dataclass(frozen=True)
class Numbers:
    name: str
    low: float
    high: float
    codes: list[float]
    words: frozenset[str]
    """Those that training took as missing."""
    timed: bool
    with_gaps: bool
    calendar: Calendar

    def encode(self, values: Values) -> list[Vector]:
        column, words = as_numbers(self.name, values)
        held = "dates or durations" if self.timed else "numbers"
        if new := words - self.words:
            raise UsageError(f"{self.name} held {held}, and now text such as {min(new)!r}")
        if is_time(values) != self.timed and not np.isnan(column).all():
            raise UsageError(f"{self.name} held {held}, and now has the dtype {values.dtype}")
        coded = coded_queries(column, self.low, self.high, self.codes)
        if coded.any():
            warn_of_codes(self.name, column[coded])
        column, room = np.where(coded, np.nan, column), FAR_QUERY * (self.high - self.low)
        if far := ((column < self.low - room) | (column > self.high + room)).sum():
            rows = f"{far:,} rows" if far > 1 else "one row"
            warn(f"{self.name} lies far outside the table in {rows}; predictions there are guesses")
        return self.features(column, values)

    def features(self, column: Vector, values: Values) -> list[Vector]:
        cycles = self.calendar.features(local_seconds(values, column)) if self.timed else []
        return [column, *[1.0 * np.isnan(column)] * self.with_gaps, *cycles]


@dataclasses.dataclass(frozen=True)
class Levels:
    """Being missing is a level too. One that training never saw is taken as unknown."""

    name: str
    seen: frozenset[str]
    shown: list[str]

    def encode(self, values: Values) -> list[Vector]:
        labels = as_labels(values, BLANK)
        labels = labels.mask(~labels.isin(self.seen) & labels.str.casefold().isin(MISSING), "")
        unseen = ~labels.isin(self.seen).to_numpy()
        if new := sorted(set(labels[unseen]) - {""}):
            warn(f"{self.name} has levels new to the model, such as {new[0]!r}; taken as unknown")
        return [np.where(unseen, np.nan, labels == level) for level in self.shown]


@dataclasses.dataclass(frozen=True)
class LeftOut:
    name: str
    reason: str


@dataclasses.dataclass(frozen=True)
class Encoding:
    columns: list[Numbers | Levels | LeftOut]
    starts: list[int]
    """Where each column's features begin in the matrix."""

    def encode(self, table: Sequence[Values]) -> Matrix:
        features = []
        for column, values in zip(self.columns, map(typed, table), strict=True):
            if not isinstance(column, LeftOut):
                features += column.encode(values)
            elif is_numeric(values):
                as_numbers(column.name, values)  # Infinity is an error here too.
        return _matrix(features, len(table[0]))


def encoded(
    names: Sequence[str], table: Sequence[Values], y: Vector | None
) -> tuple[Encoding, Matrix, Bool[np.ndarray, " n"]]:
    """The encoding of the training rows, their matrix, and which of them hold a stray code."""
    columns, starts = [], []
    features: list[Vector] = []
    stray = np.zeros(len(table[0]), bool)
    for name, values in zip(names, map(typed, table), strict=True):
        column: Numbers | Levels | LeftOut
        if is_numeric(values) or spells_numbers(values):
            column, own, coded = _numbers(name, values, y)
            stray |= coded & (coded.sum() < FEWEST_GAPS)
        else:
            column = levels_of(name, values)
            own = column.encode(values) if isinstance(column, Levels) else []
        columns.append(column)
        starts.append(len(features))
        features += own
        if len(features) > MOST_FEATURES:
            raise UsageError(
                f"with a column for each level, the table passes {MOST_FEATURES} columns at {name}"
            )
    return Encoding(columns, starts), _matrix(features, len(stray)), stray


def _numbers(
    name: str, values: Values, y: Vector | None
) -> tuple[Numbers | LeftOut, list[Vector], Bool[np.ndarray, " n"]]:
    column, words = as_numbers(name, values)
    if words:
        warn(
            f"{name} holds numbers, but also text such as {min(words)!r}, which is taken as "
            "missing. If these are categories, give the column the dtype 'category'"
        )
    codes = codes_in(column, y)
    coded = np.isin(column, codes) if codes else np.zeros(len(column), bool)
    if codes:
        warn_of_codes(name, column[coded])
    column = np.where(coded, np.nan, column)
    known = column[~np.isnan(column)]
    if not len(known):
        return LeftOut(name, "empty"), [], coded
    low, high = float(known.min()), float(known.max())
    if high - low <= 4 * np.finfo(float).eps * max(-low, high):
        return LeftOut(name, "constant"), [], coded
    with_gaps = len(column) - len(known) >= FEWEST_GAPS
    dated = values.dtype.kind == "M"
    calendar = Calendar.of(local_seconds(values, column)) if dated else Calendar()
    numbers = Numbers(name, low, high, codes, words, is_time(values), with_gaps, calendar)
    return numbers, numbers.features(column, values), coded


def levels_of(name: str, values: Values) -> Levels | LeftOut:
    counts = as_labels(values, BLANK).value_counts()
    absent = counts.index.str.casefold().isin(MISSING)
    if len(counts) == 1:
        return LeftOut(name, "empty" if absent[0] else "constant")
    if absent.sum() > 1:
        spellings = " and ".join(map(repr, sorted(counts.index[absent])))
        warn(f"{name} has {spellings} as separate levels; if they mean the same, write them alike")
    given, ordered = counts[~absent], getattr(values.dtype, "ordered", False)
    if len(given) > 2 and (given == 1).sum() > 0.7 * given.sum() and not ordered:
        warn(f"{name} is left out: it is text that seldom repeats, such as names or notes")
        return LeftOut(name, "identifiers or free text")
    numbered = len(given) > FEW_LEVELS and given.index.str.match(r"\W{0,3}\d").mean() > 0.5
    if numbered and not ordered:
        warn(
            f"{name} is read as categories, though most of them start with a number, as "
            f"{given.index[0]!r} does"
        )
    if len(counts) > MOST_LEVELS:
        warn(
            f"{name} has {len(counts)} levels; all but the {MOST_LEVELS} commonest are taken as one"
        )
    # Levels that tie for the last place go together, so that the order of rows cannot matter.
    common = counts[counts > counts.iloc[MOST_LEVELS]] if len(counts) > MOST_LEVELS else counts
    shown = sorted(common.index if len(common) else counts.index[counts == counts.iloc[0]])
    return Levels(name, frozenset(counts.index), shown[:1] if len(counts) == 2 else shown)


def _matrix(features: list[Vector], rows: int) -> Matrix:
    return np.stack(features or [np.zeros(rows)], axis=1)


def warn_of_codes(name: str, cells: Vector) -> None:
    codes = " and ".join(f"{code:g}" for code in np.unique(cells)[:3])
    count = f"{len(cells)} cells" if len(cells) > 1 else "one cell"
    warn(f"{name} holds {codes} in {count}, far from its other values; taken as missing")
