import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_t

from icl_dro import check
from icl_dro.tabular.cells import clusters


def people(rows=150, seed=0):
    rng = np.random.default_rng(seed)
    adult = rng.random(rows) < 0.5
    height = 120 + 55 * adult + 7 * rng.normal(size=rows)
    born = pd.Timestamp("2015-01-01") - pd.to_timedelta(
        11_000 * adult + rng.integers(0, 700, rows), "D"
    )
    frame = {
        "height": height.round(1),
        "span": (height + 2 * rng.normal(size=rows)).round(1),
        "weight": (1.4e-5 * height**3 * rng.lognormal(0, 0.05, rows)).round().astype(int),
        "group": np.where(adult, "adult", "child"),
        "born": born,
        "site": 4,
    }
    return pd.DataFrame(frame, index=[f"p{i}" for i in range(rows)])


def cells(found):
    return {(c.row, c.column): c.slip for c in found.suspects.itertuples()}


def test_each_kind_of_mistake_is_blamed_on_its_own_cell_and_undone():
    true = people()
    frame, other = true.copy(), {"adult": "child", "child": "adult"}
    frame.loc["p1", "weight"] *= 10
    frame.loc["p2", "span"] = round(true.span["p2"] / 2.54, 1)
    frame.loc["p3", ["height", "weight"]] = true.weight["p3"], round(true.height["p3"])
    frame.loc["p4", "group"] = other[true.group["p4"]]
    frame.loc["p5", "group"] = true.group["p5"][:-1]
    frame.loc["p6", "born"] += pd.Timedelta(days=36_500)
    frame.loc["p7", "span"], frame.loc["p8", "span"] = -999, np.nan
    before, found = frame.copy(), check(frame)

    assert cells(found) == {
        ("p1", "weight"): "10 times too large",
        ("p2", "span"): "2.54 times too small, as between inches and centimetres",
        ("p3", "height"): "swapped with weight",
        ("p3", "weight"): "swapped with height",
        ("p4", "group"): "",
        ("p5", "group"): "misspelt",
        ("p6", "born"): "",
        ("p7", "span"): "a code for a missing value",
    }
    assert found.suspects.probability.is_monotonic_decreasing
    assert found.expected.span["p8"] == pytest.approx(true.height["p8"], abs=3)
    cleaned = found.cleaned()
    pd.testing.assert_frame_equal(frame, before)
    pd.testing.assert_frame_equal(
        cleaned.drop(columns="born"),
        true.drop(columns="born").assign(span=true.span.mask(true.index == "p8")),
        atol=5,
    )
    assert abs(cleaned.born - true.born).max().days < 700
    pd.testing.assert_frame_equal(found.cleaned(1), frame)


@pytest.mark.parametrize("rows", [5, 20, 300])
def test_a_clean_table_has_hardly_a_suspect(rows, unchecked_shapes):
    assert np.mean([check(people(rows, seed)).probability > 0.5 for seed in range(4)]) < 0.005


def test_a_wrong_cell_that_is_ordinary_in_its_column():
    frame = people()
    child = frame.index[frame.group == "child"][0]
    frame.loc[child, "span"] = 171.3
    assert [*cells(check(frame))] == [(child, "span")]


def test_the_order_of_rows_and_columns_does_not_matter():
    frame = people(60)
    frame.iloc[3, 0] += 15
    one, other = check(frame).probability, check(frame.iloc[::-1, ::-1]).probability
    np.testing.assert_allclose(other.iloc[::-1, ::-1], one, atol=1e-4)


def test_text_among_numbers_and_tables_of_other_forms():
    frame = people(40)[["height", "span"]]
    typed = frame.astype(str).set_axis([0] * 40).set_axis(["a", "a"], axis=1)
    typed.iloc[5, 1] = "1l9.1"
    found = check(typed)
    assert cells(found) == {(0, "a"): "not a number"}
    assert float(found.cleaned().iloc[5, 1]) == pytest.approx(frame.height.iloc[5], abs=4)
    masked = np.ma.array(frame.to_numpy().copy(), mask=np.eye(40, 2))
    masked.data[0, 0], masked[9, 1] = 1e6, 1500
    assert [*cells(check(masked))] == [(9, 1)]
    assert [*cells(check(masked[:, 1:]))] == [(9, 0)]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (people(4), "has 4 rows"),
        (people()[["group", "site"]], "no column of numbers"),
        (people().assign(span=np.inf), "column 'span' holds infinity"),
        (np.zeros((10, 101)), "101 columns"),
    ],
)
def test_bad_input_is_named(table, message):
    with pytest.raises(ValueError, match=message):
        check(table)


def test_a_row_is_judged_by_the_student_density_of_the_other_rows():
    z = np.random.default_rng(0).normal(size=(30, 3)) @ np.triu(np.ones((3, 3)))
    fitted = clusters.Clusters.of(z, np.ones((30, 1)), np.eye(3), 2.0)
    found = fitted.judge(np.array([0]), z[:1], np.array([[False, True, False]]))

    pulls, others = fitted.pulls[1:, 0], z[1:]
    centre = pulls @ others / (pulls.sum() + 1)
    scatter = (others - centre).T * pulls @ (others - centre) + np.eye(3) + np.outer(centre, centre)
    for kept, density in (([0, 2], found.whole[0, 0]), ([2], found.without[0, 0, 0])):
        shape = scatter[np.ix_(kept, kept)] / (29.1 + 2)
        law = multivariate_t(centre[kept], shape, df=fitted.freedom)
        assert density == pytest.approx(law.logpdf(z[0, kept]))
