"""A cell is read as its writer meant it, or is refused by its cause."""

import datetime

import numpy as np
import openpyxl
import pytest

from icl_dro.core.errors import UsageError
from icl_dro.tabular.read.dates import middle_year

# A warning that a test does not expect fails it.
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def column(cells, name="x", delimiter="\t"):
    rows = [(name, "y"), *((cell, 10 + row**2) for row, cell in enumerate(cells.split("|")))]
    return "".join(f"{cell}{delimiter}{y}\n" for cell, y in rows)


def days(series):
    return "|".join(series.to_numpy("datetime64[D]").astype(str))


def book_of(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("850.-|1'250.--|12.50|40-", [850, 1250, 12.5, -40]),
        ("850,-|1.250,\N{EN DASH}|12,50", [850, 1250, 12.5]),
        ("Fr. 850.-|Fr. 1.250.-|Fr. 9.50", [850, 1250, 9.5]),
        ("$ 1,200.50|$ -|$ (30.00)|($4)", [1200.5, 0, -30, -4]),
        ("1.234|850|2.5", [1.234, 850, 2.5]),
        ("1:06|0:30|12:45", [1.1, 0.5, 12.75]),
        ("1:30:00|58:12|1 day, 0:00:36", [1.5, 0.97, 24.01]),
        ("12:30 AM|12:30 PM|1:15 pm", [0.5, 12.5, 13.25]),
        ("1:07.5|0:59.4|2:00", [1.125, 0.99, 2]),
    ],
)
def test_numbers(reader, cells, values):
    assert reader.table(column(cells)).x.x.tolist() == pytest.approx(values)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ("1.234|850|1.020", "'1.234' could be 1.234 or 1234.*--decimal"),
        ("1:30:00|9:30|2:00:00", "'9:30' is written unlike other times"),
        ("1:30|45|2:00", "'45' is in another unit"),
        ("2024-02-30|2024-03-01|2024-03-02", "'2024-02-30' is not a date"),
    ],
)
def test_refusals(reader, cells, message):
    with pytest.raises(UsageError, match=message):
        reader.table(column(cells))


def test_a_point_that_may_group_thousands(reader):
    assert reader.table(column("1.234|850|1.020"), decimal=",").x.x.tolist() == [1234, 850, 1020]
    assert reader.table(column("1.234|850|1.020"), decimal=".").x.x.tolist() == [1.234, 850, 1.02]
    with pytest.raises(UsageError, match=r"'1.234' could be 1.234 or 1234"):
        reader.table(column("1.234|2.500|3"))
    # Another column's decimal mark does not settle it.
    with pytest.raises(UsageError, match="could be"):
        reader.table("x,y\n1.5,1.234\n2.5,850\n3.5,1.020\n")


def test_new_rows_have_the_decimal_mark_of_the_table(reader):
    commas, points = (reader.table(column(c, delimiter=";")) for c in ("1,5|2|3", "1.5|2|3"))
    assert reader.new("x\n1.250\n", commas).x[0] == 1250
    assert reader.new("x\n1.250\n", points).x[0] == 1.25
    assert reader.new("x\n1,25\n", points).x[0] == 1.25


@pytest.mark.parametrize(
    ("cells", "dates"),
    [
        ("1500-03-01|31.12.2500|4 July 1776", "1500-03-01|2500-12-31|1776-07-04"),
        ("Sept 3rd, 2020|03/2021|2020-01-01T23:00-02:00", "2020-09-03|2021-03-01|2020-01-02"),
    ],
)
def test_dates(reader, cells, dates):
    assert days(reader.table(column(cells)).x.x) == dates


def test_two_digit_years_are_placed_once_for_both_files(reader):
    with pytest.warns(UserWarning, match="two-digit years are read as") as caught:
        table = reader.table(column("25/03/58|01/02/75|13/12/03"))
        assert days(table.x.x) == "1958-03-25|1975-02-01|2003-12-13"
        assert days(reader.new("x\n01/02/49\n01/02/1949\n", table).x) == "1949-02-01|1949-02-01"
        months = reader.table(column("Nov-23|Dec-23|Jan-24"))
        assert days(months.x.x) == "2023-11-01|2023-12-01|2024-01-01"
    assert "1958 to 2003" in str(caught[0].message)


@pytest.mark.parametrize(
    "years", [range(1931, 2020, 4), range(2020, 2036), range(2028, 2033), [1960, 2020], [1999]]
)
def test_the_century_of_two_digit_years(years):
    assert middle_year([str(year)[2:] for year in years], 2026) == (years[0] + years[-1]) / 2


def test_the_order_of_day_and_month_can_be_given_for_new_rows_alone(reader):
    table = reader.table(column("2024-01-05|2024-02-05|2024-03-05"))
    assert days(reader.new("x\n01/02/2024\n", table, dates="day").x) == "2024-02-01"


def test_levels(reader):
    with pytest.warns(UserWarning, match="'' and 'NA' and 'None' as separate levels"):
        table = reader.table(column("NA|EU||None|#N/A|NA"))
    assert table.x.x.tolist() == ["NA", "EU", "", "None", "", "NA"]
    table = reader.table(column("1|2|2.0|1.5|1.10"), categorical=["x"])
    assert table.x.x.tolist() == ["1", "2", "2", "1.5", "1.10"]
    assert reader.new("x\n1.0\n1,5\n", table).x.tolist() == ["1", "1.5"]
    ratios = reader.table(column("|".join(["1:10|1:50|1:100"] * 2)))
    assert ratios.layout.kinds["x"].name == "categories"


def test_a_column_named_number_is_an_identifier_if_it_counts(reader):
    with pytest.warns(UserWarning, match="'Mach number' is used as a measurement"):
        assert reader.table(column("2|9|5", "Mach number")).matrix[:, 0].tolist() == [2, 9, 5]
    counted = column("1|2|3", "Atomic number")
    with pytest.raises(UsageError, match=r"left out \(identifiers\). --as-number"):
        reader.table(counted)
    assert reader.table(counted, as_number=["atomic number"]).matrix[:, 0].tolist() == [1, 2, 3]


def test_forced_columns(reader):
    with pytest.warns(UserWarning, match="column 'x': not a (number|date); taken as missing"):
        table = reader.table(column("1st|2nd|low|low|low"), as_number=["x"])
        np.testing.assert_array_equal(table.x.x, [1, 2, np.nan, np.nan, np.nan])
        np.testing.assert_array_equal(reader.new("x\nhigh\n3\n", table).x, [np.nan, 3])
        table = reader.table(column("20240131|2023|45322|soon"), as_date=["x"])
        assert days(table.x.x) == "2024-01-31|2023-01-01|2024-01-31|NaT"
    with pytest.raises(UsageError, match="no cell is a date"):
        reader.table(column("1|2|3"), as_date=["x"])
    with pytest.raises(UsageError, match="both as numbers and as dates"):
        reader.table(column("1|2|3"), as_date=["x"], as_number=["X"])


def test_a_merged_cell_holds_for_its_rows_and_a_merged_title_is_no_header(reader):
    book = book_of(["y"], ["town", "a", "b", "y"], ["Aby", 1, 2, 5], [None, 3, None, 6])
    for row in (["Bek", 4, 5, 8], [None, 6, 7, 9], [None, 8, 9, 3]):
        book.active.append(row)
    for cells in ("A1:D1", "A3:A4", "A5:A6", "B4:C4"):
        book.active.merge_cells(cells)
    table = reader.table(book)
    assert table.x.town.tolist() == ["Aby", "Aby", "Bek", "Bek", ""]
    assert table.x.b.tolist() == [2, 3, 5, 7, 9]


def test_a_workbooks_durations_and_times_are_hours(reader):
    rows = [[datetime.timedelta(hours=h), datetime.time(h % 24, 30), h] for h in (1, 26, 5)]
    table = reader.table(book_of(["took", "at", "y"], *rows))
    assert table.x.to_numpy().tolist() == [[1, 1.5], [26, 2.5], [5, 5.5]]


def test_a_formula_without_a_result_is_named(reader):
    with pytest.raises(UsageError, match=r"line 3, column 'x': .* a formula with no saved result"):
        reader.table(book_of(["x", "y"], [1, 2], ["=A2+1", 3], ["=A3+1", 5], [4, 9]))


def test_a_hidden_sheet_is_read_only_by_name(reader):
    book = book_of(["x", "y"], [1, 2], [2, 3], [3, 7])
    old = book.copy_worksheet(book.active)
    old.title, old.sheet_state, old["B2"] = "Old", "hidden", 99
    assert reader.table(book).y[0] == 2
    assert reader.table(book, "Old").y[0] == 99
    book.active["B1"] = "y (EUR)"
    with pytest.raises(UsageError, match="no sheet but the hidden 'Old'"):
        reader.table(book)
