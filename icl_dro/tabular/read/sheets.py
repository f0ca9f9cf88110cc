"""A CSV, TSV or xlsx file as rows of raw cells: its header, its data, and the rows around them.

The header is found by the names that are wanted from it, and so are the delimiter and the sheet.
Where no name is wanted, the table's shape and its numbers decide.
"""

import dataclasses
import difflib
import functools
import itertools
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from icl_dro.core.errors import UsageError
from icl_dro.tabular.read import delimited, limits
from icl_dro.tabular.read.columns import COUNTER_NAME, KEY_NAME, Column, Uncalculated
from icl_dro.tabular.read.headers import HEADER_WITHIN, Row, Top, is_filled, key
from icl_dro.tabular.read.notices import listed, warn_of_lines
from icl_dro.tabular.read.numbers import amount_of, text_of
from icl_dro.tabular.read.summaries import summaries

FEWEST_NUMBERS = 5
"""A sheet with fewer numbers than this is no table."""


class Request(NamedTuple):
    path: Path
    wanted: Sequence[str] = ()
    """Names in the header, starting with the target if there is one and the rows are not `new`."""
    encoding: str = "utf-8-sig"
    sheet: str | None = None
    new: bool = False
    ignored: int = 0
    """How many of the columns will be left out."""


@dataclasses.dataclass(frozen=True)
class Sheet:
    path: Path
    delimiter: str
    names: list[str]
    start: int = 0
    """The header's line."""
    rows: dict[int, list[Any]] = dataclasses.field(default_factory=dict)
    """Every row of the file as it stands, by its line."""
    lines: Sequence[int] = ()
    """The lines that hold data."""
    doubtful: frozenset[int] = frozenset()
    """The lines of data that look like a total."""

    def from_header(self) -> dict[int, list[Any]]:
        """The header and the rows below it, less the empty lines that end the file."""
        last = self.lines[-1]
        return {n: row for n, row in self.rows.items() if n >= self.start and (row or n < last)}

    def find(self, name: str) -> int:
        """The column of that name, whatever its letter case and spaces."""
        places = [i for i, own in enumerate(self.names) if own == name]
        places = places or [i for i, own in enumerate(self.names) if key(own) == key(name)]
        if len(places) > 1:
            raise UsageError(f"{self.path} has {len(places)} columns named {name!r}; rename one")
        if not places:
            close = difflib.get_close_matches(name, self.names, 1)
            hint = f"did you mean {close[0]!r}?" if close else f"it has {listed(self.names)}"
            raise UsageError(f"{self.path} has no column {name!r}; {hint}")
        return places[0]

    def column(self, index: int) -> Column:
        rows = (self.rows[line] for line in self.lines)
        cells = [row[index] if index < len(row) else "" for row in rows]
        name = self.names[index] or f"unnamed {index + 1}"
        column = Column(name, pd.Series(cells, self.lines, object), self.path)
        for row, cell in enumerate(cells):
            if isinstance(cell, Uncalculated):
                column.refuse(row, "is a formula with no saved result", "save it in a spreadsheet")
        return column


def read_sheet(request: Request) -> Sheet:
    path = request.path
    try:
        if path.suffix.lower() in (".xls", ".ods", ".numbers"):
            raise UsageError(f"{path} is a {path.suffix} file; save it as xlsx or CSV")
        is_book = path.suffix.lower() in (".xlsx", ".xlsm")
        return _from_workbook(request) if is_book else _from_text(request)
    except UnicodeError as error:
        raise UsageError(
            f"{path} is not {request.encoding.removesuffix('-sig')} text; save it as CSV UTF-8, "
            "or name its encoding, as in --encoding cp1252 or --encoding utf-16"
        ) from error
    except (OSError, LookupError, zipfile.BadZipFile, SyntaxError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UsageError(f"cannot read {path}: {cause}") from error


def _from_text(request: Request) -> Sheet:
    with request.path.open(encoding=request.encoding, newline="") as file:
        lines = delimited.lines_of(file)
        top = list(itertools.islice(lines, HEADER_WITHIN))
        tops = {d: Top.of([*delimited.records(request.path, top, d)]) for d in delimited.DELIMITERS}
        delimiter = max(tops, key=lambda own: tops[own].header(request.wanted)[0])
        rows = delimited.records(request.path, itertools.chain(top, lines), delimiter, strict=True)
        return _sheet(request, delimiter, rows)


def _from_workbook(request: Request) -> Sheet:
    from icl_dro.tabular.read.workbooks import Book  # Only a workbook should wait for openpyxl.

    path, name = request.path, request.sheet
    with path.open("rb") as file:
        book = Book(file)
        sheets = [s for s in book.sheets if name is None or key(s.title) == key(name)]
        if not sheets:
            titles = listed([sheet.title for sheet in book.sheets])
            raise UsageError(f"{path} has no sheet {name!r}; it has {titles}")
        tops = (Top.of([*itertools.islice(book.saved_rows(s), HEADER_WITHIN)]) for s in sheets)
        counts = (top.header(request.wanted)[0][0] for top in tops)
        scores = [
            (count if request.wanted else count >= FEWEST_NUMBERS, sheet.sheet_state == "visible")
            for count, sheet in zip(counts, sheets, strict=True)
        ]
        best = [sheet for sheet, score in zip(sheets, scores, strict=True) if score == max(scores)]
        has_table, visible = max(scores)
        if has_table and name is None and (len(best) > 1 or not visible):
            titles = listed([sheet.title for sheet in best])
            where = titles if visible else f"no sheet but the hidden {titles}"
            raise UsageError(
                f"{path} has such a table in {where}; name one, as in {path}:{best[0].title}"
            )
        return _sheet(request, "", book.shown_rows(best[0]))


def _sheet(request: Request, delimiter: str, records: Iterator[Row]) -> Sheet:
    path, first = request.path, list(itertools.islice(records, HEADER_WITHIN))
    if not (top := Top.of(first)).rows:
        raise UsageError(f"{path} is empty")
    place = top.header(request.wanted)[1]
    start = top.rows[place][0]
    names = [" ".join(str(cell).split()) for cell in dict(first)[start]]
    while not names[-1]:
        names.pop()
    if not request.new:
        used = sum(not (KEY_NAME.fullmatch(name) or COUNTER_NAME.fullmatch(name)) for name in names)
        limits.check_size(0, used - len(request.wanted) - request.ignored)
    if not request.wanted:
        top.refuse_doubt(path, place)
    aim = Sheet(path, delimiter, names).find(request.wanted[0]) if request.wanted else None
    above = top.typed[:place, slice(None) if aim is None else [aim]].any(1)
    early = (top.rows[row][0] for row in np.flatnonzero(above))
    warn_of_lines(path, early, "left out, as the header is below")
    warn_of_lines(path, units := top.units(place, not request.new), "left out, as a row of units")

    rows = _within_limits(path, itertools.chain(first, records), start)
    filled = [row for row in rows.items() if row[0] > max([start, *units]) and is_filled(row[1])]
    data, doubtful = _data(path, names, filled, None if request.new else aim)
    _refuse_misfits(path, names, data, request.wanted)
    long = (line for line, cells in data if delimiter and {"\n", "\r"} & set("".join(cells)))
    warn_of_lines(path, long, "a quoted cell runs over several lines, which are read as one row")
    return Sheet(path, delimiter, names, start, rows, [line for line, _ in data], doubtful)


def _within_limits(path: Path, records: Iterator[Row], start: int) -> dict[int, list[Any]]:
    rows, filled, characters = {}, 0, 0
    blanks: dict[int, list[Any]] = {}
    for line, cells in records:
        text = "".join(map(str, cells))
        filled, characters = filled + (line > start and bool(text.strip())), characters + len(text)
        limits.check_most(path, filled, limits.MOST_ROWS, "rows")
        limits.check_most(path, line, limits.MOST_LINES, "lines")
        limits.check_most(path, characters, limits.MOST_CHARACTERS, "characters")
        limits.check_most(path, len(cells), limits.MOST_CELLS_IN_A_LINE, "columns")
        # Blank rows share their cells, since a spreadsheet may save a million of them.
        rows[line] = cells if text else blanks.setdefault(len(cells), cells)
    return rows


def _data(
    path: Path, header: list[str], rows: list[Row], target: int | None
) -> tuple[list[Row], frozenset[int]]:
    """The rows less comments, the header given again, summaries and notes; and doubtful lines."""
    names, width = [key(name) for name in header], len(header)
    notes, prose = set(), set()
    for line, cells in rows:
        first, alone = key(cells[0]), width > 1 and not is_filled(cells[1:])
        again = first == names[0] and [key(cell) for cell in cells[:width]] == names
        comment = first.startswith(("#", "```") if alone else "# ") and text_of(first)
        wordy = ":" in first or first.count(" ") >= (1 if len(cells) < width else 3)
        if again or (comment and (len(cells) != width or not any(map(_is_number, cells)))):
            notes.add(line)
        elif alone and wordy and any(c.isalpha() for c in first):
            prose.add(line)
    others = [row for row in rows if row[0] not in notes and row[0] not in prose]
    if not others:
        raise UsageError(f"{path} has no rows under its header")
    summed, doubtful = (
        frozenset(others[index][0] for index in places)
        for places in summaries([padded(cells, width) for _, cells in others], target)
    )
    last = max(line for line, _ in others if line not in summed)
    notes |= {line for line, cells in rows if line in prose and (line > last or len(cells) < width)}
    warn_of_lines(path, notes, "left out, as a note or a second header")
    warn_of_lines(path, summed, "left out, as a total, a subtotal or another summary of other rows")
    warn_of_lines(path, doubtful, "kept as data; remove any total, subtotal or other summary there")
    return [row for row in rows if row[0] not in notes and row[0] not in summed], doubtful


def _refuse_misfits(path: Path, names: list[str], rows: list[Row], wanted: Sequence[str]) -> None:
    """A short row is taken to lack its last cells only if no cell of it could belong further on."""
    width = len(names)

    @functools.cache
    def forms(column: int) -> set[bool]:
        """Whether the column's cells are numbers. One that is wanted and empty may hold either."""
        cells = {own[column] for _, own in rows if len(own) > column}
        numeric = {_is_number(cell) for cell in cells if text_of(cell)}
        return numeric or ({True, False} if names[column] in wanted else set())

    for line, cells in rows:
        later = {form for column in range(len(cells), width) for form in forms(column)}
        if later and (not text_of(cells[-1]) or _is_number(cells[-1]) in later):
            remedy = "it is unclear which are missing; write a delimiter for each empty cell"
        elif is_filled(cells[width:]):
            remedy = "name every column in the header, and quote a cell that holds the delimiter"
        else:
            continue
        raise UsageError(
            f"{path}, line {line}: there are {len(cells)} cells under {width} names; {remedy}"
        )


def _is_number(cell: Any) -> bool:
    return amount_of(cell, text_of(cell)) is not None


def padded(cells: list[Any], width: int) -> list[Any]:
    return (cells + [""] * width)[:width]
