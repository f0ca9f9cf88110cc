"""From a table's columns, of whatever kind, to a matrix of numbers with NaN for a gap."""

import collections
import dataclasses
import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from jaxtyping import Bool

from icl_dro.core.errors import UsageError
from icl_dro.tabular.arrays import Matrix, Vector
from icl_dro.tabular.encode.calendar import Calendar
from icl_dro.tabular.encode.codes import coded_queries, codes_in
from icl_dro.tabular.read.columns import Column
from icl_dro.tabular.read.kinds import (
    WORDS,
    Dates,
    Dialect,
    Kind,
    LeftOut,
    Levels,
    Numbers,
    kind_of,
)
from icl_dro.tabular.read.notices import warn
from icl_dro.tabular.read.numbers import MISSING

MOST_LEVELS, MOST_FEATURES = 100, 400
# With fewer missing cells than this, whether a cell is missing is no feature of its own.
FEWEST_GAPS = 3
# A query gets a warning if it lies this many of a column's ranges outside it.
FAR_QUERY = 2.0
_TIME_NAME = re.compile(r"(.*[\W_])?(t|time|date|hour|day|week|month|quarter|year|period)", re.I)


@dataclasses.dataclass(frozen=True)
class NumberFeatures:
    kind: Numbers | Dates
    low: float
    high: float
    codes: list[float]
    words: frozenset[str]
    """The words that stood among the numbers in training."""
    with_gaps: bool
    calendar: Calendar

    def encode(self, column: Column, dialect: Dialect) -> list[Vector]:
        values, words = numbers_in(column, self.kind, dialect)
        if new := words - self.words:
            raise UsageError(
                f"{column.title} held {self.kind.name}, and now text such as {min(new)!r}"
            )
        coded = coded_queries(column.title, values, self.low, self.high, self.codes)
        warn_of_codes(column.title, values[coded])
        values, room = np.where(coded, np.nan, values), FAR_QUERY * (self.high - self.low)
        if far := ((values < self.low - room) | (values > self.high + room)).sum():
            rows = f"{far:,} rows" if far > 1 else "one row"
            warn(f"{column.title} lies far outside the table in {rows}, so the fit extrapolates")
        return self.features(values)

    def features(self, values: Vector) -> list[Vector]:
        return [values, *[1.0 * np.isnan(values)] * self.with_gaps, *self.calendar.features(values)]


@dataclasses.dataclass(frozen=True)
class LevelFeatures:
    """Being missing is a level too. One that training never saw is taken as unknown."""

    kind: Levels
    seen: frozenset[str]
    flags: list[list[str]]
    """The levels that set each feature."""

    def encode(self, column: Column, dialect: Dialect) -> list[Vector]:
        labels = pd.Series(self.kind.read(column, dialect).values, dtype=object)
        labels = labels.mask(~labels.isin(self.seen) & labels.str.casefold().isin(MISSING), "")
        if new := sorted(set(labels) - self.seen - {""}):
            warn(
                f"{column.title} has levels new to the model, such as {new[0]!r}; taken as unknown"
            )
        return self.features(labels)

    def features(self, labels: pd.Series) -> list[Vector]:
        return [np.where(labels.isin(self.seen), labels.isin(flag), np.nan) for flag in self.flags]


Features = NumberFeatures | LevelFeatures | LeftOut


@dataclasses.dataclass(frozen=True)
class Encoding:
    columns: list[Features]
    starts: list[int]
    """Where each column's features begin in the matrix."""
    times: dict[int, bool]
    """The features that tell the time, and whether each is a date in seconds."""
    dialect: Dialect

    def encode(self, table: Sequence[Column]) -> Matrix:
        pairs = zip(self.columns, table, strict=True)
        used = [(own, column) for own, column in pairs if not isinstance(own, LeftOut)]
        dialect = self.dialect.seen_in((column, own.kind) for own, column in used)
        return _matrix([v for f, c in used for v in f.encode(c, dialect)], len(table[0].cells))

    def categories(self) -> Iterator[tuple[slice, Matrix]]:
        """For each category: the place of its features, and their values for each level."""
        for own, start in zip(self.columns, self.starts, strict=True):
            if isinstance(own, LevelFeatures):
                levels = np.column_stack(own.features(pd.Series(sorted(own.seen))))
                yield slice(start, start + len(own.flags)), levels


def encoded(table: Sequence[Column], y: Vector) -> tuple[Encoding, Matrix, Bool[np.ndarray, " n"]]:
    """The encoding of the training rows, their matrix, and which of them hold a stray code."""
    # A dtype is taken at its word, whatever the column is called.
    kinds: list[Kind] = [kind_of(c, by_name=not (c.has_dtype or c.is_categorical)) for c in table]
    encoding = Encoding([], [], {}, Dialect().seen_in(zip(table, kinds, strict=True)))
    features: list[Vector] = []
    stray = np.zeros(len(y), bool)
    for column, kind in zip(table, kinds, strict=True):
        own: tuple[Features, list[Vector]]
        if isinstance(kind, Numbers | Dates):
            own, coded = _numbers(column, kind, encoding.dialect, y)
            stray |= coded & (coded.sum() < FEWEST_GAPS)
            if own[1] and (isinstance(kind, Dates) or _TIME_NAME.fullmatch(str(column.name))):
                encoding.times[len(features)] = isinstance(kind, Dates)
        else:
            own = _levels(column, kind) if isinstance(kind, Levels) else (kind, [])
        encoding.columns.append(own[0])
        encoding.starts.append(len(features))
        if len(features := features + own[1]) > MOST_FEATURES:
            raise UsageError(
                f"with a column for each level, the table passes {MOST_FEATURES} columns "
                f"at {column.title}"
            )
    return encoding, _matrix(features, len(y)), stray


def numbers_in(
    column: Column, kind: Numbers | Dates, dialect: Dialect
) -> tuple[Vector, frozenset[str]]:
    """The numbers, and any words among them. Any other cell that cannot be read is refused."""
    values, problems = kind.read(column, dialect)
    for row in (row for row, problem in problems.items() if problem not in WORDS):
        column.refuse(row, f"is {problems[row]}")
    if np.isinf(values).any():
        raise UsageError(f"{column.title} holds infinity, at position {np.isinf(values).argmax()}")
    return values, frozenset(column.texts[row] for row in problems)


def _numbers(
    column: Column, kind: Numbers | Dates, dialect: Dialect, y: Vector
) -> tuple[tuple[Features, list[Vector]], Bool[np.ndarray, " n"]]:
    values, words = numbers_in(column, kind, dialect)
    if words:
        warn(
            f"{column.title} holds {kind.name}, but also text such as {min(words)!r}. A bound is "
            "taken at its limit, and other text as missing. If these are categories, give the "
            "column the dtype 'category'"
        )
    coded = np.isin(values, codes := codes_in(values, y))
    warn_of_codes(column.title, values[coded])
    values = np.where(coded, np.nan, values)
    if not len(known := values[~np.isnan(values)]):
        return (LeftOut("empty"), []), coded
    low, high = float(known.min()), float(known.max())
    if high - low <= 4 * np.finfo(float).eps * max(-low, high):
        return (LeftOut("constant"), []), coded
    with_gaps = len(values) - len(known) >= FEWEST_GAPS
    calendar = Calendar.of(values) if isinstance(kind, Dates) else Calendar()
    own = NumberFeatures(kind, low, high, codes, words, with_gaps, calendar)
    return (own, own.features(values)), coded


def _levels(column: Column, kind: Levels) -> tuple[Features, list[Vector]]:
    labels = pd.Series(kind.read(column, Dialect()).values, dtype=object)
    counts = labels.value_counts()
    absent = sorted(label for label in counts.index if label.casefold() in MISSING)
    if len(counts) == 1:
        return LeftOut("empty" if absent else "constant"), []
    if absent[1:]:
        spellings = " and ".join(map(repr, absent))
        warn(f"{column.title} has {spellings} as separate levels; if they are one, write it alike")
    # Levels that tie for the last place go together, so that the order of rows cannot matter.
    common = counts[counts > counts.iloc[MOST_LEVELS]] if len(counts) > MOST_LEVELS else counts
    shown = sorted(common.index if len(common) else counts.index[counts == counts.iloc[0]])
    if len(shown) < len(counts):
        warn(f"{column.title} has {len(counts)} levels; all but the {len(shown)} commonest are one")
    # Levels that differ only in case also share a flag, so the fit can learn if they are one.
    cases = collections.defaultdict(list)
    for label in shown:
        cases[label.casefold()].append(label)
    flags = [[label] for label in shown]
    flags += [labels for labels in cases.values() if 1 < len(labels) < len(shown)]
    own = LevelFeatures(kind, frozenset(counts.index), flags[:1] if len(counts) == 2 else flags)
    return own, own.features(labels)


def _matrix(features: list[Vector], rows: int) -> Matrix:
    return np.stack(features or [np.zeros(rows)], axis=1)


def warn_of_codes(name: str, cells: Vector) -> None:
    if len(cells):
        codes = " and ".join(f"{code:g}" for code in np.unique(cells)[:3])
        count = f"{len(cells)} cells" if len(cells) > 1 else "one cell"
        warn(f"{name} holds {codes} in {count}, far from its other values; taken as missing")
