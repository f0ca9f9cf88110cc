"""The rows of an xlsx sheet, as a spreadsheet shows them."""

import collections
import datetime
import zipfile
from collections.abc import Iterator
from typing import IO, Any
from xml.etree import ElementTree

import openpyxl
from openpyxl.utils import coordinate_to_tuple, range_boundaries

from icl_dro.tabular.read.values import warn


def open_book(file: IO[bytes]) -> Any:
    return openpyxl.load_workbook(file, read_only=True, data_only=True)


def saved_rows(sheet: Any) -> Iterator[tuple[int, list[Any]]]:
    sheet.reset_dimensions()  # Some programs state them wrongly.
    for line, cells in enumerate(sheet.iter_rows(values_only=True), 1):
        yield line, [_shown(cell) for cell in cells]


def shown_rows(file: IO[bytes], sheet: Any) -> Iterator[tuple[int, list[Any]]]:
    """A merged cell holds for all its rows, and a formula without a result is missing."""
    merges, formulas = _merges_and_formulas(file, sheet)
    unsaved = {coordinate_to_tuple(place) for place in formulas}
    if formulas:
        more = f" and {len(formulas) - 1} more" if formulas[1:] else ""
        warn(
            f"{file.name}, cell {formulas[0]}{more}: a formula with no saved result is taken as "
            "missing. Open the file in a spreadsheet and save it, to have it calculated"
        )
    spans: list[tuple[int, int, int, Any]] = []
    for line, cells in saved_rows(sheet):
        cells = ["" if (line, i) in unsaved else cell for i, cell in enumerate(cells, 1)]
        spans = [span for span in spans if span[2] >= line]
        for left, _, right, bottom in merges[line]:
            value = cells[left - 1] if left <= len(cells) else ""
            # Text across several columns is a title or a label, and not a value of each.
            spans.append((left, left if isinstance(value, str) else right, bottom, value))
        for left, right, _, value in spans:
            cells += [""] * (right - len(cells))
            cells[left - 1 : right] = [value] * (right - left + 1)
        yield line, cells


def _merges_and_formulas(file: IO[bytes], sheet: Any) -> tuple[dict[int, list[Any]], list[str]]:
    """The merged ranges by their top line, and the cells whose formula has no result.

    openpyxl gives these only by holding the whole book in memory, twice.
    """
    merges, formulas = collections.defaultdict(list), []
    with zipfile.ZipFile(file) as archive, archive.open(sheet._worksheet_path) as source:
        # A program that cannot calculate may save a 0, and ask the spreadsheet to do it.
        books = [archive.read(name) for name in archive.namelist() if name.endswith("book.xml")]
        stand_ins = ("", "0") if b'fullCalcOnLoad="1"' in b"".join(books) else ("",)
        calculated = False
        for _, node in ElementTree.iterparse(source):
            if node.tag.endswith("}mergeCell"):
                bounds = range_boundaries(node.attrib["ref"])
                merges[bounds[1]].append(bounds)
            elif node.tag.endswith("}c") and node.find("{*}f") is not None:
                result = node.findtext("{*}v", "")
                if result not in stand_ins or node.get("t") in ("str", "inlineStr", "b"):
                    calculated = True
                elif "r" in node.attrib:
                    formulas.append((node.attrib["r"], result))
            elif node.tag.endswith("}row"):
                node.clear()
    return merges, [place for place, result in formulas if not (result and calculated)]


def _shown(cell: Any) -> Any:
    if isinstance(cell, datetime.timedelta):
        minutes, rest = divmod(abs(cell), datetime.timedelta(minutes=1))
        seconds = f"{rest.total_seconds():06.3f}".removesuffix(".000")
        return f"{'-' * (cell.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds}"
    return "" if cell is None else str(cell) if isinstance(cell, datetime.time) else cell
