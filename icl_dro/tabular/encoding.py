"""From a table's columns, of whatever kind, to a matrix of numbers with NaN for a gap."""

import dataclasses
import warnings
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from icl_dro.errors import UsageError
from icl_dro.tabular.codes import Column, coded_queries, codes_in

Matrix = Float[np.ndarray, "n features"]
Values: TypeAlias = pd.Series | np.ndarray

_MISSING_WORDS = "na n/a n.a. n.a #n/a #na <na> nan -nan nat null none nil missing unknown \\n"
MISSING = frozenset(["", *_MISSING_WORDS.split(), *"?.-\N{EN DASH}\N{EM DASH}", "--"])
MOST_LEVELS = 30
MOST_FEATURES = 400
# With fewer missing cells than this, whether a cell is missing is no feature of its own.
FEWEST_GAPS = 3


@dataclasses.dataclass(frozen=True)
class Numbers:
    name: str
    low: float
    high: float
    codes: list[float]
    with_gaps: bool

    def encode(self, values: Values) -> list[Column]:
        if not (_is_numeric(values) or _spells_numbers(values.astype(object))):
            words = set(as_labels(values)) - {""}
            if words:
                raise UsageError(f"{self.name} held numbers, and now text such as {min(words)!r}")
        column = as_numbers(self.name, values)
        coded = coded_queries(column, self.low, self.high, self.codes)
        if coded.any():
            _warn_of_codes(self.name, column[coded])
        return self.features(np.where(coded, np.nan, column))

    def features(self, column: Column) -> list[Column]:
        return [column, 1.0 * np.isnan(column)] if self.with_gaps else [column]


@dataclasses.dataclass(frozen=True)
class Levels:
    """Being missing is a level too. One that training never saw is taken as unknown."""

    name: str
    seen: frozenset[str]
    shown: list[str]

    def encode(self, values: Values) -> list[Column]:
        labels = as_labels(values)
        unseen = ~labels.isin(self.seen).to_numpy()
        if new := sorted(set(labels[unseen]) - {""}):
            _warn(f"{self.name} has levels new to the model, such as {new[0]!r}; taken as unknown")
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
        for column, values in zip(self.columns, table, strict=True):
            if not isinstance(column, LeftOut):
                features += column.encode(values)
            elif _is_numeric(values):
                as_numbers(column.name, values)  # Infinity is an error here too.
        return _matrix(features, len(table[0]))


def encoded(
    names: Sequence[str], table: Sequence[Values]
) -> tuple[Encoding, Matrix, Bool[np.ndarray, " n"]]:
    """The encoding of the training rows, their matrix, and which of them hold a stray code."""
    columns, starts = [], []
    features: list[Column] = []
    stray = np.zeros(len(table[0]), bool)
    for name, values in zip(names, table, strict=True):
        column: Numbers | Levels | LeftOut
        if _is_numeric(values) or _spells_numbers(values):
            column, own, coded = _numbers(name, as_numbers(name, values))
            stray |= coded & (coded.sum() < FEWEST_GAPS)
        else:
            column = _levels(name, as_labels(values))
            own = column.encode(values) if isinstance(column, Levels) else []
        columns.append(column)
        starts.append(len(features))
        features += own
        if len(features) > MOST_FEATURES:
            raise UsageError(
                f"with a column for each level, the table passes {MOST_FEATURES} columns at {name}"
            )
    return Encoding(columns, starts), _matrix(features, len(stray)), stray


def as_numbers(name: str, values: Values) -> Column:
    """Dates and durations are in seconds."""
    if values.dtype.kind in "mM":
        times = pd.Series(values)
        if values.dtype.kind == "M":
            times = pd.to_datetime(times, utc=True) - pd.Timestamp(0, tz="UTC")
        return times.dt.total_seconds().to_numpy(float, na_value=np.nan)
    if isinstance(values, np.ndarray) and _is_numeric(values):
        column = values.astype(float)
    elif _is_numeric(values):
        column = pd.Series(values).to_numpy(float, na_value=np.nan)
    else:
        labels = as_labels(values)
        column = _parsed(labels)
        if len(words := labels[np.isnan(column) & (labels != "")]):
            _warn(
                f"{name} holds numbers, but also text such as {words.iloc[0]!r}, which is taken as "
                "missing. If these are categories, give the column the dtype 'category'"
            )
    if np.isinf(column).any():
        raise UsageError(f"{name} holds infinity, at position {np.isinf(column).argmax()}")
    return column


def as_labels(values: Values) -> pd.Series:
    """Text without stray spaces, which is empty for every spelling of a missing value."""
    codes, distinct = pd.factorize(pd.Series(np.asarray(values, object)).map(_label))
    return (
        pd.Series([("" if t.casefold() in MISSING else t) for t in distinct], dtype=object)
        .take(codes)
        .reset_index(drop=True)
    )


def _label(value: Any) -> str:
    # A level 3 stays the same level when a missing value turns its column into floats.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _parsed(labels: pd.Series) -> Column:
    flags = labels.replace({"True": "1", "False": "0"})
    return pd.to_numeric(flags, errors="coerce").to_numpy(float, na_value=np.nan)


def _is_numeric(values: Values) -> bool:
    return values.dtype.kind in "biufmM"


def _spells_numbers(values: Values) -> bool:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return False
    labels = as_labels(values)
    return bool(2 * (~np.isnan(_parsed(labels))).sum() > (labels != "").sum())


def _numbers(
    name: str, column: Column
) -> tuple[Numbers | LeftOut, list[Column], Bool[np.ndarray, " n"]]:
    codes = codes_in(column)
    coded = np.isin(column, codes) if codes else np.zeros(len(column), bool)
    if codes:
        _warn_of_codes(name, column[coded])
    column = np.where(coded, np.nan, column)
    known = column[~np.isnan(column)]
    if not len(known):
        return LeftOut(name, "empty"), [], coded
    low, high = float(known.min()), float(known.max())
    if high - low <= 4 * np.finfo(float).eps * max(-low, high):
        return LeftOut(name, "constant"), [], coded
    numbers = Numbers(name, low, high, codes, len(column) - len(known) >= FEWEST_GAPS)
    return numbers, numbers.features(column), coded


def _levels(name: str, labels: pd.Series) -> Levels | LeftOut:
    counts = labels.value_counts()
    if len(counts) == 1:
        return LeftOut(name, "constant" if counts.index[0] else "empty")
    given = counts.drop("", errors="ignore")
    if len(given) > 2 and (given == 1).sum() > 0.7 * given.sum():
        _warn(f"{name} is left out: it is text that seldom repeats, such as names or notes")
        return LeftOut(name, "identifiers or free text")
    # Levels that tie for the last place go together, so that the order of rows cannot matter.
    common = counts[counts > counts.iloc[MOST_LEVELS]] if len(counts) > MOST_LEVELS else counts
    if not len(common):
        common = counts[counts == counts.iloc[0]]
    shown = sorted(common.index)
    return Levels(name, frozenset(counts.index), shown[:1] if len(counts) == 2 else shown)


def _matrix(features: list[Column], rows: int) -> Matrix:
    return np.stack(features or [np.zeros(rows)], axis=1)


def _warn_of_codes(name: str, cells: Column) -> None:
    codes = " and ".join(f"{code:g}" for code in np.unique(cells)[:3])
    count = f"{len(cells)} cells" if len(cells) > 1 else "one cell"
    _warn(f"{name} holds {codes} in {count}, far from its other values; taken as missing")


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=2)
