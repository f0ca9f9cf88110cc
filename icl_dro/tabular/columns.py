"""Decide what each of a sheet's columns holds, and read it. What is ambiguous is refused."""

import collections
import dataclasses
import functools
import re
import warnings
from collections.abc import Collection
from typing import NoReturn

import numpy as np
import pandas as pd

from icl_dro.errors import UsageError
from icl_dro.tabular.sheets import Sheet
from icl_dro.tabular.spellings import Amount, amount_of, date_orders, text_of

FEW_LABELS = 12
_MULTIPLE = re.compile(r"\W?(%|[kKmMB]|[mb]n)")
_KEY = re.compile(r"(.*[\W_])?(id|uuid|key|zip|zipcode|postcode)|id[\W_].*", re.IGNORECASE)
_CAMEL_KEY = re.compile(r".*[a-z]I[Dd]")
_COUNTER = re.compile(
    r"|#|unnamed.*|row.?(names?|number)?|index|idx|obs|observation|case|record|serial"
    r"|(.*[\W_])?(no|nr|num|number)\.?",
    re.IGNORECASE,
)


@dataclasses.dataclass(frozen=True)
class Kind:
    """How a column was read, so that new rows can be read alike."""

    name: str
    """numbers, dates, categories or identifiers."""
    unit: str = ""
    order: str = ""


class Column:
    def __init__(self, sheet: Sheet, index: int, otherwise: str = "") -> None:
        """`otherwise` is what the user may do about a bad cell, besides correcting it."""
        self.otherwise = otherwise
        self.sheet, self.cells = sheet, sheet.cells(index)
        self.header, self.name = sheet.names[index], sheet.names[index] or f"unnamed {index + 1}"
        self.texts = [text_of(cell) for cell in self.cells]
        self.given = [row for row, text in enumerate(self.texts) if text]

    @functools.cached_property
    def amounts(self) -> dict[int, Amount]:
        found = {row: amount_of(self.cells[row], self.texts[row]) for row in self.given}
        return {row: amount for row, amount in found.items() if amount}

    @functools.cached_property
    def orders(self) -> dict[int, set[str]]:
        found = {row: date_orders(self.cells[row], self.texts[row]) for row in self.given}
        return {row: orders for row, orders in found.items() if orders}

    @functools.cached_property
    def marks(self) -> set[str]:
        """The decimal marks that some cell insists on."""
        return {mark for a in self.amounts.values() if len(a.by_mark) == 1 for mark in a.by_mark}

    @property
    def unit(self) -> str:
        units = collections.Counter(amount.unit for amount in self.amounts.values())
        return units.most_common(1)[0][0] if units else ""

    def kind(self, order: str = "") -> Kind:
        count, distinct = len(self.given), len({self.texts[row] for row in self.given})
        whole = all(self.texts[row].isdigit() for row in self.given)
        measured = any(v % 1 for amount in self.amounts.values() for v in amount.by_mark.values())
        key = self.header.removesuffix("#").strip()
        if (_KEY.fullmatch(key) or _CAMEL_KEY.fullmatch(key)) and not measured:
            return Kind("identifiers" if distinct > 0.7 * count else "categories")
        if _COUNTER.fullmatch(self.header) and whole and distinct == count > 0:
            return Kind("identifiers")
        if 2 * len(self.orders) > count:
            return Kind("dates", order=self._order(order))
        units = [amount.unit for amount in self.amounts.values()]
        # Such as 1st, 2nd and 3rd.
        labels = (
            len(set(units)) > 1
            and 2 * units.count("") < count
            and distinct <= min(FEW_LABELS, count / 2)
        )
        # A few words, such as "not detected", may fill most of the rows.
        numbers = len({self.texts[row] for row in self.amounts})
        if (2 * len(self.amounts) >= count or numbers > max(5, 0.7 * distinct)) and not labels:
            return Kind("numbers", self.unit)
        return Kind("categories")

    def read(self, kind: Kind, marks: Collection[str]) -> pd.Series:
        """`marks` are the decimal marks that the file is known to use."""
        if kind.name == "numbers":
            return pd.Series(self._numbers(kind.unit, marks), name=self.name)
        if kind.name == "dates":
            return self._dates(self._order(kind.order))
        labels = [text.casefold().removesuffix(".") for text in self.texts]
        if len(set(labels)) < len(set(self.texts)):
            message = (
                f"column {self.name!r} has levels that differ only in case or a full stop; merged"
            )
            warnings.warn(message, stacklevel=2)
        return pd.Series(labels, dtype="category", name=self.name)

    def _numbers(self, unit: str, marks: Collection[str]) -> np.ndarray:
        values, marks = np.full(len(self.cells), np.nan), self.marks or marks
        for row in self.given:
            if not (amount := self.amounts.get(row)):
                self._refuse(row, "is not a number", self.otherwise)
            # A bare 5 among percentages could be 5% or 500%, and 900 beside 20k is unclear too.
            differs = amount.unit != unit and (amount.unit or _MULTIPLE.fullmatch(unit))
            if differs and any(amount.by_mark.values()):
                usual = f"in {unit}" if unit else "plain numbers"
                self._refuse(row, f"is in another unit than the others, which are {usual}")
            readings = {v for m, v in amount.by_mark.items() if m in marks} or {
                *amount.by_mark.values()
            }
            if len(readings) > 1:
                either = " or ".join(f"{value:g}" for value in sorted(readings))
                self._refuse(row, f"could be {either}", "or else give --decimal . or --decimal ,")
            values[row] = readings.pop()
            if np.isinf(values[row]):
                self._refuse(row, "is infinite")
        return values

    def _order(self, usual: str) -> str:
        orders = {"day", "month", "year"}
        for row, own in self.orders.items():
            if not (orders := orders & own):
                self._refuse(row, "has its day and month in another order than the dates above")
        if "year" in orders or len(orders) == 1:
            return max(orders)
        if usual not in orders:
            first = next(row for row, own in self.orders.items() if "year" not in own)
            self._refuse(
                first,
                "could have its day or its month first",
                "or else give --dates day or --dates month",
            )
        return usual

    def _dates(self, order: str) -> pd.Series:
        texts = pd.Series(self.texts, name=self.name)
        dates = pd.to_datetime(texts, format="mixed", errors="coerce", utc=True)
        if order == "day":
            turned = [row for row, own in self.orders.items() if "year" not in own]
            dates[turned] = pd.to_datetime(
                texts[turned], format="mixed", errors="coerce", utc=True, dayfirst=True
            )
        for row in self.given:
            if row not in self.orders or pd.isna(dates[row]):
                self._refuse(row, "is not a date", self.otherwise)
        return dates

    def _refuse(self, row: int, problem: str, otherwise: str = "") -> NoReturn:
        remedy = f"Correct it, {otherwise}" if otherwise else "Correct it"
        where = f"{self.sheet.path}, line {self.sheet.lines[row]}, column {self.name!r}"
        raise UsageError(f"{where}: {self.texts[row][:40]!r} {problem}. {remedy}")


def decimal_marks(sheet: Sheet, numbers: Collection[Column], given: str | None) -> set[str]:
    """Those that the number columns insist on. With none, only commas and tabs imply a point."""
    if given:
        return {given}
    found = {mark for column in numbers for mark in column.marks}
    commas = any("," in column.texts[row] for column in numbers for row in column.given)
    return found or (set() if commas or sheet.delimiter == ";" else {"."})
