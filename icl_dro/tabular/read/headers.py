"""Which of a sheet's first rows is its header, and whether a row of units follows it."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from icl_dro.core.errors import UsageError
from icl_dro.tabular.read import dates
from icl_dro.tabular.read.limits import MOST_CELLS_IN_A_LINE
from icl_dro.tabular.read.numbers import amount_of, bound_of, is_money, text_of

Row = tuple[int, list[Any]]
"""A line number, and cells that are text or, in a workbook, numbers too."""

HEADER_WITHIN = 50
_UNIT = re.compile(
    r"[(\[].*[)\]]|.*[%°/$€£#].*|in .+|[kmcdnμ]?([mglswvjn]|wh|pa|hz|mol)[23]?|sq\.? ?(m|ft)|sqm"
    r"|(h|hr|hour|min|minute|sec|second|d|day|week|month|yr|year|lb|unit|pc|euro|dollar)s?"
    r"|ft2?|in|oz|t|c|k|ppm|bar|kcal|mph|count|no\.?|percent|[-dmy.]+"
)


class Top(NamedTuple):
    """The first rows that are not blank, and what their cells hold."""

    rows: list[Row]
    filled: np.ndarray
    amounts: np.ndarray
    """Each cell's number, or NaN if it holds none."""
    words: np.ndarray
    """The cells with text in a column where the last rows mostly have numbers or dates."""
    typed: np.ndarray
    """The cells with a number or a date in such a column."""

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "Top":
        rows = [(line, cells[:MOST_CELLS_IN_A_LINE]) for line, cells in rows if is_filled(cells)]
        shape = (len(rows), max((len(cells) for _, cells in rows), default=0))
        amounts, (filled, given, typed) = np.full(shape, np.nan), np.zeros((3, *shape), bool)
        for row, (_, cells) in enumerate(rows):
            for column, cell in enumerate(cells):
                at, text = (row, column), text_of(cell)
                amount = amount_of(cell, text) or bound_of(text)
                amounts[at] = max(amount.by_mark.values()) if amount else np.nan
                filled[at], given[at] = bool(key(cell)), bool(text)
                typed[at] = bool(amount or dates.written(text))
        last = slice(len(rows) // 2, None)
        numeric = (2 * typed[last].sum(0) > given[last].sum(0))[None]
        return cls(rows, filled, amounts, given & ~typed & numeric, typed & numeric)

    def header(self, wanted: Sequence[str]) -> tuple[tuple[int, int], int]:
        """A score, by which delimiters and sheets compete, and the header's place among `rows`."""
        if not self.rows:
            return (0, 0), 0
        return self._naming(wanted) if wanted else self._heading_numbers()

    def _naming(self, wanted: Sequence[str]) -> tuple[tuple[int, int], int]:
        """The first row with the most wanted names, passing over titles.

        A header has more cells and more words than a title. A row of data may have more cells than
        its header, and the target's name among them, but it has fewer words.
        """
        keys, best, start = {key(name) for name in wanted}, (0, 0), 0
        words = (self.filled & np.isnan(self.amounts)).sum(1)
        for row, (_, cells) in enumerate(self.rows):
            score = (len(keys.intersection(map(key, cells))), int(self.filled[row].sum()))
            if score > best and (score[0] > best[0] or words[row] > words[start] or best[1] < 2):
                best, start = score, row
        return best, start

    def _heading_numbers(self) -> tuple[tuple[int, int], int]:
        """The row with the most words over numbers, or else the first as full as most."""
        counts, words, most = self.filled.sum(1), self.words.sum(1), self.typed.sum(1).max()
        start = int((counts >= np.median(counts) - 1 + (np.median(counts) <= 2)).argmax())
        # A header lies above the data, of which a title may mimic a row or two.
        above = np.cumsum(self.typed.sum(1) > words) <= 2
        heading = above & (words > 0) & (2 * words >= most) & (2 * counts > np.median(counts))
        if heading.any():
            start = max(np.flatnonzero(heading).tolist(), key=lambda row: (words[row], counts[row]))
        # A wrong delimiter, such as the comma of 1,5;2,5, leaves a header with fewer names.
        numbers = np.isfinite(self.amounts[start + 1 :, self.filled[start]]).sum()
        return (int(numbers), int(counts[start])), start

    def units(self, start: int, dashes: bool = True) -> set[int]:
        """The line under the header, if it gives the numbers' units, or only `dashes` for none."""
        if start + 2 >= len(self.rows) or self.typed[start + 1].any():
            return set()
        line, cells = self.rows[start + 1]
        texts = [text_of(cells[column]) for column in np.flatnonzero(self.words[start + 1])]
        units = [text for text in texts if _UNIT.fullmatch(text.casefold()) or is_money(text)]
        bare = dashes and not "".join(map(key, cells)).strip("-")
        return {line} if bare or (units and 2 * len(units) >= len(texts)) else set()

    def refuse_doubt(self, path: object, start: int) -> None:
        """Where no name is known, the header must stand out from the rows under it."""
        (line, _), own, below = self.rows[start], self.amounts[start], self.amounts[start + 1 :]
        numbers = np.isfinite(own)
        usual = (below <= own[None]).any(0) & (below >= own[None]).any(0)
        unnamed = self.typed[start].any() and not self.words[start].any()
        like_data = unnamed and 2 * usual.sum() >= numbers.sum()
        if like_data or numbers.sum() == self.filled[start].sum():
            raise UsageError(f"{path}, line {line}: these are numbers, where the header belongs")
        if len(below) < 2 or self.typed[start + 1].any() or self.units(start):
            return
        (other, cells), *rest = self.rows[start + 1 :]
        later = {text_of(cell) for _, own in rest for cell in own} - {""}
        wordy = 2 * self.words[start + 1].sum() > self.words[start].sum()
        if wordy and later.isdisjoint(map(text_of, cells)):
            raise UsageError(f"{path}: line {line} or line {other} could be the header; remove one")


def is_filled(cells: Sequence[Any]) -> bool:
    return any(str(cell).strip() for cell in cells)


def key(name: Any) -> str:
    """A name, whatever its letter case and spaces."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())
