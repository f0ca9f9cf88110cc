"""Numbers and durations as people and spreadsheets write them."""

import decimal
import re
import statistics
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

_ERRORS = "#div/0! #value! #ref! #num! #null! #name? #n/a #na"
BLANK = frozenset(["", "n/a", "n.a.", "n.a", "<na>", "-nan", "\\n", *_ERRORS.split()])
# Among categories these may be real levels: NA is North America, and None is not Unknown.
_MISSING_WORDS = "na nan nat null none nil missing unknown ? . - -- \N{EN DASH} \N{EM DASH}"
MISSING = BLANK | frozenset(_MISSING_WORDS.split())

HOURS = "hours"
# 1:07 may be hours and minutes, or minutes and seconds. Either way it is 1 + 7 / 60.
HOURS_OR_MINUTES = "hours or minutes"
DURATIONS = (HOURS, HOURS_OR_MINUTES)

_CURRENCY = r"[A-Z]{0,2}[$€£¥₹₩₽₺]|(?:USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|Fr\.|Rs\.?|kr\.?) ?"
_AMOUNT = re.compile(
    rf"(?P<sign>[-+])? ?(?P<open>\()? ?(?P<currency>{_CURRENCY})? ?(?P<inner>\()?(?P<late>[-+])?"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?)(?:(?P<whole>[.,/]--?)|(?P<point>\.)?"
    r"(?P<power>[eE][-+]?\d+)?(?P<last>-)?)"
    r" ?(?P<unit>(?![oO]+([.,]|$))[^\d\s.,:()+/-][^\d\s()]{0,6}[23]?)?(?(open)\))(?(inner)\))"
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
_BOUND = re.compile(r"[<>≤≥]=? ?(.+)|(.+?) ?\+")
_UNSEEN = str.maketrans("", "", "\0\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}")
_SIGNS = str.maketrans(
    "\N{MINUS SIGN}\N{EN DASH}\N{EM DASH}\N{RIGHT SINGLE QUOTATION MARK}", "---'"
)


class Amount(NamedTuple):
    by_mark: dict[str, float]
    """The value under each decimal mark that can read the text."""
    unit: str


def text_of(cell: Any, missing: frozenset[str] = MISSING) -> str:
    """A cell's text without stray spaces or a spreadsheet's marks, and empty if it is missing."""
    text = " ".join(unicodedata.normalize("NFKC", str(cell)).translate(_UNSEEN).split())
    text = text[2:-1] if text.startswith('="') and text.endswith('"') else text.removeprefix("'")
    return "" if text.casefold() in missing else text


def amount_of(cell: Any, text: str) -> Amount | None:
    """The number that a cell holds, if any. A percentage is a share, as in a spreadsheet."""
    if isinstance(cell, Real | decimal.Decimal) and not isinstance(cell, bool):
        return _plain(float(cell))
    text = text.translate(_SIGNS)
    if match := _DURATION.fullmatch(text):
        return _duration(match)
    if match := _AMOUNT.fullmatch(text):
        return _amount(match)
    if match := _NO_MONEY.fullmatch(text):
        return _plain(0.0, (match[1] or match[2]).strip())
    return _plain(float("inf")) if _INFINITY.fullmatch(text) else None


def bound_of(text: str) -> Amount | None:
    """The limit that a censored value names, as <0.5 and 65+ do."""
    match = _BOUND.fullmatch(text)
    return match and amount_of(text, match[1] or match[2])


def is_money(unit: str) -> bool:
    return bool(re.fullmatch(_CURRENCY, unit))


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


def seem_grouped(amounts: Collection[Amount], mark: str, least: float = 0) -> bool:
    """Whether `mark` would make 1.234 a fraction, though it stands beside numbers like 850.

    The whole numbers must have a median of `least` or more.
    """
    readings = [(abs(a.by_mark.get(mark, 0)), set(a.by_mark.values())) for a in amounts]
    fractions = [size for size, own in readings if len(own) > 1 and size < 1000]
    # 99 and 999 are codes for a missing value.
    whole = [v for _, own in readings if len(own) == 1 for v in own if v > 0 and v not in (99, 999)]
    return bool(fractions and whole) and statistics.median(whole) > max(least, 10 * min(fractions))


def show_minutes(amounts: Mapping[int, Amount], texts: Mapping[int, str]) -> bool:
    """Beside 1:02:03, a time such as 58:12 or 9:41.5 shows that the short ones are minutes."""
    return any(
        amount.by_mark["."] >= 24 or re.search(r"[.,]\d", texts[row])
        for row, amount in amounts.items()
        if amount.unit == HOURS_OR_MINUTES
    )


def rewritten(value: float, like: Sequence[str], mark: str) -> str:
    """The first text of `like` with the size of `value` in place of its own."""
    if match := _DURATION.fullmatch(like[0]):
        minutes, seconds = divmod(round(3600 * abs(value)), 60)
        digits = f"{minutes // 60:0{len(match['first'])}}:{minutes % 60:02}:{seconds:02}"
        digits = digits if match["third"] else digits[:-3]
        return re.sub(r"\d+:[\d:]+", digits, like[0], count=1)
    if not (match := _AMOUNT.fullmatch(like[0].translate(_SIGNS))):
        return like[0]
    size = abs(value) * (100 if match["unit"] == "%" else 1) / float(f"1{match['power'] or ''}")
    decimals = len(match["digits"].partition(mark)[2])
    needed = -int(decimal.Decimal(f"{size:.12g}").as_tuple().exponent)
    groups = (re.search(rf"\d([^\d{mark}eE])\d{{3}}", text) for text in like)
    group = next((grouped[1] for grouped in groups if grouped), "")
    digits = f"{size:,.{max(decimals, min(needed, 6))}f}".translate(
        {ord(","): group, ord("."): mark}
    )
    return like[0][: match.start("digits")] + digits + like[0][match.end("digits") :]
