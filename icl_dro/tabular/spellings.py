"""Numbers and dates as people and spreadsheets write them."""

import datetime
import re
import unicodedata
from typing import Any, NamedTuple

from icl_dro.tabular.values import MISSING

_CURRENCY = r"[A-Z]{0,2}[$€£¥₹₩₽₺]|(?:USD|EUR|GBP|CHF|JPY|CAD|AUD|INR) ?"
_AMOUNT = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+])? ?(?P<currency>{_CURRENCY})? ?(?P<late>[-+])?"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<power>[eE][-+]?\d+)?(?P<last>-)?"
    r" ?(?P<unit>[^\d\s.,:()+/-][^\d\s()]{0,6}[23]?)?(?(open)\))"
)
_BY_MARK = {
    mark: re.compile(rf"(\d*|[1-9]\d{{0,2}}(([{other}' ]\d{{3}})+|(,\d\d)+,\d{{3}}))(\{mark}\d*)?")
    for mark, other in (".,", ",.")
}
_INFINITY = re.compile(r"[-+]?(inf|infinity|∞)", re.IGNORECASE)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"([T ]\d\d?:\d\d.*)?"
_PLAIN_DATE = re.compile(
    rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d{{4}}-\d\d|(\d\d?[ -])?{_MONTH}[ -](\d\d?,? )?\d{{4}}"
    rf"|\d\d?[ -]{_MONTH}[ -]\d\d){_CLOCK}",
    re.IGNORECASE,
)
_DAY_OR_MONTH = re.compile(rf"(\d\d?)([-/.])(\d\d?)\2(\d{{4}}|\d\d){_CLOCK}")
_SPREADSHEET_ERRORS = frozenset(["#div/0!", "#value!", "#ref!", "#num!", "#null!", "#name?"])
_UNSEEN = str.maketrans("", "", "\0\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}")
_SIGNS = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\N{RIGHT SINGLE QUOTATION MARK}", "--'")


class Amount(NamedTuple):
    by_mark: dict[str, float]
    """Its value under each decimal mark that can read it."""
    unit: str


def text_of(cell: Any) -> str:
    """Without stray spaces or a spreadsheet's marks for text, and empty if the cell is missing."""
    text = " ".join(unicodedata.normalize("NFKC", str(cell)).translate(_UNSEEN).split())
    text = text[2:-1] if text.startswith('="') and text.endswith('"') else text.removeprefix("'")
    return "" if text.casefold() in MISSING or text.casefold() in _SPREADSHEET_ERRORS else text


def amount_of(cell: Any, text: str) -> Amount | None:
    """A percentage is a share, as in a spreadsheet."""
    if isinstance(cell, int | float) and not isinstance(cell, bool):
        return Amount(dict.fromkeys(_BY_MARK, float(cell)), "")
    text = text.translate(_SIGNS)
    if _INFINITY.fullmatch(text):
        return Amount(dict.fromkeys(_BY_MARK, float("inf")), "")
    if not (match := _AMOUNT.fullmatch(text)):
        return None
    negative = match["open"] or "-" in (match["sign"], match["late"], match["last"])
    factor, by_mark = (-1 if negative else 1) / (100 if match["unit"] == "%" else 1), {}
    for mark, pattern in _BY_MARK.items():
        if pattern.fullmatch(match["digits"]):
            plain = re.sub(rf"[^\d{mark}]", "", match["digits"]).replace(mark, ".")
            by_mark[mark] = factor * float(plain + (match["power"] or ""))
    unit = (match["currency"] or "").strip() + (match["unit"] or "")
    return Amount(by_mark, unit) if by_mark else None


def date_orders(cell: Any, text: str) -> set[str] | None:
    """Which of `day` and `month` may come first, with `year` if the order is plain; or None."""
    if isinstance(cell, datetime.date) or _PLAIN_DATE.fullmatch(text):
        return {"day", "month", "year"}
    if not (match := _DAY_OR_MONTH.fullmatch(text)):
        return None
    allowed = {"day": int(match[3]) <= 12, "month": int(match[1]) <= 12 and match[2] != "."}
    return {order for order, possible in allowed.items() if possible} or None
