"""What a column holds, how its cells are read, and how a new one is written among them.

Files, frames and the cell check all read through these kinds. A cell that cannot be read is
reported, and the caller decides what that means. A column that could be read two ways is refused.
"""

import collections
import dataclasses
import datetime
import re
from collections.abc import Iterable, Sequence
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from icl_dro.core.errors import UsageError
from icl_dro.tabular.arrays import Vector
from icl_dro.tabular.read import dates, numbers
from icl_dro.tabular.read.columns import COUNTER_NAME, KEY_NAME, Column
from icl_dro.tabular.read.notices import warn
from icl_dro.tabular.read.numbers import DURATIONS, HOURS, HOURS_OR_MINUTES, MISSING

NOT_A_NUMBER, NOT_A_DATE, A_BOUND = "not a number", "not a date", "only a bound"
WORDS = (NOT_A_NUMBER, NOT_A_DATE, A_BOUND)
"""The problems that a caller may pass over. Such a cell is missing, or has its bound's value."""
FEW_LABELS = 12
_SECONDS = "seconds"
_FLAGS = {"true": 1.0, "false": 0.0}
_MULTIPLE = re.compile(r"\W?(%|[kKmMB]|[mb]n)")
_ORDINAL = frozenset(["", "st", "nd", "rd", "th"])
# A house number names a row, and a Reynolds number is measured.
_NUMBER_NAME = re.compile(r".*[\W_](num|number)\.?", re.IGNORECASE)
# Databases write a date in this year for "never".
_NEVER = np.datetime64("9999", "us")


class Reading(NamedTuple):
    values: np.ndarray
    """Labels, or numbers with NaN for a gap. Dates are in seconds by the table's own clock."""
    problems: dict[int, str]
    """What each cell that could not be read is instead, by its position."""


class Dialect(NamedTuple):
    """What is known of a whole table's way of writing."""

    marks: frozenset[str] = frozenset()
    """The decimal marks."""
    stated: bool = False
    """Whether the user gave the mark."""
    order: str = ""
    """Which of `day` and `month` the user says comes first."""
    semicolons: bool = False

    def seen_in(self, columns: Iterable[tuple[Column, "Kind"]]) -> "Dialect":
        """This dialect with the marks that these columns' numbers insist on, if they do."""
        own = (column.marks for column, kind in columns if isinstance(kind, Numbers))
        return self if self.stated else self._replace(marks=frozenset().union(*own) or self.marks)


@dataclasses.dataclass(frozen=True)
class Numbers:
    unit: str = ""
    name: ClassVar[str] = "numbers"

    def read(self, column: Column, dialect: Dialect) -> Reading:
        cells = column.cells
        if column.has_dtype:
            timed = cells.dtype.kind == "m"
            if cells.dtype.kind == "M" or timed != (self.unit == _SECONDS) or self._clash(""):
                return _of_another_dtype(column, self)
            cells = cells.dt.total_seconds() if timed else cells
            return Reading(cells.to_numpy(float, na_value=np.nan), {})
        values, marks = np.full(len(cells), np.nan), _marks(column, dialect)
        problems: dict[int, str] = {}
        minutes = self.unit == HOURS and numbers.show_minutes(column.amounts, column.texts)
        for row, text in column.texts.items():
            if not (amount := column.amounts.get(row) or numbers.bound_of(text)):
                values[row] = _FLAGS.get(text.casefold(), np.nan)
                problems |= {row: NOT_A_NUMBER} if np.isnan(values[row]) else {}
                continue
            readings = {value for mark, value in amount.by_mark.items() if mark in marks}
            if len(readings := readings or {*amount.by_mark.values()}) > 1:
                either = " or ".join(f"{value:g}" for value in sorted(readings))
                column.refuse(row, f"could be {either}", "give --decimal . or --decimal ,")
            value = readings.pop()
            if minutes and amount.unit == HOURS_OR_MINUTES:
                values[row] = value / 60
            elif problem := "infinite" if np.isinf(value) else value and self._clash(amount.unit):
                problems[row] = problem
            else:
                values[row] = value
                problems |= {} if row in column.amounts else {row: A_BOUND}
        return Reading(values, problems)

    def _clash(self, unit: str) -> str:
        """A bare 5 among percentages could be 5% or 500%, and 900 beside 20k is unclear too."""
        bare = not unit and self.unit not in DURATIONS and not _MULTIPLE.fullmatch(self.unit)
        if unit == self.unit or bare or {unit, self.unit} <= _ORDINAL:
            return ""
        if unit in DURATIONS and self.unit in DURATIONS:
            return "written unlike other times, and 1:07 could be hours or minutes, unlike 1:07:00"
        return f"in another unit than the others, which are {self.unit or 'plain numbers'}"

    def series(self, values: Vector) -> pd.Series:
        return pd.Series(_microseconds(values) if self.unit == _SECONDS else values)

    def written(self, value: float, like: Sequence[str], column: Column, dialect: Dialect) -> str:
        """`value` in the form of the first text of `like`. The others show digit grouping."""
        return numbers.rewritten(value, like, max(_marks(column, dialect), default="."))


def _marks(column: Column, dialect: Dialect) -> frozenset[str]:
    """The column's decimal marks, or none if its own numbers cast doubt on the table's."""
    if column.marks or dialect.stated:
        return column.marks or dialect.marks
    amounts = column.amounts.values()
    if not (dialect.marks or dialect.semicolons) and numbers.seem_grouped(amounts, ",", least=100):
        return frozenset(".")
    return frozenset(mark for mark in dialect.marks if not numbers.seem_grouped(amounts, mark))


@dataclasses.dataclass(frozen=True)
class Dates:
    zone: datetime.tzinfo | None
    order: str = ""
    middle_year: float = 2000.0
    bare: bool = False
    """Whether digits such as 20240131 count."""
    name: ClassVar[str] = "dates"

    @classmethod
    def of(cls, column: Column, bare: bool = False) -> "Dates":
        if column.has_dtype:
            return cls(column.cells.dt.tz)
        if not (written := list(column.dates(bare).values())):
            raise UsageError(f"{column.path}, {column.title}: no cell is a date")
        zones = collections.Counter(date.clock.tzinfo for date in written)
        # Ties go to the westernmost zone, so that the order of rows cannot matter.
        zone = max(sorted(zones, key=str), key=zones.__getitem__)
        middle = dates.middle_year({date.year for date in written}, datetime.date.today().year)
        zone = zone or (datetime.UTC if zones.keys() - {None} else None)
        return cls(zone, dates.order_of(written), middle, bare)

    def read(self, column: Column, dialect: Dialect) -> Reading:
        if column.cells.dtype.kind == "M":
            moments, problems = self._local(column, column.cells).to_numpy("M8[us]"), {}
        elif column.has_dtype:
            return _of_another_dtype(column, self)
        else:
            moments = self._parsed(column, dialect)
            problems = {row: NOT_A_DATE for row in column.texts if np.isnat(moments[row])}
        if (never := moments >= _NEVER).any():
            warn(f"{column.title} holds dates in the year 9999; taken as missing")
        seconds = (moments - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        return Reading(np.where(never, np.nan, seconds), problems)

    def _parsed(self, column: Column, dialect: Dialect) -> np.ndarray:
        written, moments = column.dates(self.bare), np.full(len(column.cells), "NaT", "M8[us]")
        order = dates.order_of(written.values()) or self.order or dialect.order
        for row, date in written.items():
            if date.orders and not order:
                options = "give --dates day or --dates month"
                column.refuse(row, "could have its day or its month first", options)
            moments[row] = date.moment(order, self.middle_year)
        if zoned := [row for row, date in written.items() if date.clock.tzinfo]:
            moments[zoned] = self._local(column, pd.Series(moments[zoned]).dt.tz_localize("UTC"))
        short = [row for row in written if len(written[row].year) == 2 and pd.notna(moments[row])]
        if short:
            years = np.unique(np.sort(moments[short].astype("M8[Y]"))[[0, -1]])
            warn(f"{column.title}: two-digit years are read as {' to '.join(map(str, years))}")
        return moments

    def _local(self, column: Column, times: pd.Series) -> pd.Series:
        """The times by the table's own clock. One without a zone is taken to be on it."""
        if times.dt.tz and not self.zone:
            raise UsageError(f"{column.title} had no time zone, and now has one; remove it")
        return times.dt.tz_convert(self.zone).dt.tz_localize(None) if times.dt.tz else times

    def series(self, values: Vector) -> pd.Series:
        return pd.Series(np.datetime64(0, "us") + _microseconds(values))

    def written(self, value: float, like: Sequence[str], column: Column, dialect: Dialect) -> str:
        moment = self.series(np.array([value]))[0]
        return dates.rewritten(moment, like, self.order or dialect.order)


def _microseconds(seconds: Vector) -> np.ndarray:
    return (1e6 * seconds).round().clip(-4e18, 4e18).astype("m8[us]")


def _of_another_dtype(column: Column, kind: Numbers | Dates) -> Reading:
    if column.cells.notna().any():
        held = kind.name + (f" in {kind.unit}" if isinstance(kind, Numbers) and kind.unit else "")
        raise UsageError(f"{column.title} held {held}, and now has the dtype {column.cells.dtype}")
    return Reading(np.full(len(column.cells), np.nan), {})


@dataclasses.dataclass(frozen=True)
class Levels:
    spellings: dict[str, str]
    """The usual spelling of each level whose letter case does not matter, by its `_key`."""
    name: ClassVar[str] = "categories"

    @classmethod
    def of(cls, column: Column) -> "Levels":
        """North and NORTH are one word, but AA, Aa and aa are three codes."""
        counts = collections.Counter(map(_level, column.labels))
        groups = collections.defaultdict(list)
        for label in sorted(counts, key=lambda label: (-counts[label], label)):
            groups[_key(label)].append(label)
        words = [len(set(key)) > 2 for key in groups if key not in MISSING]
        merging = 2 * sum(words) >= len(words) and not column.is_categorical
        return cls(
            {k: own[0] for k, own in groups.items() if not own[1:] or (merging and _are_words(own))}
        )

    def read(self, column: Column, dialect: Dialect) -> Reading:
        by_text = {t: self.spellings.get(_key(_level(t)), _level(t)) for t in set(column.labels)}
        return Reading(np.array([by_text[text] for text in column.labels], object), {})

    def series(self, values: np.ndarray) -> pd.Series:
        # Ordered categories are never taken for free text when they are read again.
        return pd.Series(pd.Categorical(values, ordered=True))


def _level(text: str) -> str:
    """Programs write the same level as 1 or 1.0, and as 1.5 or 1,5."""
    match = re.fullmatch(r"(-?\d+)[.,](\d+)", text)
    return text if not match else match[1] if match[2] in ("0", "00") else text.replace(",", ".")


def _key(label: str) -> str:
    return label.casefold().removesuffix(".")


def _are_words(spellings: list[str]) -> bool:
    """Whether at most one of them has a capital inside a word, as McCoy has."""
    tails = ([word[1:] for word in spelling.split()] for spelling in spellings)
    return sum(any(t not in (t.lower(), t.upper()) for t in own) for own in tails) <= 1


@dataclasses.dataclass(frozen=True)
class LeftOut:
    reason: str


Kind = Numbers | Dates | Levels | LeftOut


def kind_of(column: Column, by_name: bool = True) -> Kind:
    """A column's kind, going by its name, by its dtype, or else by most of its cells."""
    if by_name and (named := _by_name(column)):
        return named
    if column.has_dtype:
        held = column.cells.dtype.kind
        return Dates.of(column) if held == "M" else Numbers(_SECONDS * (held == "m"))
    if not column.is_categorical:
        if 2 * len(column.amounts) < len(column.texts) < 2 * len(column.dates()):
            return Dates.of(column)
        if _spells_numbers(column):
            return Numbers(column.unit)
    counts = collections.Counter(column.texts.values())
    ordered = getattr(column.cells.dtype, "ordered", False)
    if len(counts) > 2 and [*counts.values()].count(1) > 0.7 * counts.total() and not ordered:
        warn(f"{column.title} is left out: it is text that seldom repeats, such as names or notes")
        return LeftOut("identifiers or free text")
    return Levels.of(column)


def _by_name(column: Column) -> Kind | None:
    name = str(column.name)
    if KEY_NAME.fullmatch(name.removesuffix("#").strip()) and not column.has_fractions:
        unique = len(set(column.texts.values())) > 0.7 * len(column.texts)
        return LeftOut("identifiers") if unique else Levels.of(column)
    if counter := COUNTER_NAME.fullmatch(name) or _NUMBER_NAME.fullmatch(name):
        whole = {int(text) for text in column.texts.values() if text.isdecimal() and len(text) < 99}
        if len(whole) == len(column.texts) > 0:
            if counter.re is COUNTER_NAME or max(whole) - min(whole) < 1.25 * len(whole):
                return LeftOut("identifiers")
            warn(f"{column.title} is used as a measurement; if it is not, leave it out")
    return None


def _spells_numbers(column: Column) -> bool:
    count, distinct = len(column.texts), len(set(column.texts.values()))
    units = [amount.unit for amount in column.amounts.values()]
    numeric = [column.texts[row] for row in column.amounts]
    mixed = len(units) < count if column.unit in DURATIONS else len(set(units)) > 1
    # Labels such as 1st, 2nd and 3rd, or 1:10, 1:50 and 1:100; and codes such as 12A and 7C.
    labels = 2 * units.count("") < count and distinct <= min(FEW_LABELS, count / 2)
    codes = 8 * sum(bool(re.fullmatch(r"\d+[AC-JLN-Z][A-Z]*", text)) for text in numeric) > count
    # A few words, such as "not detected", may fill most of the rows.
    mostly = 2 * len(numeric) >= count or len(set(numeric)) > max(5, 0.7 * distinct)
    return mostly and not (mixed and (labels or codes))
