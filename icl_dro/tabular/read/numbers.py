"""Numbers and durations as people and spreadsheets write them."""

import re
import unicodedata
from typing import Any, NamedTuple

from icl_dro.tabular.read.values import MISSING

HOURS = "hours"
# 1:07 may be hours and minutes, or minutes and seconds. Either way it is 1 + 7 / 60.
HOURS_OR_MINUTES = "hours or minutes"
DURATIONS = (HOURS, HOURS_OR_MINUTES)

_CURRENCY = r"[A-Z]{0,2}[$€£¥₹₩₽₺]|(?:USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|Fr\.|Rs\.?|kr\.?) ?"
_AMOUNT = re.compile(
    rf"(?P<sign>[-+])? ?(?P<open>\()? ?(?P<currency>{_CURRENCY})? ?(?P<inner>\()?(?P<late>[-+])?"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?)(?:(?P<whole>[.,/]--?)|(?P<point>\.)?"
    r"(?P<power>[eE][-+]?\d+)?(?P<last>-)?)"
    r" ?(?P<unit>[^\d\s.,:()+/-][^\d\s()]{0,6}[23]?)?(?(open)\))(?(inner)\))"
)
# A spreadsheet's accounting format shows 0 so.
_NO_MONEY = re.compile(rf"({_CURRENCY}) ?-|- ?({_CURRENCY})")
_DURATION = re.compile(
    r"(?P<sign>-)?((?P<days>\d+) days?,? )?(?P<first>\d+):(?P<second>[0-5]\d)(:(?P<third>[0-5]\d))?"
    r"(?P<fraction>[.,]\d+)?( ?(?P<half>[ap])\.?m\.?| ?h)?",
    re.IGNORECASE,
)
_BY_MARK = {
    mark: re.compile(rf"(\d*|[1-9]\d{{0,2}}(([{other}' ]\d{{3}})+|(,\d\d)+,\d{{3}}))(\{mark}\d*)?")
    for mark, other in (".,", ",.")
}
_INFINITY = re.compile(r"[-+]?(inf|infinity|∞)", re.IGNORECASE)
_SPREADSHEET_ERRORS = frozenset(["#div/0!", "#value!", "#ref!", "#num!", "#null!", "#name?"])
_UNSEEN = str.maketrans("", "", "\0\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}")
_SIGNS = str.maketrans(
    "\N{MINUS SIGN}\N{EN DASH}\N{EM DASH}\N{RIGHT SINGLE QUOTATION MARK}", "---'"
)


class Amount(NamedTuple):
    by_mark: dict[str, float]
    """Its value under each decimal mark that can read it."""
    unit: str


def text_of(cell: Any, missing: frozenset[str] = MISSING) -> str:
    """Without stray spaces or a spreadsheet's marks for text, and empty if the cell is missing."""
    text = " ".join(unicodedata.normalize("NFKC", str(cell)).translate(_UNSEEN).split())
    text = text[2:-1] if text.startswith('="') and text.endswith('"') else text.removeprefix("'")
    return "" if text.casefold() in missing or text.casefold() in _SPREADSHEET_ERRORS else text


def amount_of(cell: Any, text: str) -> Amount | None:
    """A percentage is a share, as in a spreadsheet."""
    if isinstance(cell, int | float) and not isinstance(cell, bool):
        return _plain(float(cell))
    text = text.translate(_SIGNS)
    if match := _DURATION.fullmatch(text):
        return _duration(match)
    if match := _AMOUNT.fullmatch(text):
        return _amount(match)
    if match := _NO_MONEY.fullmatch(text):
        return _plain(0.0, (match[1] or match[2]).strip())
    return _plain(float("inf")) if _INFINITY.fullmatch(text) else None


def _amount(match: re.Match[str]) -> Amount | None:
    signs = (match["sign"], match["late"], match["last"])
    negative = match["open"] or match["inner"] or "-" in signs
    factor, by_mark = (-1 if negative else 1) / (100 if match["unit"] == "%" else 1), {}
    unit = (match["currency"] or "").strip() + (match["unit"] or "")
    digits = match["digits"] + (match["point"] or "")
    for mark, pattern in _BY_MARK.items():
        if pattern.fullmatch(digits):
            plain = re.sub(rf"[^\d{mark}]", "", digits).replace(mark, ".")
            by_mark[mark] = factor * float(plain + (match["power"] or ""))
            # In 1.250,- the dash stands for no cents, so the other marks group thousands.
            if match["whole"] and mark not in digits:
                return _plain(by_mark[mark], unit)
    return Amount(by_mark, unit) if by_mark and not match["whole"] else None


def _duration(match: re.Match[str]) -> Amount:
    first, second, third, days = (
        float(match[p] or 0) for p in ("first", "second", "third", "days")
    )
    fraction = float((match["fraction"] or "0").replace(",", "."))
    if match["half"]:
        first = first % 12 + 12 * (match["half"].lower() == "p")
    value = 24 * days + first + (second + (third + fraction) / (60 if match["third"] else 1)) / 60
    unit = HOURS if match["third"] or match["half"] or match["days"] else HOURS_OR_MINUTES
    return _plain(-value if match["sign"] else value, unit)


def _plain(value: float, unit: str = "") -> Amount:
    return Amount(dict.fromkeys(_BY_MARK, value), unit)


def spelled(value: float, unit: str) -> str:
    """Text that `amount_of` reads as this value in this unit."""
    if unit in DURATIONS:
        minutes, seconds = divmod(round(3600 * abs(value)), 60)
        if unit == HOURS:
            return f"{'-' * (value < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
        minutes += seconds >= 30
        return f"{'-' * (value < 0)}{minutes // 60}:{minutes % 60:02}"
    if re.fullmatch(_CURRENCY, unit):
        return f"{unit}{value:.12g}"
    return f"{100 * value:.12g}%" if unit == "%" else f"{value:.12g} {unit}".strip()
