"""A column of a file or a frame, with what its cells could mean. `kinds` decides among that."""

import collections
import functools
import re
from pathlib import Path
from typing import Any, NoReturn

import pandas as pd

from icl_dro.core.errors import UsageError
from icl_dro.tabular.read import dates
from icl_dro.tabular.read.numbers import BLANK, HOURS, MISSING, Amount, amount_of, is_money, text_of

KEY_NAME = re.compile(r"(?i:(.*[\W_])?(id|uuid|key|zip|zipcode|postcode)|id[\W_].*)|.*[a-z]I[Dd]")
COUNTER_NAME = re.compile(
    r"|#|unnamed.*|row.?names?|index|idx|obs|observation|(.*[\W_])?(no|nr)\.?|num|number"
    r"|(row|case|record|serial|order|invoice|account|customer|phone)(.?(num|number))?",
    re.IGNORECASE,
)
_CODE_NAME = re.compile(
    r"(code|(\b|_)(sku|ref|reference|isbn|ean|upc|pin|phone|serial|number|num))(\b|_)|#", re.I
)


class Uncalculated(str):
    """An empty cell that stands for a workbook's formula with no saved result."""


class Column:
    def __init__(self, name: Any, cells: pd.Series, path: Path | None = None) -> None:
        """For a file, give its `path`, and index the cells by their lines."""
        held = pd.api.types.infer_dtype(cells) if cells.dtype == object else ""
        if isinstance(cells.dtype, pd.PeriodDtype):
            cells = pd.Series(pd.PeriodIndex(cells).asfreq("us", "start").asi8.view("M8[us]"))
        elif held in ("time", "timedelta"):
            cells = pd.Series(pd.to_timedelta([str(v) if pd.notna(v) else None for v in cells]))
        self.name, self.cells, self.path, self.title = name, cells, path, f"column {name!r}"
        self.has_dtype = cells.dtype.kind in "biufmM"
        self.is_categorical = isinstance(cells.dtype, pd.CategoricalDtype)

    @functools.cached_property
    def labels(self) -> list[str]:
        """The cells as tidy text, in which words such as None are kept."""
        tidy = functools.cache(lambda text: text_of(text, BLANK))
        return [tidy(str(cell)) for cell in self.cells.astype(object).where(self.cells.notna(), "")]

    @functools.cached_property
    def texts(self) -> dict[int, str]:
        """The cells that are not missing, by their position."""
        return {row: text for row, text in enumerate(self.labels) if text.casefold() not in MISSING}

    @functools.cached_property
    def amounts(self) -> dict[int, Amount]:
        cells, parsed = self.cells.tolist(), functools.cache(lambda text: amount_of(text, text))
        by_row = {
            row: parsed(text) if isinstance(cells[row], str) else amount_of(cells[row], text)
            for row, text in self.texts.items()
        }
        return {row: amount for row, amount in by_row.items() if amount}

    def dates(self, bare: bool = False) -> dict[int, dates.Written]:
        by_text = {text: dates.written(text, bare) for text in set(self.texts.values())}
        return {row: date for row, text in self.texts.items() if (date := by_text[text])}

    @functools.cached_property
    def marks(self) -> frozenset[str]:
        """The decimal marks that some cell insists on. A frame's fractions were read by a point."""
        if self.has_dtype:
            return frozenset("." * self.has_fractions)
        readings = (amount.by_mark for amount in self.amounts.values())
        return frozenset(mark for own in readings if len(own) == 1 for mark in own)

    @property
    def has_fractions(self) -> bool:
        if self.has_dtype:
            return self.cells.dtype.kind == "f" and bool((self.cells % 1 > 0).any())
        return any(all(value % 1 for value in a.by_mark.values()) for a in self.amounts.values())

    @property
    def unit(self) -> str:
        """The commonest. A currency that is written on a few cells holds for the bare ones too."""
        units = collections.Counter(amount.unit for amount in self.amounts.values())
        ranked = [unit for unit, _ in units.most_common()] or [""]
        return HOURS if HOURS in units else ranked[0] or next(filter(is_money, ranked), "")

    @property
    def holds_codes(self) -> bool:
        """Whether a value names a thing, going by the name, by leading zeros or by one length."""
        name, texts = str(self.name), set(self.texts.values())
        named = KEY_NAME.fullmatch(name) or COUNTER_NAME.fullmatch(name) or _CODE_NAME.search(name)
        alike = len({*map(len, texts)}) == 1 and all(re.fullmatch(r"\+?\d{5,}", t) for t in texts)
        padded = any(re.fullmatch(r"0\d\d+", text) for text in texts)
        return bool(named and not self.has_fractions) or alike or padded

    def refuse(self, row: int, problem: str, options: str = "") -> NoReturn:
        """`options` are those of the command that would also settle the problem."""
        if self.path:
            where = f"{self.path}, line {self.cells.index[row]}, {self.title}"
        else:
            where, options = f"{self.title}, position {row}", "give the column a dtype"
        remedy = f"Correct it, or else {options}" if options else "Correct it"
        raise UsageError(f"{where}: {self.labels[row][:40]!r} {problem}. {remedy}")


def columns_of(frame: pd.DataFrame) -> list[Column]:
    return [Column(name, cells) for name, cells in frame.items()]
