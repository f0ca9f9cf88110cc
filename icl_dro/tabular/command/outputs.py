"""The CSV files that the command writes. A cell that is not repaired is copied as it stands."""

import csv
import io
import re
from collections.abc import Iterable, Mapping
from typing import Any

from icl_dro.core.errors import UsageError
from icl_dro.tabular.cells import Checked
from icl_dro.tabular.command.report import shown
from icl_dro.tabular.read.notices import warn
from icl_dro.tabular.read.numbers import amount_of
from icl_dro.tabular.read.sheets import Sheet, padded

Repairs = dict[tuple[int, int], str]
"""New cells, by their line and their place in it."""

_NO_FORMULA = re.compile(r"[-+][^=+*/^&|!<>(@]*|[-+][\d.,]+[eE]\+\d+")


def added_names(sheet: Sheet, *further: str) -> list[str]:
    """Names for the prediction, its interval and any further columns, unlike the sheet's own."""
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
    """The sheet from its header down. A row that is no data gets empty cells."""
    width, new = len(sheet.names), {sheet.start: [*added]}
    for line, *values in zip(sheet.lines, *added.values(), strict=True):
        new[line] = [*map(_text, values)]
    return _csv(
        padded(cells, width) + new.get(line, padded(cells[width:], len(added)))
        if cells or width == 1
        else []
        for line, cells in sheet.from_header().items()
    )


def repairs_of(sheet: Sheet, checked: Checked) -> Repairs:
    """A row that may be a total is never changed."""
    places = [sheet.find(name) for name in checked.probability]
    return {
        (sheet.lines[row], places[column]): _text(new)
        for (row, column), new in checked.repairs().items()
        if sheet.lines[row] not in sheet.doubtful
    }


def suspect_cells(sheet: Sheet, checked: Checked, repairs: Repairs) -> bytes:
    """A repair is written as the cleaned copy has it."""
    rows = [["line", "column", "value", "expected", "probability", "slip"]]
    for line, name, value, expected, chance, slip in checked.suspects.itertuples(index=False):
        expected = repairs.get((line, sheet.find(name)), shown(expected))
        rows.append([line, name, value, expected, f"{chance:.6g}", slip])
    return _csv(rows)


def cleaned(sheet: Sheet, repairs: Repairs) -> bytes:
    rows = sheet.rows.items()
    return _csv([repairs.get((line, i), cell) for i, cell in enumerate(own)] for line, own in rows)


def _text(value: Any) -> str:
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def _csv(rows: Iterable[Iterable[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_inert, row) for row in rows)
    return text.getvalue().encode()


def _inert(cell: Any) -> str:
    """A spreadsheet would run text that starts like a formula, and shows it after an apostrophe."""
    text, bare = str(cell), str(cell).strip()
    risky = bare.startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    plain = not bare.strip("-+") or (_NO_FORMULA.fullmatch(bare) and amount_of(bare, bare))
    return f"'{text}" if risky and not plain else text
