"""The CSV files that the command writes: predictions, suspect cells and a cleaned copy."""

import csv
import dataclasses
import io
import re
from collections.abc import Iterable, Mapping
from typing import Any

from icl_dro.core.errors import UsageError
from icl_dro.tabular.cells import Checked
from icl_dro.tabular.command.tables import Whole
from icl_dro.tabular.read.numbers import spelled
from icl_dro.tabular.read.sheets import Sheet
from icl_dro.tabular.read.values import warn

_SIGNED_NUMBER = re.compile(r"\s*[-+][\d.,]+([eE][-+]?\d+)?%?\s*")


def added_names(sheet: Sheet, *further: str) -> list[str]:
    """For the prediction, its interval and any further columns, beside the sheet's own."""
    taken = {name.casefold() for name in sheet.names}
    prefix = "prediction_" if taken & {"lower", "upper"} else ""
    names = ["prediction", f"{prefix}lower", f"{prefix}upper", *further]
    if clash := taken.intersection(names):
        raise UsageError(f"{sheet.path} already has a column {min(clash)!r}; rename or remove it")
    if prefix:
        ends = ", ".join(names[1:3])
        warn(f"{sheet.path} has its own lower or upper, so the interval is in {ends}")
    return names


def with_columns(sheet: Sheet, added: Mapping[str, Iterable[Any]]) -> bytes:
    """Blank rows stay blank, so that the result lines up with the sheet."""
    header = [*sheet.names, *added]
    rows = {line: [""] * len(header) * full for line, full in sheet.blanks.items()}
    for line, cells, *new in zip(sheet.lines, sheet.rows, *added.values(), strict=True):
        rows[line] = [*cells, *(f"{v:.12g}" if isinstance(v, float) else v for v in new)]
    return _csv([header, *(rows[line] for line in sorted(rows))])


def suspect_cells(table: Whole, found: Checked) -> bytes:
    rows = [
        [c.row, c.column, table.sheet.rows[row][column], text, f"{c.probability:.6g}", c.slip]
        for c, (row, column, text) in zip(
            found.suspects.itertuples(), _repairs(table, found), strict=True
        )
    ]
    return _csv([["line", "column", "value", "expected", "probability", "slip"], *rows])


def cleaned(table: Whole, found: Checked) -> bytes:
    rows = [list(cells) for cells in table.sheet.rows]
    for row, column, text in _repairs(table, found):
        rows[row][column] = text
    return with_columns(dataclasses.replace(table.sheet, rows=rows), {})


def _repairs(table: Whole, found: Checked) -> list[tuple[int, int, Any]]:
    """Each suspect's place in the sheet, and its expected value as the column would write it."""
    repairs = []
    for cell in found.suspects.itertuples():
        column, kind = table.sheet.find(cell.column), table.kinds[cell.column]
        if kind.name == "categories":
            text = table.sheet.rows[(table.frame[cell.column] == cell.expected).argmax()][column]
        elif kind.name == "dates":
            text = str(cell.expected).removesuffix(" 00:00:00")
        else:
            text = spelled(float(cell.expected), kind.unit)
        repairs.append((table.frame.index.get_loc(cell.row), column, text))
    return repairs


def _csv(rows: Iterable[Iterable[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_inert, row) for row in rows)
    return text.getvalue().encode()


def _inert(cell: Any) -> str:
    """A spreadsheet would run text that starts like a formula, and shows it after an apostrophe."""
    text = str(cell)
    risky = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return f"'{text}" if risky and not _SIGNED_NUMBER.fullmatch(text) else text
