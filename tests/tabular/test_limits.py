"""A file past a limit is refused before it is held in memory."""

import io
import tracemalloc
import zipfile

import openpyxl
import pytest

from icl_dro.core.errors import UsageError
from icl_dro.tabular.read.sheets import Request, read_sheet

pytestmark = pytest.mark.usefixtures("unchecked_shapes")


def workbook(path, *pieces):
    """A small table, with further XML at the end of its sheet."""
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in [["x", "y"], *([n, 7 - n] for n in range(9))]:
        book.active.append(row)
    book.save(content)
    with zipfile.ZipFile(content) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            start, end, rest = old.read(name).partition(b"</sheetData>")
            with new.open(name, "w") as part:
                part.writelines([start, *pieces * bool(end), end, rest])
    return path


def megabytes_until_refused(path, message):
    tracemalloc.start()
    try:
        with pytest.raises(UsageError, match=message):
            read_sheet(Request(path, ["y"]))
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def test_too_many_columns_are_refused_at_the_header(tmp_path):
    header = ",".join(["y", *(f"c{n}" for n in range(119))])
    (path := tmp_path / "wide.csv").write_text(header + ("\n12" + ",12" * 119) * 50_000)
    assert megabytes_until_refused(path, "119 columns, and the most is 100") < 10


def test_a_vast_line(tmp_path):
    (path := tmp_path / "long.csv").write_text("x,y\n1," + "2" * 30_000_000)
    assert megabytes_until_refused(path, "characters in a line") < 10


def test_a_vast_cell_in_a_small_workbook(tmp_path):
    cell = (
        b'<row r="11"><c r="A11" t="inlineStr"><is><t>',
        *[b"see:row 12" * 10**5] * 40,
        b"</t></is></c></row>",
    )
    path = workbook(tmp_path / "vast.xlsx", *cell)
    assert megabytes_until_refused(path, "a cell or a row that is too large") < 20


def test_formatted_empty_cells_are_no_columns(tmp_path):
    rows = (b'<row r="%d"><c r="XFD%d" s="0"/></row>' % (n, n) for n in range(11, 2000))
    sheet = read_sheet(Request(workbook(tmp_path / "empty.xlsx", *rows), ["y"]))
    assert [len(cells) for cells in sheet.rows.values()] == [2] * 10
