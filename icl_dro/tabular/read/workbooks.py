"""The rows of an xlsx sheet, as a spreadsheet shows them."""

import collections
import datetime
import itertools
import re
import zipfile
from collections.abc import Iterator
from typing import IO, Any
from xml.etree import ElementTree

from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import coordinate_to_tuple, range_boundaries

from icl_dro.core.errors import UsageError
from icl_dro.tabular.read.columns import Uncalculated
from icl_dro.tabular.read.headers import HEADER_WITHIN
from icl_dro.tabular.read.limits import MOST_CELLS_IN_A_LINE, MOST_ROWS, check_most

MOST_BYTES, MOST_BYTES_OF_TEXTS, CHUNK = 2**30, 2**27, 2**20
_READ_PART = re.compile(r"(worksheets/[^/]*|sharedStrings|styles|workbook)\.xml$")
_NEW_ITEM = re.compile(
    rb"<(\w+:)?(row|si|mergeCell|hyperlink|xf|cellStyle|dxf|cfRule|definedName)\b"
)


class Book:
    def __init__(self, file: IO[bytes]) -> None:
        """openpyxl holds a whole cell in memory, so sizes are checked before it sees the file."""
        self.name, self.archive = file.name, zipfile.ZipFile(file)
        parts = [part for part in self.archive.infolist() if _READ_PART.search(part.filename)]
        for part in parts:
            most = MOST_BYTES if "worksheets/" in part.filename else MOST_BYTES_OF_TEXTS
            check_most(self.name, part.file_size, most, f"bytes in {part.filename}")
        self._filled_rows = {part.filename: self._scanned(part) for part in parts}
        reader = ExcelReader(file, read_only=True, data_only=True)
        reader.read()
        self.sheets = reader.wb.worksheets
        self._paths = {sheet.name: link.target for sheet, link in reader.parser.find_sheets()}

    def _scanned(self, part: zipfile.ZipInfo) -> int:
        """The number of its rows that end in a filled cell."""
        rows = 0
        with self.archive.open(part) as source:
            while chunk := source.read(CHUNK):
                if len(chunk) == CHUNK and not _NEW_ITEM.search(chunk):
                    raise UsageError(f"{self.name} has a cell or a row that is too large to read")
                rows += chunk.count(b"</c></row>")
        return rows

    def saved_rows(
        self, sheet: Any, width: int = MOST_CELLS_IN_A_LINE
    ) -> Iterator[tuple[int, list[Any]]]:
        sheet.reset_dimensions()  # Some programs state them wrongly.
        for line, cells in enumerate(sheet.iter_rows(max_col=width), 1):
            yield line, [_shown(cell) for cell in cells]

    def shown_rows(self, sheet: Any) -> Iterator[tuple[int, list[Any]]]:
        """A merged cell holds for all its rows."""
        filled = self._filled_rows.get(self._paths[sheet.title], 0)
        check_most(self.name, filled - HEADER_WITHIN, MOST_ROWS, "rows")
        merges, unsaved, (height, width) = self._layout(sheet)
        spans: list[tuple[int, int, int, Any]] = []
        for line, cells in itertools.islice(self.saved_rows(sheet, width), height):
            cells = [Uncalculated() if (line, i) in unsaved else c for i, c in enumerate(cells, 1)]
            spans = [span for span in spans if span[2] >= line]
            for left, _, right, bottom in merges[line]:
                value = cells[left - 1] if left <= width else ""
                # Text across several columns is a title or a label, and not a value of each.
                spans.append((left, left if isinstance(value, str) else right, bottom, value))
            for left, right, _, value in spans:
                cells[left - 1 : right] = [value] * len(cells[left - 1 : right])
            yield line, cells

    def _layout(self, sheet: Any) -> tuple[dict[int, list[Any]], set[Any], tuple[int, int]]:
        """The merged ranges by their top line, the formulas without a result, and the extent.

        openpyxl gives these only by holding the whole book in memory, twice.
        """
        merges, formulas, calculated = collections.defaultdict(list), {}, False
        # A program that cannot calculate may save a 0, and ask the spreadsheet to do it.
        books = [self.archive.read(name) for name in self._filled_rows if name.endswith("book.xml")]
        stand_ins = ("", "0") if b'fullCalcOnLoad="1"' in b"".join(books) else ("",)
        line, column, height, width = 1, 0, 0, 1
        with self.archive.open(self._paths[sheet.title]) as source:
            for _, node in ElementTree.iterparse(source):
                if node.tag.endswith("}mergeCell"):
                    bounds = range_boundaries(node.attrib["ref"])
                    merges[bounds[1]].append(bounds)
                elif node.tag.endswith("}row"):
                    line, column = int(node.get("r", line)) + 1, 0
                    node.clear()
                elif node.tag.endswith("}c"):
                    name = node.get("r")
                    line, column = coordinate_to_tuple(name) if name else (line, column + 1)
                    height, width = (line, max(width, column)) if len(node) else (height, width)
                    check_most(self.name, width, MOST_CELLS_IN_A_LINE, "columns")
                    if node.find("{*}f") is not None:
                        result = node.findtext("{*}v", "")
                        if result not in stand_ins or node.get("t") in ("str", "inlineStr", "b"):
                            calculated = True
                        else:
                            formulas[line, column] = result
        unsaved = {place for place, result in formulas.items() if not (result and calculated)}
        return merges, unsaved, (height, width)


def _shown(cell: Any) -> Any:
    """A number keeps all its digits, and the zeros that its format puts in front."""
    value = cell.value
    if isinstance(value, datetime.timedelta):
        minutes, rest = divmod(abs(value), datetime.timedelta(minutes=1))
        seconds = f"{rest.total_seconds():06.3f}".removesuffix(".000")
        return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds}"
    whole = type(value) is int and value >= 0
    if whole and re.fullmatch(r"0[-0\\ ]*0", form := cell.number_format):
        digits = iter(f"{value:0{form.count('0')}}")
        return re.sub("0", lambda _: next(digits), form.replace("\\", "")) + "".join(digits)
    if isinstance(value, datetime.date):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value) if isinstance(value, datetime.time) else value
