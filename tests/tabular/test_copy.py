"""A cleaned copy changes a cell only to a value that the table supports."""

import csv
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st

from icl_dro import check
from icl_dro.tabular.command.main import main

pytestmark = [
    pytest.mark.usefixtures("unchecked_shapes"),
    pytest.mark.filterwarnings("ignore::UserWarning"),
]


def flats(rows=60, seed=0):
    rng = np.random.default_rng(seed)
    area, floor = rng.integers(25, 120, rows), rng.integers(0, 6, rows)
    rent = (14 * area + 30 * floor + 20 * rng.normal(size=rows)).round().astype(int)
    return pd.DataFrame({"area": area, "floor": floor, "rent": rent})


def with_cell(values, row, cell):
    return [cell if index == row else value for index, value in enumerate(values)]


def copied(path, *flags):
    """The rows of the cleaned copy, and the suspects as a set of (line, column)."""
    copy, out = path.with_name("copy.csv"), path.with_name("suspects.csv")
    main([str(path), f"--cleaned={copy}", f"--out={out}", *flags])
    suspects = pd.read_csv(out)
    with copy.open(newline="", encoding="utf-8") as file:
        return [*csv.reader(file)], {*zip(suspects.line, suspects.column, strict=True)}


def copied_column(folder, table, name):
    table.to_csv(folder / "table.csv", index=False, sep="\t")
    (header, *rows), suspects = copied(folder / "table.csv")
    lines = {line - 2 for line, column in suspects if column == name}
    return [row[header.index(name)] for row in rows], lines


@settings(max_examples=30, phases=[Phase.generate])
@given(
    seed=st.integers(0, 1000),
    delimiter=st.sampled_from([*",;\t|", "xlsx"]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    marks=st.sampled_from([(".", ""), (",", ""), (".", ","), (",", "."), (",", " "), (".", "'")]),
    money=st.sampled_from(["{}", "${}", "{} €", "({})", "-${}", " {} "]),
    days=st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d %b %Y", "%Y-%m-%dT%H:%M:%SZ"]),
    title=st.sampled_from([[], [["Sales"], []], [["Sales", "", "", "March 2025"]]]),
    total=st.booleans(),
)
def test_a_table_without_suspects_is_copied_as_it_is(
    reader, seed, delimiter, ending, quoting, encoding, marks, money, days, title, total
):
    def amount(value):
        return money.format(f"{value:,.2f}".translate(dict(zip(b".,", marks, strict=True))))

    rng = np.random.default_rng(seed)
    sums = rng.uniform(500, 3000, 20).round(2)
    columns = {
        "code": [f"{number:05}" for number in rng.integers(0, 3000, 20)],
        "town": rng.choice(["Müller", "MÜLLER ", "a, b", "c; d", '12" pipe', "NA", ""], 20),
        "day": pd.date_range("2021-01-13", periods=20, freq="9D").strftime(days),
        "sum": map(amount, sums),
        "share": [f"{share}%" if share > 9 else "n/a" for share in rng.integers(0, 100, 20)],
    }
    rows = [*title, [*columns], *map(list, zip(*columns.values(), strict=True))]
    rows += [[], ["Total", "", "", amount(sums.sum()), ""], ["Source: the till"]] * total
    if delimiter == "xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append([str(cell) for cell in row])
        book.save(path := reader.folder / "table.xlsx")
        rows = [(row + [""] * 5)[:5] for row in rows]
    else:
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter, lineterminator=ending, quoting=quoting).writerows(
            rows
        )
        (path := reader.folder / "table.csv").write_bytes(text.getvalue().encode(encoding))
    copy, suspects = copied(path, f"--encoding={encoding}")
    assume(not suspects)
    assert copy == rows


LEAD = [f"{value:.1f}" for value in np.random.default_rng(0).lognormal(1.5, 0.5, 60)]
RIGHT = {
    "a third ward": ("ward", with_cell(["Ward A", "Ward B"] * 30, 7, "Ward C")),
    "a rare country": ("country", with_cell(["Ireland", "France", "Spain"] * 20, 7, "Iceland")),
    "a rare name": ("name", with_cell(["Maria", "Peter", "Helen"] * 20, 7, "Mario")),
    "a code": ("sku", with_cell([f"{n:06}" for n in range(1200, 1260)], 9, "090417")),
    "a code that follows the rent": ("part code", with_cell([*map(str, flats().rent)], 9, "90417")),
    "codes of one length": ("product", with_cell([*map(str, 10_000 + flats().area)], 3, "90210")),
    "one thousands comma": ("tax", with_cell([*map(str, 12 * flats().area)], 0, "1,260")),
    "dotted ids": ("id", [f"{n}.{2 * n}.{3 * n}" for n in range(200, 260)]),
    "a lower bound": ("lead", with_cell(LEAD, 3, "<0.5")),
    "an upper bound": ("rooms", with_cell([str(a // 10) for a in flats().area], 3, "20+")),
    "a word": ("rooms", with_cell([str(a // 10) for a in flats().area], 3, "studio")),
    "a large value that nothing explains": ("lead", with_cell(LEAD, 3, "85.0")),
    "thousands": ("tax", [f"{12 * area:,}" for area in flats().area]),
    "one currency sign": ("tax", [f"{'$' * (a == 25)}{12 * a}" for a in flats().area]),
    "debts": ("balance", [f"{'-' * (v < 0)}${abs(v)}" for v in range(-90, 90, 3)]),
}


@pytest.mark.parametrize("case", RIGHT)
def test_right_cells_stay(case, tmp_path):
    name, cells = RIGHT[case]
    table = flats().assign(**{name: cells})
    assert copied_column(tmp_path, table, name)[0] == cells
    assert check(table).cleaned()[name].tolist() == cells


def test_a_rare_name_stays_though_its_numbers_are_like_those_of_a_similar_name():
    countries = with_cell(["Ireland", "Spain"] * 30, 6, "Iceland")
    table = flats().assign(country=countries, warmth=np.tile([10, 25], 30) + flats(seed=1).floor)
    assert check(table).cleaned().country.tolist() == countries


def test_a_new_firm_may_be_in_a_town_of_the_same_name_in_another_state():
    table = flats().assign(
        firm=with_cell(np.repeat([*"abcdef"], 10), 0, "new"),
        town=np.repeat(["Portland", "Bangor", "Reno"], 20),
        state=with_cell(np.repeat(["OR", "ME", "NV"], 20), 0, "ME"),
    )
    pd.testing.assert_frame_equal(check(table).cleaned(), table)


def test_a_level_among_similar_names_is_not_misspelt_though_its_row_is_like_theirs():
    wards = with_cell(["Ward A", "Ward B"] * 30, 7, "Ward C")
    table = flats().assign(ward=wards, beds=np.tile([20, 60], 30) + flats(seed=1).floor)
    assert check(table).suspects.empty


def test_spelling_alone_makes_a_suspect_and_no_repair():
    table = flats().assign(side=with_cell(["North", "West", "Centre"] * 20, 6, "Nroth"))
    found = check(table)
    assert found.suspects[["row", "expected", "slip"]].to_numpy().tolist() == [
        [6, "North", "misspelt"]
    ]
    pd.testing.assert_frame_equal(found.cleaned(), table)


@pytest.mark.parametrize(("column", "typo"), [("firm", "Nortin Trading"), ("state", "xl")])
def test_the_rest_of_the_row_repairs_a_level(column, typo):
    firms = {"Norton": "al", "Kestrel": "ak", "Ashby": "ga", "Morton": "wy"}
    names = np.repeat(list(firms), [20, 19, 19, 2])
    true = flats().assign(firm=[f"{n} Trading" for n in names], state=[firms[n] for n in names])
    table = true.assign(**{column: with_cell(true[column], 3, typo)})
    pd.testing.assert_frame_equal(check(table).cleaned(), true)


def test_a_fraction_is_not_swapped_into_a_column_of_whole_numbers():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"price": rng.normal(45, 4, 80).round(2), "sales": rng.integers(30, 140, 80)}
    )
    table.loc[5] = [118.5, 41]
    assert check(table).cleaned().sales.tolist() == table.sales.tolist()


@pytest.mark.parametrize(("rows", "group"), [(700, 10), (100, 3)])
def test_a_small_group_that_agrees_with_itself_is_right(rows, group):
    rng = np.random.default_rng(1)
    use, plan = rng.normal(size=rows), rng.choice(["basic", "family"], rows).astype(object)
    plan[:group] = "corporate"
    bill = 10 + 2 * use + 20 * (plan == "corporate") + 0.5 * rng.normal(size=rows)
    found = check(pd.DataFrame({"use": use, "plan": plan, "bill": bill}))
    assert found.probability[:group].max(axis=None) < 0.5


def test_cells_that_cannot_be_read_are_suspects(tmp_path):
    days = pd.date_range("2023-01-01", periods=60, freq="3D").strftime("%Y-%m-%d")
    table = flats().assign(day=with_cell(days, 9, "2023-02-30")).astype(str)
    table.loc[7, ["area", "floor", "rent"]] = ["6o", "0", "845"]
    area, rows = copied_column(tmp_path, table, "area")
    assert (area[7], rows) == ("60", {7})
    assert copied_column(tmp_path, table, "day") == (table.day.tolist(), {9})


@pytest.mark.parametrize(
    "form",
    [
        lambda n: f"${n:,.2f}",
        lambda n: f"{n:,.2f} €".translate({44: 46, 46: 44}),
        lambda n: f"({n:.1f})",
        lambda n: f"{n / 100:.2f}%",
    ],
)
def test_a_repaired_number_is_written_like_its_column(form, tmp_path):
    true = flats()
    row = int(true.rent.argmax())
    table = true.assign(rent=with_cell([*map(form, true.rent)], row, form(10 * true.rent[row])))
    assert copied_column(tmp_path, table, "rent") == ([*map(form, true.rent)], {row})


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y", "%d %b %Y", "%Y-%m-%dT%H:%M:%SZ"])
def test_a_repaired_date_is_written_like_its_column(form, tmp_path):
    days = pd.Timestamp("2024-01-13") + pd.to_timedelta(flats().area, "D")
    texts = with_cell(days.dt.strftime(form), 20, days[20].replace(year=2042).strftime(form))
    cells, rows = copied_column(tmp_path, flats().assign(day=texts), "day")
    assert rows == {20} and cells == pd.to_datetime(cells, format=form).strftime(form).tolist()
    assert abs(pd.to_datetime(cells[20], format=form) - days[20]).days < 4


def test_a_workbooks_postcodes_keep_their_zeros(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["zip", *flats()])
    for line, row in enumerate(flats().to_numpy().tolist(), 2):
        book.active.append([2100 + line, *row])
        book.active.cell(line, 1).number_format = "00000"
    book.save(tmp_path / "table.xlsx")
    assert copied(tmp_path / "table.xlsx")[0][1][0] == "02102"


HEADER, *LINES = flats().to_csv(index=False).splitlines()


@pytest.mark.parametrize(
    "above",
    [
        ["Rents,,March 2025", HEADER],
        ["Rents,Leeds", "", HEADER],
        [HEADER, "m2,no.,EUR"],
        [HEADER, "-,,-"],
    ],
)
def test_titles_and_units_are_no_data_and_are_copied(above, tmp_path):
    (path := tmp_path / "table.csv").write_text("\n".join([*above, *LINES, "50,1,7300"]))
    copy, suspects = copied(path)
    assert suspects == {(len(above) + 61, "rent")}
    assert [",".join(row) for row in copy] == [*above, *LINES, "50,1,730"]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([HEADER, *(f"{line},ok" for line in LINES)], "line 2: there are 4 cells under 3 names"),
        ([HEADER, "50,730", *LINES], "line 2: there are 2 cells under 3 names"),
        ([HEADER, "size,level,price", *LINES], "line 1 or line 2 could be the header"),
    ],
)
def test_rows_that_could_be_read_two_ways_are_refused(lines, message, tmp_path, capsys):
    (path := tmp_path / "table.csv").write_text("\n".join(lines))
    with pytest.raises(SystemExit):
        copied(path)
    assert message in capsys.readouterr().err
