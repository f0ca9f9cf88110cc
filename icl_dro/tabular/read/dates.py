"""Dates as people and spreadsheets write them."""

import datetime
import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

_MONTHS = "january february march april may june july august september october november december"
_NUMBER_OF = {
    name[:size]: number for number, name in enumerate(_MONTHS.split(), 1) for size in (3, 4, 9)
}
_NAME = rf"(?P<m>{'|'.join(_NUMBER_OF)})\.?"
_DAY, _YEAR = r"(?P<d>\d\d?)(st|nd|rd|th)?", r"(?P<y>\d{4}|\d\d)"
_CLOCK = r"(,?[T ](?P<clock>\d\d?:\d\d.*))?"
_FORMS = [
    re.compile(form + _CLOCK, re.IGNORECASE)
    for form in (
        r"(?P<y>\d{4})[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)",
        rf"(?P<d>\d\d?)(?P<mark>[-/.])(?P<m>\d\d?)(?P=mark){_YEAR}",
        rf"{_DAY}\.?[ /-]?{_NAME},?[ /-]?{_YEAR}",
        rf"{_NAME}[ -]{_DAY},? {_YEAR}",
        rf"{_NAME}([/-]| '| (?=\d{{4}})){_YEAR}",
        r"(?P<y>\d{4})-(?P<m>0[1-9]|1[0-2])",
        r"(?P<m>0[1-9]|1[0-2])/(?P<y>\d{4})",
    )
]
# This is a number, unless the user says otherwise.
_BARE = re.compile(r"(?P<y>\d{4})((?P<m>\d\d)(?P<d>\d\d)?)?(\.0)?")
# Leases end in the years to come, and people were born in the years gone by.
YEARS_AHEAD = 15


class Written(NamedTuple):
    """A date's parts, with the day taken to come first."""

    year: str
    month: int
    day: int
    clock: str
    orders: frozenset[str]
    """Which of `day` and `month` may come first. It is empty if the form leaves no doubt."""

    def moment(self, order: str, middle: float) -> np.datetime64:
        """A year of two digits is the one nearest to `middle`. An impossible date is NaT."""
        year = int(self.year)
        year += 100 * round((middle - year) / 100) if len(self.year) == 2 else 0
        turned = self.orders and order == "month"
        month, day = (self.day, self.month) if turned else (self.month, self.day)
        try:
            date = np.datetime64(datetime.date(year, month, day), "us")
            # pandas 2 parses text in nanoseconds, which reach few years, so it gets the clock only.
            return date + np.timedelta64(
                pd.Timestamp(f"1970-01-01 {self.clock}").value // 1000, "us"
            )
        except ValueError:
            return np.datetime64("NaT", "us")


def written(text: str, bare: bool = False) -> Written | None:
    """With `bare`, digits such as 20240131, or a spreadsheet's 45322, are a date too."""
    if bare and re.fullmatch(r"\d{5}(\.\d+)?", text):
        text = str(datetime.datetime(1899, 12, 30) + datetime.timedelta(float(text)))
    forms = [*_FORMS, _BARE] if bare else _FORMS
    if not (match := next(filter(None, (form.fullmatch(text) for form in forms)), None)):
        return None
    parts, orders = match.groupdict(), frozenset[str]()
    month = _NUMBER_OF.get((parts["m"] or "").lower()) or int(parts["m"] or 1)
    day = int(parts.get("d") or 1)
    if mark := parts.get("mark"):
        allowed = {"day": month <= 12, "month": day <= 12 and mark != "."}
        if not (orders := frozenset(order for order in allowed if allowed[order])):
            return None
    return Written(parts["y"], month, day, parts.get("clock") or "", orders)


def middle_year(years: Collection[str], today: int) -> float:
    """The middle of a column's years.

    Years of two digits lie in the past, unless that would tear apart a run that passes `today`.
    """
    if all(len(year) == 4 for year in years):
        return (int(min(years)) + int(max(years))) / 2
    past = np.unique([today - (today - int(year)) % 100 for year in years])
    gaps = np.diff(past, append=past[0] + 100)
    cut = gaps.argmax() if gaps.max() > max(50, 2 * gaps[-1]) else len(gaps) - 1
    middle = float(past[cut] + gaps[cut] / 2 + 50)
    return today + YEARS_AHEAD - (today + YEARS_AHEAD - middle) % 100
