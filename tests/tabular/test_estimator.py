import datetime
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import icl_dro
from icl_dro import InContextRegressor
from icl_dro.tabular.fit import contexts


def dirty(rows=50, seed=0):
    """A skewed, a whole, a mostly-zero and a gappy column, and a tenth of the targets wrong."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(rows, 4))
    x = np.c_[np.exp(z[:, 0]), z[:, 1].round(), (z[:, 2] > 1) * z[:, 2], z[:, 3]]
    y = np.exp((z[:, 0] + z[:, 1] + x[:, 2]) / 3) + 0.2 * rng.normal(size=rows)
    x[rng.random(rows) < 0.1, 3] = np.nan
    y[: rows // 10] += 9
    return x, y


def houses(rows=120, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "area": rng.uniform(40, 200, rows),
            "town": rng.choice(["Aby", "Bek", "Cor"], rows),
            "garden": rng.random(rows) < 0.4,
            "rooms": pd.array(rng.integers(1, 6, rows), "Int64"),
            "sold": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.uniform(0, 100, rows), "D"),
        }
    )
    days = (frame.sold - pd.Timestamp("2024-01-01")).dt.total_seconds() / 86400
    mean = 2 * frame.area + 50 * (frame.town == "Bek") + 30 * frame.garden + 0.5 * days
    frame.loc[::9, "rooms"] = pd.NA
    return frame, mean + 5 * rng.normal(size=rows), mean


def everything(model, x):
    return np.stack([model.predict(x), *model.predict_interval(x)])


@pytest.mark.parametrize("estimator", [InContextRegressor, icl_dro.InContextClassifier])
def test_scikit_learns_own_checks(estimator, unchecked_shapes):
    with warnings.catch_warnings(action="ignore"):
        check_estimator(estimator())


def test_weights_choose_between_two_lines():
    rng = np.random.default_rng(0)
    x, upper = rng.normal(size=(60, 1)), np.arange(60) % 2
    y = x[:, 0] + upper + 0.5 * rng.normal(size=60)
    for weights in (1 + 9.0 * upper, 1.0 * upper):
        expected = RidgeCV().fit(x, y, weights).predict([[0]])
        assert InContextRegressor().fit(x, y, weights).predict([[0]]) == pytest.approx(
            expected, abs=0.1
        )


@pytest.mark.parametrize("as_text", [False, True])
def test_a_date_gives_a_trend_a_weekday_and_a_season(as_text, unchecked_shapes):
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.permutation(1100)[:250], "D")
    mean = (
        (days - days.min()).days / 400
        + 2.0 * (days.day_of_week > 4)
        + np.cos(days.day_of_year / 58.1)
    )
    x = pd.DataFrame({"day": days.strftime("%Y-%m-%d") if as_text else days})
    model = InContextRegressor().fit(x[:150], mean[:150] + 0.2 * rng.normal(size=150))
    assert np.std(model.predict(x[150:]) - mean[150:]) < 0.1


@pytest.mark.parametrize("symmetric", [False, True])
def test_order_units_and_sign_do_not_matter(symmetric):
    (x, y), (queries, _), rng = dirty(), dirty(seed=1), np.random.default_rng(2)
    # A target of one sign has a floor at zero, which an offset would move.
    y = 1.0 * (y > np.median(y)) if symmetric else y - 1
    model = InContextRegressor().fit(x, y)
    expected = everything(model, queries)

    def check(found, tolerance=1e-6):
        np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)

    rows, columns = rng.permutation(50), rng.permutation(4)
    shuffled = InContextRegressor().fit(x[rows][:, columns], y[rows])
    check(everything(shuffled, queries[:, columns]))
    np.testing.assert_allclose(
        shuffled.outlier_probability_, model.outlier_probability_[rows], atol=1e-9
    )
    check(np.concatenate([everything(model, query[None]) for query in queries], 1))
    scale, offset = np.array([1e-12, 1e12, -3, 1]), np.array([0, 5e12, 100, 1.7e9])
    check(
        everything(InContextRegressor().fit(x * scale + offset, y), queries * scale + offset), 1e-5
    )
    for scale, offset in ((1e-12, 0), (1e12, 1e13), (1, 1.7e9)):
        moved = InContextRegressor().fit(x, y * scale + offset)
        check((everything(moved, queries) - offset) / scale, 1e-5)
    check(-everything(InContextRegressor().fit(x, -y), queries)[[0, 2, 1]], 1e-9)


def test_numpy_agrees_with_the_model_that_was_trained():
    (x, y), (queries, _) = dirty(), dirty(seed=1)
    model, trained = contexts.contexts_of(x, y), icl_dro.load(contexts.PRETRAINED)
    # Masked rows, whatever they hold, have no effect.
    padded = (
        np.r_[x, [[1e9, np.nan, 0, 0]] * 3],
        np.r_[y, np.nan, 1e9, 0],
        queries,
        np.arange(53) < 50,
    )
    np.testing.assert_allclose(trained(*padded), model.answer(queries).mean, atol=5e-3)


def test_a_frame_with_every_kind_of_column():
    (x, y, _), (new, _, mean) = houses(), houses(seed=1)
    y[[3, 40]] *= 10
    model = pickle.loads(pickle.dumps(InContextRegressor().fit(x, y)))
    assert np.sqrt(np.mean((model.predict(new) - mean) ** 2)) < 2.5
    assert np.flatnonzero(model.outlier_probability_ > 0.5).tolist() == [3, 40]
    assert model.loo_prediction_[[3, 40]] == pytest.approx(y[[3, 40]].to_numpy() / 10, abs=20)
    area, town, garden, rooms, sold = model.slopes_
    assert [area, garden, 86400 * sold] == pytest.approx([2, 30, 0.5], rel=0.12)
    assert np.isnan(town) and abs(rooms) < 1
    np.testing.assert_array_equal(model.predict(new[new.columns[::-1]]), model.predict(new))
    as_category = InContextRegressor().fit(x.astype({"town": "category"}), y)
    np.testing.assert_array_equal(as_category.predict(new), model.predict(new))
    with pytest.warns(UserWarning, match="column 'town' has levels .* 'Dun'"):
        assert abs(model.predict(new.assign(town="Dun")) - mean).max() < 60


def test_text_is_never_silently_misread():
    x, y, _ = houses()
    typed = x.assign(
        area=x.area.astype(str).mask(x.index == 5, "12o"), name=[f"h{i}" for i in x.index]
    )
    with pytest.warns(UserWarning) as caught:
        model = InContextRegressor().fit(typed, y)
    assert "column 'name' is left out" in str(caught[0].message)
    assert "column 'area' holds numbers, but also text such as '12o'" in str(caught[1].message)
    assert model.slopes_[0] == pytest.approx(2, rel=0.05)
    assert model.predict(typed[5:6])[0] == pytest.approx(model.predict(typed)[5])


@pytest.mark.parametrize("dtype", [float, int, object, str])
def test_masked_cells_are_missing(dtype):
    x, y = dirty()
    gaps, x = np.isnan(x), np.nan_to_num(10 * x, nan=3).round()
    masked, missing = np.ma.array(x.astype(dtype), mask=gaps), np.where(gaps, np.nan, x)
    model, expected = (InContextRegressor().fit(table, y) for table in (masked, missing))
    for queries in (masked, list(masked)):
        np.testing.assert_allclose(model.predict(queries), expected.predict(missing))
    with pytest.raises(ValueError, match="target y holds NaN, at position 4"):
        model.fit(x, np.ma.array(y, mask=np.arange(50) == 4))


def test_na_is_a_level_apart_from_a_missing_cell():
    x = pd.DataFrame({"region": ["NA", "EU", None] * 10, "size": np.arange(30)})
    with pytest.warns(UserWarning, match="'' and 'NA' as separate levels"):
        model = InContextRegressor().fit(x, x["size"] + 40 * (x.region == "NA"))
    new = pd.DataFrame({"region": ["NA", None, "n/a", "null"], "size": 5})
    assert model.predict(new) == pytest.approx([45, 5, 5, 5], abs=0.5)


@pytest.mark.parametrize(
    ("make", "seconds"),
    [
        (lambda n: datetime.date(1500, 1, 1 + n), 86400),
        (lambda n: datetime.datetime(2500, 1, 1, n, tzinfo=datetime.UTC), 3600),
        (lambda n: pd.Period(year=1500, month=1, day=1 + n, freq="D"), 86400),
        (lambda n: datetime.time(1, n), 60),
    ],
)
def test_far_dates_and_times_of_day_are_seconds(make, seconds):
    x = pd.DataFrame({"when": [*map(make, range(20)), None]})
    model = InContextRegressor().fit(x, [*range(20), 10])
    assert seconds * model.slopes_[0] == pytest.approx(1, rel=0.02)


def test_pipelines_and_cross_validation():
    x, y = dirty(100)
    pipeline = make_pipeline(StandardScaler(), InContextRegressor())
    scores = cross_val_score(pipeline, x, y, scoring="neg_median_absolute_error")
    assert -scores[1:].mean() < 0.25


def test_sure_outliers_still_rank():
    x, y = dirty()
    y[:5] += [0, 30, 0, 3000, 0]
    probability = InContextRegressor().fit(x, y).outlier_probability_
    assert probability.dtype == np.float64
    assert probability[3] > probability[1] > probability[[0, 2, 4]].max() > probability[5:].max()


@pytest.mark.parametrize("level", [0.5, 0.9, 0.98])
def test_intervals_cover_clean_rows(level, unchecked_shapes):
    covered = []
    for seed in range(0, 60, 2):
        x, y = (part[20:] for part in dirty(200, seed + 1))
        lower, upper = InContextRegressor().fit(*dirty(seed=seed)).predict_interval(x, level)
        covered.append((lower <= y) & (y <= upper))
    assert np.mean(covered) == pytest.approx(level, abs=0.02 + (1 - level) / 6)


@pytest.mark.parametrize("curved", [False, True])
def test_a_table_too_long_for_one_context(curved, monkeypatch, unchecked_shapes):
    monkeypatch.setattr(contexts, "CONTEXT_ROWS", 128)
    rng = np.random.default_rng(0)
    x = rng.normal(size=(7000, 8))
    mean = x.sum(1) + 2 * curved * np.sin(2 * x[:, 0])
    y = mean + 0.5 * rng.normal(size=7000)
    ridge = RidgeCV().fit(x[300:5000], y[300:5000])
    seen = y[:5000] + 12 * (np.arange(5000) < 300)
    model = InContextRegressor().fit(x[:5000], seen)

    ours, ridges = (
        np.sqrt(np.mean((m.predict(x[5000:]) - mean[5000:]) ** 2)) for m in (model, ridge)
    )
    assert ours < (0.3 if curved else 1.1) * ridges
    assert np.mean((model.outlier_probability_ > 0.5) != (seen != y[:5000])) < 0.002
    backwards = InContextRegressor().fit(x[4999::-1], seen[::-1])
    np.testing.assert_allclose(
        backwards.predict(x[5000:5050]), model.predict(x[5000:5050]), atol=1e-6
    )
    lower, upper = model.predict_interval(x[5000:])
    assert np.mean((lower < y[5000:]) & (y[5000:] < upper)) == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda m, x, y: m.fit(x.assign(area=np.inf), y), "column 'area' holds infinity"),
        (lambda m, x, y: m.predict(x.assign(area=-np.inf)), "column 'area' holds infinity"),
        (lambda m, x, y: m.fit(x, y.rename("price") / 0), r"target y \('price'\) holds infinity"),
        (lambda m, x, y: m.fit(x, y.mask(x.garden)), "target y holds NaN"),
        (lambda m, x, y: m.predict(x.drop(columns="town")), "lacks column 'town'"),
        (lambda m, x, y: m.predict(x.assign(extra=1)), "has column 'extra'"),
        (lambda m, x, y: m.predict(x.assign(area="big")), "column 'area' held numbers"),
        (lambda m, x, y: m.predict(x.assign(area=x.sold)), "column 'area' held numbers"),
        (lambda m, x, y: m.predict_interval(x, 90), "level must lie between 0 and 1"),
        (lambda m, x, y: m.fit(np.zeros((100_001, 1)), np.zeros(100_001)), "100,001 rows"),
        (lambda m, x, y: m.fit(np.zeros((5, 101)), np.zeros(5)), "101 columns"),
    ],
)
def test_bad_input_is_named_and_leaves_the_fit_as_it_was(act, message):
    x, y, _ = houses(30)
    model = InContextRegressor().fit(x, y)
    before = model.predict(x)
    with pytest.raises(ValueError, match=message):
        act(model, x, y)
    np.testing.assert_array_equal(model.predict(x), before)
