"""Dates as people and spreadsheets write them."""

import collections
import datetime
import functools
import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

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
    clock: pd.Timestamp
    """The time and its zone, on the first day of 1970."""
    orders: frozenset[str]
    """Which of `day` and `month` may come first. It is empty if the form leaves no doubt."""

    def moment(self, order: str, middle: float) -> np.datetime64:
        """The moment, in UTC if it has a zone. A two-digit year is the one nearest to `middle`.

        An impossible date is NaT.
        """
        year = int(self.year)
        year += 100 * round((middle - year) / 100) if len(self.year) == 2 else 0
        turned = self.orders and order == "month"
        month, day = (self.day, self.month) if turned else (self.month, self.day)
        try:
            return np.datetime64(datetime.date(year, month, day), "us") + self.clock.value // 1000
        except ValueError:
            return np.datetime64("NaT", "us")


def written(text: str, bare: bool = False) -> Written | None:
    """A text's date, if any. With `bare`, 20240131 and a spreadsheet's 45322 count too."""
    if bare and re.fullmatch(r"\d{5}(\.\d+)?", text):
        text = str(datetime.datetime(1899, 12, 30) + datetime.timedelta(float(text)))
    if not (match := _match(text, bare)):
        return None
    parts, orders = match.groupdict(), frozenset[str]()
    month = _NUMBER_OF.get((parts["m"] or "").lower()) or int(parts["m"] or 1)
    day, clock = int(parts.get("d") or 1), _clock(parts.get("clock") or "")
    if mark := parts.get("mark"):
        allowed = {"day": month <= 12, "month": day <= 12 and mark != "."}
        if not (orders := frozenset(order for order in allowed if allowed[order])):
            return None
    return None if pd.isna(clock) else Written(parts["y"], month, day, clock, orders)


def _match(text: str, bare: bool = False) -> re.Match[str] | None:
    return next(filter(None, (form.fullmatch(text) for form in _FORMS + [_BARE] * bare)), None)


@functools.lru_cache(4096)
def _clock(text: str) -> Any:
    """pandas 2 parses text in nanoseconds, which reach few years, so it gets the clock only."""
    try:
        return pd.Timestamp(f"1970-01-01 {text}")
    except ValueError:
        return pd.NaT


def order_of(dates: Collection[Written]) -> str:
    """Which of `day` and `month` is first, if nine in ten of the dates that show it agree."""
    votes = collections.Counter(o for date in dates if len(date.orders) == 1 for o in date.orders)
    return next((order for order, count in votes.items() if count >= 0.9 * votes.total()), "")


def rewritten(moment: pd.Timestamp, like: Sequence[str], order: str) -> str:
    """`moment` in the form of the first text of `like`. The others show if zeros lead."""
    if not (match := _match(text := like[0])):
        return text
    parts = match.groupdict()
    width = 1 if any(re.search(r"(^|[-/. ])\d[-/., ]", other) for other in like) else 2
    day, month = (f"{number:0{width}}" for number in (moment.day, moment.month))
    if parts["m"].isalpha():
        month = moment.month_name()[: 3 if len(parts["m"]) == 3 else None]
    elif parts.get("mark") and order == "month":
        day, month = month, day
    clock = re.sub(
        r"^[\d:]+",
        lambda old: f"{moment:%H:%M:%S}"[: 3 * old[0].count(":") + 2],
        parts["clock"] or "",
    )
    new = {"y": f"{moment.year:04}"[-len(parts["y"]) :], "m": month, "d": day, "clock": clock}
    for name in sorted(filter(parts.get, new), key=match.start, reverse=True):
        text = text[: match.start(name)] + new[name] + text[match.end(name) :]
    return text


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
