"""A CSV, TSV or xlsx file as named columns of raw cells, with each row's line in the file.

The header is found by the names that are wanted from it, and so are the delimiter and the sheet.
"""

import csv
import dataclasses
import difflib
import itertools
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from icl_dro.errors import UsageError
from icl_dro.tabular.estimator import MOST_ROWS

Row = tuple[int, list[Any]]
"""A line number, and cells that are text or, in a workbook, numbers and dates too."""

DELIMITERS = ",;\t|"
HEADER_WITHIN = 50
_SUMMARY = re.compile(r"(grand |sub)?totals?\b.*|(sum|mean|average|median|sd|std|min|max|count):?")


@dataclasses.dataclass(frozen=True)
class Sheet:
    path: Path
    delimiter: str
    names: list[str]
    lines: list[int]
    rows: list[list[Any]]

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


def read_sheet(path: Path, wanted: Sequence[str], encoding: str, sheet: str | None = None) -> Sheet:
    try:
        if path.suffix.lower() in (".xls", ".ods", ".numbers"):
            raise UsageError(f"{path} is a {path.suffix} file; save it as xlsx or CSV")
        if path.suffix.lower() in (".xlsx", ".xlsm"):
            return _from_workbook(path, wanted, sheet)
        return _from_text(path, wanted, encoding)
    except UnicodeError as error:
        raise UsageError(
            f"{path} is not {encoding.removesuffix('-sig')} text; save it as CSV UTF-8, or name "
            "its encoding, as in --encoding cp1252 or --encoding utf-16"
        ) from error
    except (OSError, LookupError, zipfile.BadZipFile, SyntaxError) as error:
        raise UsageError(
            f"cannot read {path}: {getattr(error, 'strerror', None) or error}"
        ) from error


def _from_text(path: Path, wanted: Sequence[str], encoding: str) -> Sheet:
    with path.open(encoding=encoding, newline="") as file:
        top = list(itertools.islice(file, HEADER_WITHIN))
        delimiter = max(DELIMITERS, key=lambda d: _header(_records(path, top, d), wanted)[0])
        records = _records(path, itertools.chain(top, file), delimiter, strict=True)
        return _sheet(path, delimiter, records, wanted)


def _records(
    path: Path, lines: Iterable[str], delimiter: str, strict: bool = False
) -> Iterator[Row]:
    """With `strict`, a quote that is never closed is an error, as it would swallow rows."""
    ended = []
    source = itertools.chain(lines, iter(lambda: ended.append(True), None))
    reader, line = csv.reader(source, delimiter=delimiter, skipinitialspace=True), 1
    try:
        for cells in reader:
            swallowed = reader.line_num > line and any(
                "\n" in cell and cell.count(delimiter) >= 2 * len(cells) for cell in cells
            )
            if strict and (ended or swallowed):
                raise csv.Error("a quote is opened and not closed")
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise UsageError(f"{path}, line {line}: {error}") from error


def _from_workbook(path: Path, wanted: Sequence[str], name: str | None) -> Sheet:
    import openpyxl  # Only a workbook should wait for this import.

    def records(sheet: Any) -> Iterator[Row]:
        sheet.reset_dimensions()  # Some programs state them wrongly.
        for line, cells in enumerate(sheet.iter_rows(values_only=True), 1):
            yield line, ["" if cell is None else cell for cell in cells]

    with path.open("rb") as file:
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        sheets = [s for s in book.worksheets if name is None or _key(s.title) == _key(name)]
        if not sheets:
            raise UsageError(f"{path} has no sheet {name!r}; it has {_listed(book.sheetnames)}")
        scores = [_header(records(sheet), wanted)[0][0] for sheet in sheets]
        best = [sheet for sheet, score in zip(sheets, scores, strict=True) if score == max(scores)]
        if len(best) > 1 and max(scores):
            titles = _listed([sheet.title for sheet in best])
            raise UsageError(
                f"{path} has such a table in {titles}; name one, as in {path}:{best[0].title}"
            )
        return _sheet(path, "", records(best[0]), wanted)


def _header(records: Iterable[Row], wanted: Sequence[str]) -> tuple[tuple[int, int], int]:
    """The score and line of the first row with the most wanted names, and then the most cells."""
    keys, best = {_key(name) for name in wanted}, ((0, 0), 0)
    for line, cells in itertools.islice(records, HEADER_WITHIN):
        given = [_key(cell) for cell in cells if _key(cell)]
        if (score := (len(keys.intersection(given)), len(given))) > best[0]:
            best = (score, line)
    return best


def _sheet(path: Path, delimiter: str, records: Iterator[Row], wanted: Sequence[str]) -> Sheet:
    top = list(itertools.islice(records, HEADER_WITHIN))
    start = _header(top, wanted)[1]
    if not start:
        raise UsageError(f"{path} is empty")
    header = [" ".join(str(cell).split()) for cell in dict(top)[start]]
    while not header[-1]:
        header.pop()
    Sheet(path, delimiter, header, [], []).find(wanted[0])

    rows: list[Row] = []
    for line, cells in itertools.chain(top, records):
        if line > start and any(str(cell).strip() for cell in cells):
            rows.append((line, cells))
        if len(rows) > MOST_ROWS:
            raise UsageError(f"{path} has more than {MOST_ROWS:,} rows, which is the most")
    rows = _without_notes(path, header, rows)
    if not rows:
        raise UsageError(f"{path} has no rows under its header")
    for line, cells in rows:
        if any(str(cell).strip() for cell in cells[len(header) :]):
            raise UsageError(
                f"{path}, line {line}: there are {len(cells)} cells under {len(header)} names; "
                "name every column, and quote a cell that holds the delimiter"
            )
    if delimiter and (short := [line for line, cells in rows if len(cells) < len(header)]):
        _note(f"{path}, {lines_named(short)}: too few cells; the last ones are taken as missing")
    padded = [(cells + [""] * len(header))[: len(header)] for _, cells in rows]
    return Sheet(path, delimiter, header, [line for line, _ in rows], padded)


def _without_notes(path: Path, header: list[str], rows: list[Row]) -> list[Row]:
    """Leave out comments, the header given again, and notes or totals under the table."""
    names, notes = [_key(name) for name in header], []
    kept: list[Row] = []
    for line, cells in reversed(rows):
        first = _key(cells[0])
        alone = len(header) > 1 and not any(str(cell).strip() for cell in cells[1:])
        again = first == names[0] and [_key(cell) for cell in cells[: len(names)]] == names
        comment = first.startswith("# ") or (alone and first.startswith("#"))
        prose = ":" in first or first.count(" ") >= (1 if len(cells) < len(header) else 3)
        under = not kept and ((alone and prose) or _is_summary(cells, rows))
        if again or comment or under:
            notes.append(line)
        else:
            kept.append((line, cells))
    if notes:
        _note(
            f"{path}, {lines_named(notes[::-1])}: left out, as a note, a total or a second header"
        )
    return kept[::-1]


def _is_summary(cells: list[Any], rows: list[Row]) -> bool:
    """Whether a cell says Total or the like, and is not just a level of its column."""
    return any(
        _SUMMARY.fullmatch(_key(cell)) and sum(row[i : i + 1] == [cell] for _, row in rows) == 1
        for i, cell in enumerate(cells[:3])
    )


def lines_named(lines: Sequence[int]) -> str:
    more = f" and {len(lines) - 8} more" if len(lines) > 8 else ""
    return f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines[:8]))}{more}"


def _key(name: Any) -> str:
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def _listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:12]) + (", ..." if names[12:] else "")


def _note(message: str) -> None:
    warnings.warn(message, stacklevel=2)
