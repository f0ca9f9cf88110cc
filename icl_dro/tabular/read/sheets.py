"""A CSV, TSV or xlsx file as named columns of raw cells, with each row's line in the file.

The header is found by the names that are wanted from it, and so are the delimiter and the sheet.
Where no name is wanted, the table's shape and its numbers decide.
"""

import dataclasses
import difflib
import itertools
import unicodedata
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from icl_dro.core.errors import UsageError
from icl_dro.tabular.read import delimited
from icl_dro.tabular.read.limits import MOST_ROWS
from icl_dro.tabular.read.numbers import amount_of, text_of
from icl_dro.tabular.read.summaries import summaries
from icl_dro.tabular.read.values import warn

Row = tuple[int, list[Any]]
"""A line number, and cells that are text or, in a workbook, numbers and dates too."""

HEADER_WITHIN = 50
FEWEST_NUMBERS = 5
"""In a sheet that counts as a table."""


@dataclasses.dataclass(frozen=True)
class Sheet:
    path: Path
    delimiter: str
    names: list[str]
    lines: list[int]
    rows: list[list[Any]]
    blanks: dict[int, bool] = dataclasses.field(default_factory=dict)
    """The lines of the blank rows, and whether each has cells or is only an empty line."""

    def find(self, name: str) -> int:
        """The column of that name, whatever its letter case and spaces."""
        found = [i for i, own in enumerate(self.names) if own == name]
        found = found or [i for i, own in enumerate(self.names) if _key(own) == _key(name)]
        if len(found) > 1:
            raise UsageError(f"{self.path} has {len(found)} columns named {name!r}; rename one")
        if not found:
            close = difflib.get_close_matches(name, self.names, 1)
            hint = f"did you mean {close[0]!r}?" if close else f"it has {_listed(self.names)}"
            raise UsageError(f"{self.path} has no column {name!r}; {hint}")
        return found[0]

    def cells(self, column: int) -> list[Any]:
        return [row[column] for row in self.rows]


def read_sheet(
    path: Path, wanted: Sequence[str], encoding: str, sheet: str | None = None, new: bool = False
) -> Sheet:
    """`wanted` starts with the target, if there is one and the file does not hold `new` rows."""
    try:
        if path.suffix.lower() in (".xls", ".ods", ".numbers"):
            raise UsageError(f"{path} is a {path.suffix} file; save it as xlsx or CSV")
        if path.suffix.lower() in (".xlsx", ".xlsm"):
            return _from_workbook(path, wanted, sheet, new)
        return _from_text(path, wanted, encoding, new)
    except UnicodeError as error:
        raise UsageError(
            f"{path} is not {encoding.removesuffix('-sig')} text; save it as CSV UTF-8, or name "
            "its encoding, as in --encoding cp1252 or --encoding utf-16"
        ) from error
    except (OSError, LookupError, zipfile.BadZipFile, SyntaxError) as error:
        raise UsageError(
            f"cannot read {path}: {getattr(error, 'strerror', None) or error}"
        ) from error


def _from_text(path: Path, wanted: Sequence[str], encoding: str, new: bool) -> Sheet:
    with path.open(encoding=encoding, newline="") as file:
        top = list(itertools.islice(file, HEADER_WITHIN))
        delimiter = max(
            delimited.DELIMITERS, key=lambda d: _header(delimited.records(path, top, d), wanted)[0]
        )
        records = delimited.records(path, itertools.chain(top, file), delimiter, strict=True)
        return _sheet(path, delimiter, records, wanted, new)


def _from_workbook(path: Path, wanted: Sequence[str], name: str | None, new: bool) -> Sheet:
    from icl_dro.tabular.read import workbooks  # Only a workbook should wait for openpyxl's import.

    with path.open("rb") as file:
        book = workbooks.open_book(file)
        sheets = [s for s in book.worksheets if name is None or _key(s.title) == _key(name)]
        if not sheets:
            raise UsageError(f"{path} has no sheet {name!r}; it has {_listed(book.sheetnames)}")
        counts = (_header(workbooks.saved_rows(s), wanted)[0][0] for s in sheets)
        scores = [
            (count if wanted else int(count >= FEWEST_NUMBERS), sheet.sheet_state == "visible")
            for count, sheet in zip(counts, sheets, strict=True)
        ]
        best = [sheet for sheet, score in zip(sheets, scores, strict=True) if score == max(scores)]
        found, visible = max(scores)
        if found and name is None and (len(best) > 1 or not visible):
            titles = _listed([sheet.title for sheet in best])
            where = titles if visible else f"no sheet but the hidden {titles}"
            raise UsageError(
                f"{path} has such a table in {where}; name one, as in {path}:{best[0].title}"
            )
        return _sheet(path, "", workbooks.shown_rows(file, best[0]), wanted, new)


def _header(records: Iterable[Row], wanted: Sequence[str]) -> tuple[tuple[int, int], int]:
    """The score and line of the first row with the most wanted names, passing over titles.

    A header has more cells and more words than a title. A row of data may have more cells than its
    header, and the target's name among them, but it has fewer words.
    """
    if not wanted:
        return _any_header(list(itertools.islice(records, HEADER_WITHIN)))
    keys, best, start, words = {_key(name) for name in wanted}, (0, 0), 0, 0
    for line, cells in itertools.islice(records, HEADER_WITHIN):
        given = [cell for cell in cells if _key(cell)]
        score = (len(keys.intersection(map(_key, given))), len(given))
        own = len(given) - _count_numbers(given)
        if score > best and (score[0] > best[0] or own > words or best[1] < 2):
            best, start, words = score, line, own
    return best, start


def _any_header(top: list[Row]) -> tuple[tuple[int, int], int]:
    """As `_header`, for the first row as wide as most are. Its score is the numbers below."""
    filled = {line: [i for i, cell in enumerate(cells) if _key(cell)] for line, cells in top}
    if not (ends := sorted(places[-1] for places in filled.values() if places)):
        return (0, 0), 0
    usual = ends[len(ends) // 2]
    start = next(line for line, places in filled.items() if places and places[-1] >= usual)
    # A wrong delimiter, such as the comma of 1,5;2,5, leaves the true header above the widest rows.
    numbers = sum(_count_numbers(cells) for line, cells in top if line > start)
    return (numbers, ends.count(usual)), start


def _sheet(
    path: Path, delimiter: str, records: Iterator[Row], wanted: Sequence[str], new: bool
) -> Sheet:
    top = list(itertools.islice(records, HEADER_WITHIN))
    start = _header(top, wanted)[1]
    if not start:
        raise UsageError(f"{path} is empty")
    header = [" ".join(str(cell).split()) for cell in dict(top)[start]]
    while not header[-1]:
        header.pop()
    first = Sheet(path, delimiter, header, [], []).find(wanted[0]) if wanted else None
    if not wanted and _count_numbers(header) == sum(map(bool, header)):
        raise UsageError(
            f"{path}, line {start}: these are numbers, where the columns' names belong"
        )
    width, telling = len(header), slice(None) if first is None else slice(first, first + 1)
    above = [n for n, cells in top if n < start and _count_numbers(cells[telling])]
    _report(path, above, "left out, as the header is below")

    rows: list[Row] = []
    blanks = {}
    for line, cells in itertools.chain(top, records):
        if line > start and _is_filled(cells):
            rows.append((line, cells))
        elif line > start:
            blanks[line] = len(cells) > 1 or width == 1 or not delimiter
        if len(rows) > MOST_ROWS:
            raise UsageError(f"{path} has more than {MOST_ROWS:,} rows, which is the most")
    rows = _data(path, header, rows, None if new else first)
    for line, cells in rows:
        if _is_filled(cells[width:]):
            raise UsageError(
                f"{path}, line {line}: there are {len(cells)} cells under {width} names; "
                "name every column, and quote a cell that holds the delimiter"
            )
    if delimiter:
        short = [line for line, cells in rows if len(cells) < width]
        _report(path, short, "too few cells; the last ones are taken as missing")
        long = [line for line, cells in rows if {"\n", "\r"} & set("".join(cells))]
        _report(path, long, "a quoted cell runs over several lines, which are read as one row")
    # After the last row, only delimiters show that a blank one is meant.
    meant = bool(delimiter) and width > 1
    blanks = {n: full for n, full in blanks.items() if n < rows[-1][0] or (full and meant)}
    padded = [_padded(cells, width) for _, cells in rows]
    return Sheet(path, delimiter, header, [line for line, _ in rows], padded, blanks)


def _data(path: Path, header: list[str], rows: list[Row], target: int | None) -> list[Row]:
    """Leave out comments, the header given again, summaries, and notes under the table."""
    names, width = [_key(name) for name in header], len(header)
    notes, prose = set(), set()
    for line, cells in rows:
        first, alone = _key(cells[0]), width > 1 and not _is_filled(cells[1:])
        again = first == names[0] and [_key(cell) for cell in cells[:width]] == names
        comment = first.startswith(("#", "```") if alone else "# ") and text_of(first)
        wordy = ":" in first or first.count(" ") >= (1 if len(cells) < width else 3)
        if again or (comment and (len(cells) != width or not _count_numbers(cells))):
            notes.add(line)
        elif alone and wordy and any(c.isalpha() for c in first):
            prose.add(line)
    others = [row for row in rows if row[0] not in notes and row[0] not in prose]
    if not others:
        raise UsageError(f"{path} has no rows under its header")
    summed, doubtful = (
        {others[index][0] for index in found}
        for found in summaries([_padded(cells, width) for _, cells in others], target)
    )
    last = max(line for line, _ in others if line not in summed)
    notes |= {line for line in prose if line > last}
    _report(path, notes, "left out, as a note or a second header")
    _report(path, summed, "left out, as a total, a subtotal or another summary of other rows")
    _report(path, doubtful, "kept as data; remove any total, subtotal or other summary there")
    return [row for row in rows if row[0] not in notes and row[0] not in summed]


def _is_filled(cells: list[Any]) -> bool:
    return any(str(cell).strip() for cell in cells)


def _count_numbers(cells: list[Any]) -> int:
    return sum(amount_of(cell, text_of(cell)) is not None for cell in cells)


def _padded(cells: list[Any], width: int) -> list[Any]:
    return (cells + [""] * width)[:width]


def _report(path: Path, lines: Iterable[int], fate: str) -> None:
    if lines := sorted(lines):
        warn(f"{path}, {lines_named(lines)}: {fate}")


def lines_named(lines: Sequence[int]) -> str:
    more = f" and {len(lines) - 8} more" if len(lines) > 8 else ""
    return f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines[:8]))}{more}"


def _key(name: Any) -> str:
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def _listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:12]) + (", ..." if names[12:] else "")
