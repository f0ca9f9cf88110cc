import csv
import errno
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from icl_dro.tabular.command import comparison
from icl_dro.tabular.command.main import main
from icl_dro.tabular.command.tables import Hints, layout_of, training_table
from icl_dro.tabular.read import sheets

HEADER = ["id", "area", "town", "share", "sold", "note", "price"]


def rows(count=40, seed=0):
    rng = np.random.default_rng(seed)
    for i in range(count):
        area, town = round(rng.uniform(800, 2500), 1), str(rng.choice(["Aby", "Bek"]))
        price = round(area / 5 + 50 * (town == "Bek") + rng.normal() * 5 + 400 * (i == 4), 2)
        share = "" if i % 9 == 1 else round(rng.uniform(), 2)
        yield [i + 1, area, town, share, f"2024-03-{i % 28 + 1:02}", f"seen by {i}", price]


def as_text(table, delimiter=",", end="\n"):
    def quoted(cell):
        return f'"{cell}"' if delimiter in str(cell) else str(cell)

    return "".join(delimiter.join(map(quoted, row)) + end for row in table)


def changed(change, columns):
    return [
        HEADER,
        *(
            [change(c) if i in columns and c != "" else c for i, c in enumerate(row)]
            for row in rows()
        ),
    ]


CLEAN = as_text([HEADER, *rows()])
NUMBERS = (1, 3, 6)
VARIANTS = {
    "semicolons": as_text(changed(lambda c: str(c).replace(".", ","), NUMBERS), ";"),
    "tabs": as_text([HEADER, *rows()], "\t"),
    "bom and windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "blank rows": CLEAN.replace("\n1", "\n\n,,,,,,\n1"),
    "title": "Price, by town\nExported in March,,,,,,\n\n" + CLEAN,
    "footer": CLEAN + "Total,1,,,,,2\nSource: the land registry\n",
    "summaries": CLEAN + ",9,Total (40),,,,2\nMean,1,,,,,2\nSD,1,,,,,2\n",
    "bare total": CLEAN + f",,,,,,{sum(row[-1] for row in rows())}\n",
    "spaces": CLEAN.replace(",", " , "),
    "header case": CLEAN.replace("price", " PRICE").replace("area", "Area"),
    "na": re.sub(",,", lambda m: f",{['NA', 'n/a', '#N/A', 'null', '-'][m.start() % 5]},", CLEAN),
    "thousands": as_text(changed(lambda c: f"${c:,}", (1, 6))),
    "german thousands": as_text(
        changed(lambda c: f"{c:,} €".translate({44: 46, 46: 44}), NUMBERS), ";"
    ),
    "percent": as_text(changed(lambda c: f"{100 * c:.0f}%", (3,))),
    "day first": as_text(changed(lambda c: "/".join(c.split("-")[::-1]), (4,))),
    "trailing delimiters": CLEAN.replace("\n", ",,\n"),
}


def read(path, **hints):
    return training_table(
        sheets.read_sheet(sheets.Request(path, ["price"])), "price", Hints(**hints)
    )


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, unchecked_shapes):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "clean.csv").write_text(CLEAN)

    def run(*flags, status=0):
        try:
            main(flags)
        except SystemExit as stop:
            assert stop.code == status, capsys.readouterr().err
        else:
            assert status == 0
        return capsys.readouterr()

    return run


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", [*VARIANTS, "workbook"])
def test_a_file_as_people_save_it_reads_as_the_clean_one(name, tmp_path):
    path = tmp_path / ("book.xlsx" if name == "workbook" else "table.csv")
    if name == "workbook":
        book = openpyxl.Workbook()
        book.active.append(["About this book"])
        sheet = book.create_sheet("Sales")
        for row in [["Sales"], [], *changed(pd.Timestamp, (4,))]:
            sheet.append([None, *row])
        book.save(path)
    else:
        path.write_bytes(VARIANTS[name].encode())
    table = read(path)
    _, area, town, share, _, _, price = zip(*rows(), strict=True)
    share = np.array([s or np.nan if s == "" else s for s in share], float)
    days = 86400 * (np.arange(40) % 28) + pd.Timestamp("2024-03-01").timestamp()
    expected = np.c_[area, np.equal(town, "Aby"), share, np.isnan(share), days]
    weekend = np.isin(pd.to_datetime(days, unit="s").day_of_week, (5, 6))
    np.testing.assert_allclose(table.matrix, np.c_[expected, weekend], rtol=1e-12)
    assert table.y.tolist() == list(price)
    assert table.layout.left_out == {"id": "identifiers", "note": "identifiers or free text"}

    whole = layout_of(sheets.read_sheet(sheets.Request(path)), Hints())
    values = [whole.read(whole.columns[name], kind) for name, kind in whole.kinds.items()]
    np.testing.assert_allclose(np.transpose(values[::2]), np.c_[area, share, price])
    assert whole.left_out == table.layout.left_out


def test_the_report_and_the_files(run, tmp_path):
    (tmp_path / "table.csv").write_text("Houses\n\n" + CLEAN + "41,900,Aby,0.5,2024-03-02,x,\n")
    new = [row[:-1] for row in rows(4, seed=1)]
    for row, note in zip(new, ["=1+1", "@SUM(A1)", "-2+3", "-2.5"], strict=True):
        row[5] = note
    (tmp_path / "new.csv").write_text(as_text([["=ID", "AREA", *HEADER[2:-1]], *new], ";"))
    out, err = run(
        "table.csv", "--target", "Price", "--predict", "new.csv", "--out", "out.csv", "--plot"
    )

    assert "'price' is missing in line 44; left out" in err
    assert "Columns used: area, town (2 categories), share, sold (dates)" in out
    assert "Columns left out: id (identifiers), note (identifiers or free text)" in out
    line, value, expected, probability = map(float, re.search("probability\n(.*)", out)[1].split())
    assert "Suspect rows: 1 of 40" in out
    assert (line, value) == (8, list(rows())[4][-1])
    assert value - expected == pytest.approx(400, abs=15) and probability > 0.99
    errors = {name: float(e) for name, e in re.findall(r"(in-context|ridge|Huber) +([\d.]+) ", out)}
    assert errors["in-context"] < 7 < errors["ridge"]
    assert re.search(r"line 8: (price|area) is \S+ for about", out) and "boosting" in out

    with (tmp_path / "out.csv").open(newline="") as file:
        header, *written = csv.reader(file)
    assert header == ["'=ID", "AREA", *HEADER[2:-1], "prediction", "lower", "upper"]
    assert [row[5] for row in written] == ["'=1+1", "'@SUM(A1)", "'-2+3", "-2.5"]
    for row, source in zip(written, new, strict=True):
        prediction, lower, upper = map(float, row[6:])
        assert lower < source[1] / 5 + 50 * (source[2] == "Bek") < upper < prediction + 20
    assert (tmp_path / "table_fit.png").read_bytes().startswith(b"\x89PNG")


def test_a_shared_shift_is_pointed_out(run, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 3))
    for shifts, shared in (([5] * 12, True), (5 * np.arange(1, 13) * (-1) ** np.arange(12), False)):
        y = x.sum(1) + 0.3 * rng.normal(size=60) + np.pad(shifts, (0, 48))
        np.savetxt("shift.csv", np.c_[x, y], delimiter=",", header="a,b,c,y", comments="")
        out, _ = run("shift.csv", "--target=y")
        assert "Suspect rows: 12 of 60" in out
        assert bool(re.search(r"12 of them share a shift of about \+(4\.[89]|5)", out)) == shared


def test_it_says_when_a_rival_does_better(run, monkeypatch):
    fit = comparison.regression.fit
    # Only the folds, which have fewer rows, get a worse model.
    monkeypatch.setattr(
        comparison.regression, "fit", lambda x, y, *w: fit(x, y + 20 * (len(y) < 40), *w)
    )
    assert "Huber does better on this file" in run("clean.csv", "--target=price").out


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("price", "prize"), "no column 'price'; did you mean 'prize'"),
        (CLEAN.replace("share", "area"), "2 columns named 'area'"),
        (re.sub(r"\n3,[\d.]+", "\n3,12o5", CLEAN), "line 4, column 'area': '12o5' is not a number"),
        (re.sub(r"\n3,[\d.]+", "\n3,inf", CLEAN), "line 4, column 'area': 'inf' is infinite"),
        (
            re.sub(r"\n3,[\d.]+", "\n3,90 m2", CLEAN),
            "line 4, column 'area': '90 m2' is in another unit",
        ),
        (CLEAN.replace("seen by 7", "seen, by 7"), "line 9: there are 8 cells under 7 names"),
        (CLEAN.replace("seen by 7", '"seen by 7'), "line 9: a quote is opened and not closed"),
        (
            "a;price\n1.234;1\n2.500;2\n3;4\n",
            "'1.234' could be 1.234 or 1234. Correct it, or else give --decimal",
        ),
        ("a,price\n01/02/2024,1\n03/04/2024,2\n05/06/2024,4\n", "its day or its month first"),
        ("a,price\n9k,1\n900,2\n20k,3\n", "line 3, column 'a': '900' is in another unit"),
        (
            "a,price\n" + "".join(f"{n},1\nn.d.,2\nn.d.,2\n" for n in range(7)),
            "'n.d.' is not a number",
        ),
        ("a,price\n1,low\n2,high\n3,fair\n", "the target 'price' must hold numbers"),
        ("a,price\n1,2\n2,\n", "'price' has 1 values, and at least 3"),
        ("id,price\n1,2\n2,3\n3,5\n", "no column to predict 'price' from"),
        ("a,price\n", "no rows under its header"),
        ("\n\n", "is empty"),
        ("größe,price\n1,2\n".encode("cp1252"), "is not utf-8 text.*--encoding cp1252"),
        ("a,price\n" + "1,2\n" * 100_001, "more than 100,000 rows"),
    ],
    ids=lambda value: value if len(value) < 60 else "",
)
def test_a_bad_file_is_refused_by_its_cause(run, tmp_path, content, message):
    (tmp_path / "bad.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    assert re.search(message, run("bad.csv", "--target=price", status=2).err)


def test_hints_settle_what_is_ambiguous(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text(
        "a;b;c;d;price\n1.234;01/02/2024;1;1;1\n2.500;03/02/2024;2;x;2\n3;04/02/2024;1;3;4\n"
    )
    table = read(path, decimal=",", dates="day", categorical=["C"], ignore=["d"])
    assert table.x.a.tolist() == [1234, 2500, 3]
    assert table.x.b.dt.day.tolist() == [1, 3, 4]
    assert (table.layout.kinds["c"].name, table.layout.left_out) == (
        "categories",
        {"d": "--ignore"},
    )


def test_new_rows_in_another_dialect_are_not_guessed_at(run, tmp_path):
    (tmp_path / "new.csv").write_text("area;town;share;sold\n1,200;Aby;0;9999-12-31\n")
    flags = ("clean.csv", "--target=price", "--predict=new.csv", "--out=out.csv")
    assert "'1,200' could be 1.2 or 1200" in run(*flags, status=2).err
    assert "in the year 9999" in run(*flags, "--decimal=.").err
    assert pd.read_csv("out.csv").prediction[0] == pytest.approx(240, abs=10)


def test_no_input_is_overwritten(run, tmp_path):
    (tmp_path / "new.csv").write_text(CLEAN.replace("area", "size"))
    (tmp_path / "link.csv").symlink_to("clean.csv")
    flags = ("clean.csv", "--target=price", "--predict=new.csv")
    for out in ("clean.csv", "link.csv", "./new.csv"):
        assert "is never overwritten" in run(*flags, f"--out={out}", status=2).err
    assert "new.csv has no column 'area'" in run(*flags, "--out=out.csv", status=2).err
    assert (tmp_path / "clean.csv").read_text() == CLEAN
    assert not (tmp_path / "out.csv").exists()


def predict(run, new, *flags, status=0):
    Path("new.csv").write_text(new)
    ignored = ("--ignore", "town", "sold", "share")
    flags = ("clean.csv", "--target=price", "--predict=new.csv", "--out=out.csv", *ignored, *flags)
    return run(*flags, status=status)


def test_the_output_lines_up_with_the_new_rows_and_keeps_their_cells(run):
    new = "area;lower;code\n1.200,5;0,5;a,b\n;;\n\n2.000;-1,25;1,2\n;;\n\n"
    assert "lines 3, 4, 6: blank" in predict(run, new).err
    header, first, *rest = csv.reader(Path("out.csv").read_text().splitlines())
    assert header == ["area", "lower", "code", "prediction", "prediction_lower", "prediction_upper"]
    assert first[:3] == ["1.200,5", "0,5", "a,b"]
    assert [row[:3] for row in rest] == [[""] * 3, [], ["2.000", "-1,25", "1,2"], [""] * 3]
    assert rest[0] == [""] * 6
    assert [float(first[3]), float(rest[2][3])] == pytest.approx([265, 425], abs=25)


def test_a_gap_in_a_single_new_column_keeps_its_row(run):
    predict(run, "area\n1200,5\n\n2000\n")
    found = pd.read_csv("out.csv")
    assert found.area.fillna("").tolist() == ["1200,5", "", "2000"]
    np.testing.assert_allclose(found.prediction, [265, np.nan, 425], atol=25)


def test_an_earlier_prediction_is_not_passed_off_as_the_new_one(run):
    assert "has a column 'prediction'" in predict(run, "area,Prediction\n900,1\n", status=2).err


def test_a_failure_to_write_one_file_leaves_the_other_as_it_was(run, tmp_path, monkeypatch):
    def write_bytes(path, content, write=Path.write_bytes):
        write(path, content[:9])
        if ".png" in path.name:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_bytes)
    Path("out.csv").write_text("earlier")
    assert "No space left" in predict(run, "area\n900\n", "--plot", status=2).err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["clean.csv", "new.csv", "out.csv"]
    assert Path("out.csv").read_text() == "earlier"


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666])
def test_a_replaced_file_keeps_its_permissions_and_its_link(run, mode):
    Path("real.csv").touch()
    Path("real.csv").chmod(mode)
    Path("copy.csv").symlink_to("real.csv")
    run("clean.csv", "--cleaned=copy.csv")
    assert Path("real.csv").stat().st_mode & 0o777 == mode
    assert Path("copy.csv").is_symlink() and Path("real.csv").read_text().startswith("id,area")


def test_a_folder_that_cannot_be_written_is_refused_before_the_fit(run, monkeypatch):
    out, err = run("clean.csv", "--target=price", "--plot=clean.csv/plots/fit.png", status=2)
    assert not out and re.search("cannot write to .*clean.csv/plots: Not a directory", err)

    # Permissions do not bind root, as whom tests often run.
    def refuse(dir):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)
    out, err = predict(run, "area\n900\n", status=2)
    assert not out and re.search("cannot write to .*: Read-only", err)


def test_forced_columns_reach_the_fit(run):
    Path("table.csv").write_text(CLEAN.replace("price", "$ per $_").replace("2024-03-", "202403"))
    flags = ("--as-number=id", "--as-date=sold", "--categorical=note", "--plot=fit.svg")
    out, err = run("table.csv", "--target=$ per $_", *flags)
    assert "id, area, town (2 categories), share, sold (dates), note (40 categories)" in out
    assert "left out" not in out + err


def test_the_order_of_columns_and_rows_does_not_change_the_comparison(unchecked_shapes):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30, 3))
    y = (x.sum(1) + rng.normal(size=30)).round()  # Ties leave the order of rows to x.
    job = comparison.Regression(0)
    first, second = comparison.compare(x, y, job), comparison.compare(x[::-1, ::-1], y[::-1], job)
    assert second.scores["RMSE"] == pytest.approx(first.scores["RMSE"], rel=1e-3)


def rmse_of_ours(out):
    return float(re.search(r"in-context +\S+ +(\S+)", out)[1])


def test_validation_by_group_and_forward_shows_what_random_folds_hide(run):
    rng, day = np.random.default_rng(0), np.arange(48)
    site, effects = day // 6, np.array([3, -9, 12, 0, -6, 15, -12, 6])
    frame = pd.DataFrame({"site": [f"site {s}" for s in site], "day": day, "a": rng.random(48)})
    frame.assign(y=effects[site] + 0.3 * rng.normal(size=48)).to_csv("sites.csv", index=False)
    flags = ("sites.csv", "--target=y", "--ignore=day")
    assert rmse_of_ours(run(*flags).out) < 3
    for flag, title in (("--group=site", "by site"), ("--forward=day", "forward in day")):
        out = run(*flags, flag).out
        assert title in out and rmse_of_ours(out) > 0.8 * effects.std()
    assert "needs a column of dates or numbers" in run(*flags, "--forward=site", status=2).err
    assert (
        "'share' is missing in lines 3,"
        in run("clean.csv", "--target=price", "--group=share", status=2).err
    )


def test_a_target_of_two_words_is_classified(run):
    x = np.linspace(-3, 3, 60).round(2)
    words = np.where((x > 0) != (np.arange(60) == 57), "Pass", "fail")
    pd.DataFrame({"mark": x, "result": words}).to_csv("exam.csv", index=False)
    Path("new.csv").write_text("mark\n-2\n0\n2\n")
    out = run("exam.csv", "--target=result", "--predict=new.csv", "--out=out.csv").out
    assert "0 stands for fail, and 1 stands for Pass" in out and "log loss" in out
    assert re.search(r"Suspect rows: 1 of 60\n.*\n +59 ", out)
    found = pd.read_csv("out.csv")
    assert found.prediction.tolist() == pytest.approx([0, 0.5, 1], abs=0.15)
    assert (found.lower.tolist(), found.upper.tolist()) == ([0, 0, 1], [0, 1, 1])
    assert found.predicted_class[[0, 2]].tolist() == ["fail", "Pass"]


def test_without_a_target_it_checks_cells_and_writes_a_cleaned_copy(run):
    table = changed(lambda c: f"{100 * c:.0f}%", (3,))
    table[20][1], table[30][3], table[9][5] = round(10 * table[20][1]), "n.d.", "=1+1"
    table[5][6] = round(table[5][6] - 400, 2)
    text = "Houses\n\n" + as_text(table)
    Path("table.csv").write_text(text)
    out = run("table.csv", "--out=cells.csv", "--cleaned=copy.csv", "--plot").out
    assert re.search(r"23 +area .* 10 times too large", out)
    cells = pd.read_csv("cells.csv")
    assert {*zip(cells.line, cells.column, strict=True)} == {(23, "area"), (33, "share")}

    title, blank, *copy = csv.reader(Path("copy.csv").read_text().splitlines())
    assert (title, blank) == (["Houses"], [])
    differ = np.argwhere(np.array(copy) != np.array(table, str)).tolist()
    assert differ == [[9, 5], [20, 1]]
    assert float(copy[20][1]) == table[20][1] / 10 and copy[9][5] == "'=1+1"
    assert Path("table.csv").read_text() == text and Path("table_map.png").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--cleaned=clean.csv"], "is never overwritten"),
        (["--cleaned=a.csv", "--out=./a.csv"], "name the same file"),
        (["--cleaned=a.csv", "--target=price"], "does not go with --target"),
        (["--group=town"], "--group needs --target"),
        (["--ignore", "area", "share", "sold", "price"], "no column of numbers or dates"),
    ],
)
def test_a_check_that_cannot_be_done_is_refused(run, flags, message):
    assert message in run("clean.csv", *flags, status=2).err


def test_a_file_without_names_is_refused(run):
    Path("bare.csv").write_text("1,2\n3,4\n" * 5)
    assert "line 1: these are numbers" in run("bare.csv", status=2).err


def test_it_runs_as_a_module(tmp_path):
    (tmp_path / "table.csv").write_text(CLEAN)
    line = [sys.executable, "-m", "icl_dro.tabular", tmp_path / "table.csv", "--target", "price"]
    assert "Suspect rows: 1 of 40" in subprocess.check_output(line, text=True, timeout=100)
