"""The estimators, the check and the command read a cell alike."""

import numpy as np
import pandas as pd
import pytest

from icl_dro import InContextClassifier, InContextRegressor, check
from icl_dro.core.errors import UsageError

pytestmark = pytest.mark.usefixtures("unchecked_shapes")

RNG = np.random.default_rng(0)
SIZE, NOISE = RNG.integers(200, 1500, 60), RNG.normal(size=60)
START = pd.Timestamp("2023-01-13")
FORMS = {
    "money": lambda n: f"${n / 10:.2f}",
    "thousands": lambda n: f"{n:,}",
    "decimal comma": lambda n: f"{n / 10:.1f}".replace(".", ","),
    "percent": lambda n: f"{n / 100}%",
    "unit": lambda n: f"{n} kg",
    "duration": lambda n: f"{n // 60}:{n % 60:02}:00",
    "zulu": lambda n: f"{START + pd.Timedelta(minutes=n):%Y-%m-%dT%H:%M:%SZ}",
    "day first": lambda n: f"{START + pd.Timedelta(days=n):%d/%m/%Y}",
}


@pytest.mark.parametrize("name", FORMS)
def test_text_is_read_as_in_a_file(name, reader):
    table = pd.DataFrame({"x": [*map(FORMS[name], SIZE.tolist())], "y": SIZE + NOISE})
    found = InContextRegressor().fit(table[["x"]][:45], table.y[:45]).predict(table[["x"]][45:])
    np.testing.assert_allclose(found, SIZE[45:], atol=3)
    in_a_file = reader.table(table.to_csv(index=False)).matrix[:, 0]
    assert np.corrcoef(in_a_file, SIZE)[0, 1] == pytest.approx(1, abs=1e-12)
    table.loc[4, "y"] *= 10
    assert check(table).suspects[["row", "column"]].to_numpy().tolist() == [[4, "y"]]


def test_a_number_that_could_be_read_two_ways_is_refused():
    x = pd.DataFrame({"x": [f"{size + 1000:,}".replace(",", ".") for size in SIZE]})
    with pytest.raises(UsageError, match=r"column 'x', position 0: .* could be"):
        InContextRegressor().fit(x, NOISE)


def test_a_plain_number_is_not_taken_for_a_percentage():
    model = InContextRegressor().fit(pd.DataFrame({"x": [f"{n}%" for n in SIZE]}), SIZE + NOISE)
    with pytest.raises(UsageError, match="held numbers in %, and now has the dtype int"):
        model.predict(pd.DataFrame({"x": [500]}))


@pytest.mark.parametrize(("library", "make"), [("polars", "DataFrame"), ("pyarrow", "table")])
def test_other_frames_are_matched_by_name(library, make):
    frame = getattr(pytest.importorskip(library), make)
    days = np.datetime64("2023-01-01", "us") + np.arange(60) * np.timedelta64(1, "D")
    columns = {"size": SIZE, "kind": ["oak", "elm"] * 30, "day": days}
    y = SIZE + np.tile([300, 0], 30) + 5 * np.arange(60) + NOISE
    model = InContextRegressor().fit(frame(columns), y)
    np.testing.assert_allclose(model.predict(frame(dict(reversed(columns.items())))), y, atol=4)
    with pytest.raises(UsageError, match="lacks column 'kind'"):
        model.predict(frame({"size": SIZE, "day": days}))
    assert [*check(frame(columns)).probability] == [*columns]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("levels", "new"),
    [
        (["AA", "Aa", "aa"], ["AA", "Aa", "aa"]),
        (["north", "south", "east"], ["North", " SOUTH ", "East"]),
        (["b", "B", "c"], ["b", "B", "C"]),
    ],
)
def test_letter_case_counts_only_where_the_table_shows_that_it_does(levels, new):
    x = pd.DataFrame({"size": SIZE, "kind": levels * 20})
    model = InContextRegressor().fit(x, SIZE + np.tile([300, 0, -300], 20) + NOISE)
    found = model.predict(pd.DataFrame({"size": 700, "kind": new}))
    assert found == pytest.approx([1000, 700, 400], abs=3)


def test_a_class_called_none(reader):
    damp = np.where(SIZE < 800, "None", "Mild")
    table = reader.table(pd.DataFrame({"x": SIZE, "y": damp}).to_csv(index=False))
    assert len(table.y) == 60 and [*table.classes.values()] == ["Mild", "None"]
    assert InContextClassifier().fit(SIZE[:, None], damp).predict([[300]]) == ["None"]
    with pytest.raises(UsageError, match="just two words, and it has 'Mild', 'None', 'Severe'"):
        reader.table(pd.DataFrame({"x": SIZE, "y": [*damp[1:], "Severe"]}).to_csv(index=False))


def test_minus_99_in_a_new_row():
    balance = np.linspace(-80, 300, 60)
    model = InContextRegressor().fit(balance[:, None], 2 * balance + NOISE)
    assert model.predict([[-99]]) == pytest.approx([-198], abs=2)
    # Beside no other negative value, it may be either.
    model.fit(balance[:, None] + 90, 2 * balance + NOISE)
    with pytest.raises(UsageError, match="holds -99, which may be a code"):
        model.predict([[-99]])


def test_the_same_moments_in_another_time_zone():
    times = pd.date_range("2023-03-01", periods=120, freq="5h", tz="Asia/Tokyo")
    load = 10 * np.sin(2 * np.pi * times.hour.to_numpy() / 24)
    model = InContextRegressor().fit(pd.DataFrame({"time": times}), load + np.tile(NOISE, 2) / 4)
    for new in (times.tz_convert("UTC"), times.tz_convert("America/Lima").map(str)):
        np.testing.assert_allclose(model.predict(pd.DataFrame({"time": new})), load, atol=0.5)
    model.fit(pd.DataFrame({"time": times.tz_localize(None)}), load)
    with pytest.raises(UsageError, match="had no time zone"):
        model.predict(pd.DataFrame({"time": times}))
