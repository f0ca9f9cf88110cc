"""Decide what each of a sheet's columns holds, and read it. What is ambiguous is refused."""

import collections
import dataclasses
import datetime
import functools
import re
from collections.abc import Collection
from typing import NoReturn

import numpy as np
import pandas as pd

from icl_dro.core.errors import UsageError
from icl_dro.tabular.read import dates
from icl_dro.tabular.read.numbers import (
    DURATIONS,
    HOURS,
    HOURS_OR_MINUTES,
    Amount,
    amount_of,
    text_of,
)
from icl_dro.tabular.read.sheets import Sheet, lines_named
from icl_dro.tabular.read.values import BLANK, warn

FEW_LABELS = 12
_MULTIPLE = re.compile(r"\W?(%|[kKmMB]|[mb]n)")
_ORDINAL = frozenset(["", "st", "nd", "rd", "th"])
_KEY = re.compile(r"(.*[\W_])?(id|uuid|key|zip|zipcode|postcode)|id[\W_].*", re.IGNORECASE)
_CAMEL_KEY = re.compile(r".*[a-z]I[Dd]")
_COUNTER = re.compile(
    r"|#|unnamed.*|row.?names?|index|idx|obs|observation|(.*[\W_])?(no|nr)\.?|num|number"
    r"|(row|case|record|serial|order|invoice|account|customer|phone)(.?(num|number))?",
    re.IGNORECASE,
)
# A house number names a row, and a Reynolds number is measured.
_NUMBER = re.compile(r".*[\W_](num|number)\.?", re.IGNORECASE)
_DECIMAL = "or else give --decimal . or --decimal ,"


@dataclasses.dataclass(frozen=True)
class Kind:
    """How a column was read, so that new rows can be read alike."""

    name: str
    """numbers, dates, categories or identifiers."""
    forced: bool = False
    """Whether the user said so, in which case a cell of another kind is missing."""
    unit: str = ""
    order: str = ""
    middle_year: float = 0.0


class Column:
    def __init__(self, sheet: Sheet, index: int, otherwise: str = "") -> None:
        """`otherwise` is what the user may do about a bad cell, besides correcting it."""
        self.otherwise = otherwise
        self.sheet, self.index, self.cells = sheet, index, sheet.cells(index)
        self.header, self.name = sheet.names[index], sheet.names[index] or f"unnamed {index + 1}"
        self.texts = [text_of(cell) for cell in self.cells]
        self.given = [row for row, text in enumerate(self.texts) if text]

    @functools.cached_property
    def amounts(self) -> dict[int, Amount]:
        found = {row: amount_of(self.cells[row], self.texts[row]) for row in self.given}
        return {row: amount for row, amount in found.items() if amount}

    @functools.cached_property
    def marks(self) -> set[str]:
        """The decimal marks that some cell insists on."""
        return {mark for a in self.amounts.values() if len(a.by_mark) == 1 for mark in a.by_mark}

    @functools.cached_property
    def unclear(self) -> list[int]:
        """The rows whose number depends on the decimal mark, as 1.234 does."""
        return [row for row, a in self.amounts.items() if len(set(a.by_mark.values())) > 1]

    @property
    def unit(self) -> str:
        units = collections.Counter(amount.unit for amount in self.amounts.values())
        return HOURS if HOURS in units else max(units, key=units.__getitem__, default="")

    def kind(self, order: str = "", forced: str = "") -> Kind:
        name = forced or self._guess()
        if name != "dates":
            return Kind(name, bool(forced), self.unit if name == "numbers" else "")
        if not (written := self._written(bool(forced))):
            raise UsageError(f"{self.sheet.path}, column {self.name!r}: no cell is a date")
        years = {date.year for date in written.values()}
        middle = dates.middle_year(years, datetime.date.today().year)
        return Kind(name, bool(forced), order=self._order(written, order), middle_year=middle)

    def read(self, kind: Kind, marks: Collection[str], told: bool) -> pd.Series:
        """`marks` are the file's decimal marks, and `told` is whether the user gave them."""
        if kind.name == "numbers":
            return pd.Series(self._numbers(kind, marks, told), name=self.name)
        if kind.name == "dates":
            return pd.Series(self._dates(kind), name=self.name)
        texts = [_level(text_of(cell, BLANK)) for cell in self.cells]
        labels = [text.casefold().removesuffix(".") for text in texts]
        if len(set(labels)) < len(set(texts)):
            warn(f"column {self.name!r} has levels that differ only in case or a full stop; merged")
        # The regressor never takes ordered categories for identifiers.
        return pd.Series(pd.Categorical(labels, ordered=kind.forced), name=self.name)

    def _guess(self) -> str:
        count, distinct = len(self.given), len({self.texts[row] for row in self.given})
        measured = any(v % 1 for amount in self.amounts.values() for v in amount.by_mark.values())
        key = self.header.removesuffix("#").strip()
        if (_KEY.fullmatch(key) or _CAMEL_KEY.fullmatch(key)) and not measured:
            return "identifiers" if distinct > 0.7 * count else "categories"
        if distinct == count > 0 and all(self.texts[row].isdecimal() for row in self.given):
            if _COUNTER.fullmatch(self.header):
                return "identifiers"
            if _NUMBER.fullmatch(self.header):
                if np.ptp([float(self.texts[row]) for row in self.given]) < 1.25 * count:
                    return "identifiers"
                warn(f"column {self.name!r} is used as a measurement; if it is not, --ignore it")
        if 2 * len(self.amounts) < count < 2 * len(self._written(False)):
            return "dates"
        units = [amount.unit for amount in self.amounts.values()]
        # Such as 1st, 2nd and 3rd, or 1:10, 1:50 and 1:100.
        mixed = len(units) < count if self.unit in DURATIONS else len(set(units)) > 1
        labels = mixed and 2 * units.count("") < count and distinct <= min(FEW_LABELS, count / 2)
        # A few words, such as "not detected", may fill most of the rows.
        numbers = len({self.texts[row] for row in self.amounts})
        if (2 * len(self.amounts) >= count or numbers > max(5, 0.7 * distinct)) and not labels:
            return "numbers"
        return "categories"

    def _numbers(self, kind: Kind, marks: Collection[str], told: bool) -> np.ndarray:
        self._only(self.amounts, kind, "a number")
        values, marks = np.full(len(self.cells), np.nan), self.marks or marks
        if not (told or self.marks) and self.seems_grouped(marks):
            marks = ()
        for row, amount in self.amounts.items():
            readings = {v for m, v in amount.by_mark.items() if m in marks} or {
                *amount.by_mark.values()
            }
            if len(readings) > 1:
                either = " or ".join(f"{value:g}" for value in sorted(readings))
                self._refuse(row, f"could be {either}", _DECIMAL)
            values[row] = readings.pop()
            if np.isinf(values[row]):
                self._refuse(row, "is infinite")
            if amount.unit != kind.unit and values[row]:
                values[row] *= self._conversion(row, amount.unit, kind.unit)
        return values

    def seems_grouped(self, marks: Collection[str]) -> bool:
        """Whether `marks` would read 1.234 as a fraction, though it stands beside such as 850."""
        readings = [set(amount.by_mark.values()) for amount in self.amounts.values()]
        taken = [abs(self.amounts[row].by_mark[mark]) for row in self.unclear for mark in marks]
        fractions = [size for size in taken if size < 1000]
        plain = [min(own) for own in readings if len(own) == 1]
        # 99 and 999 are codes for a missing value.
        whole = [value for value in plain if value > 0 and value not in (99, 999)]
        if not (fractions and whole) or max(whole) >= 1000:
            return False
        return bool(np.median(whole) > 10 * min(fractions))

    def _conversion(self, row: int, unit: str, usual: str) -> float:
        if (unit, usual) == (HOURS_OR_MINUTES, HOURS) and self._has_minutes:
            return 1 / 60
        if unit in DURATIONS and usual in DURATIONS:
            problem = "is written unlike other times, and 1:07 could be hours or minutes"
            self._refuse(row, problem, "so that all have the form 1:07:00")
        # A bare 5 among percentages could be 5% or 500%, and 900 beside 20k is unclear too.
        unclear = unit or usual in DURATIONS or _MULTIPLE.fullmatch(usual)
        if unclear and not {unit, usual} <= _ORDINAL:
            others = f"in {usual}" if usual else "plain numbers"
            self._refuse(row, f"is in another unit than the others, which are {others}")
        return 1.0

    @functools.cached_property
    def _has_minutes(self) -> bool:
        """Beside 1:02:03, a time such as 58:12 or 9:41.5 shows that the short ones are minutes."""
        return any(
            amount.by_mark["."] >= 24 or re.search(r"[.,]\d", self.texts[row])
            for row, amount in self.amounts.items()
            if amount.unit == HOURS_OR_MINUTES
        )

    def _written(self, bare: bool) -> dict[int, dates.Written]:
        found = {text: dates.written(text, bare) for text in set(self.texts)}
        return {row: date for row in self.given if (date := found[self.texts[row]])}

    def _order(self, written: dict[int, dates.Written], usual: str) -> str:
        """Whether the day or the month is first, or nothing if no date leaves a doubt."""
        doubts = {row: date.orders for row, date in written.items() if date.orders}
        orders = {"day", "month"}
        for row, own in doubts.items():
            if not (orders := orders & own):
                self._refuse(row, "has its day and month in another order than the dates above")
        if len(orders) == 1:
            return orders.pop()
        if doubts and not usual:
            remedy = "or else give --dates day or --dates month"
            self._refuse(min(doubts), "could have its day or its month first", remedy)
        return usual

    def _dates(self, kind: Kind) -> np.ndarray:
        written = self._written(kind.forced)
        order, moments = self._order(written, kind.order), np.full(len(self.cells), "NaT", "M8[us]")
        for row, date in written.items():
            moments[row] = date.moment(order, kind.middle_year)
        read = {row for row in written if not np.isnat(moments[row])}
        self._only(read, kind, "a date")
        if short := [row for row in read if len(written[row].year) == 2]:
            years = np.sort(moments[short]).astype("M8[Y]")
            span = " to ".join(map(str, np.unique(years[[0, -1]])))
            warn(f"{self.sheet.path}, column {self.name!r}: two-digit years are read as {span}")
        return moments

    def _only(self, read: Collection[int], kind: Kind, what: str) -> None:
        if not (others := [row for row in self.given if row not in read]):
            return
        if not kind.forced:
            self._refuse(others[0], f"is not {what}", self.otherwise)
        lines = lines_named([self.sheet.lines[row] for row in others])
        warn(f"{self.sheet.path}, {lines}, column {self.name!r}: not {what}; taken as missing")

    def _refuse(self, row: int, problem: str, otherwise: str = "") -> NoReturn:
        remedy = f"Correct it, {otherwise}" if otherwise else "Correct it"
        where = f"{self.sheet.path}, line {self.sheet.lines[row]}, column {self.name!r}"
        raise UsageError(f"{where}: {self.texts[row][:40]!r} {problem}. {remedy}")


def _level(text: str) -> str:
    """Programs write the same level as 1 or 1.0, and as 1.5 or 1,5."""
    match = re.fullmatch(r"(-?\d+)[.,](\d+)", text)
    return text if not match else match[1] if match[2] in ("0", "00") else text.replace(",", ".")
