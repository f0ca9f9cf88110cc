"""Tables on which a robust regressor is apt to go wrong.

Unless a test says otherwise there are 60 rows and three normal columns, y is their sum plus noise
of sd 0.3, and the figure is the RMSE against the noise-free function, averaged over seeds.
"""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import RidgeCV

from icl_dro import InContextRegressor

pytestmark = pytest.mark.usefixtures("unchecked_shapes")


def tables(count=10, rows=60, columns=3, noise=0.3):
    for seed in range(count):
        rng = np.random.default_rng(1000 + seed)
        x, queries = rng.normal(size=(rows, columns)), rng.normal(size=(200, columns))
        yield rng, x, x.sum(1) + noise * rng.normal(size=rows), queries


def fit(x, y):
    return InContextRegressor().fit(x, y)


def rmse(model, queries, truth):
    return np.sqrt(np.mean((model.predict(queries) - truth) ** 2))


def flagged(model):
    return model.outlier_probability_ > 0.5


def test_the_plain_case():
    assert np.mean([rmse(fit(x, y), q, q.sum(1)) for _, x, y, q in tables()]) < 0.11


def test_a_long_tail_is_part_of_the_mean():
    means = [
        fit(x, np.exp(0.5 * x[:, 0] + rng.normal(size=60))).predict(q).mean()
        for rng, x, _, q in tables(30)
    ]
    assert 1.5 < np.mean(means) < 2.1  # The true mean is exp(5 / 8) = 1.87.


def flag(rng, x):
    return (1.0 * (x[:, 0] > 1),) * 2


def censored(rng, x):
    return (np.maximum(x[:, 0] + x[:, 1] - 1.2, 0),) * 2


def seldom(rng, x):
    size = np.exp(0.5 * x[:, 0])
    return (rng.random(len(x)) < 0.2) * size * rng.exponential(size=len(x)), 0.2 * size


@pytest.mark.parametrize("target", [flag, censored, seldom])
def test_a_target_that_is_mostly_zero(target):
    found = []
    for rng, x, _, q in tables(20):
        y, truth = target(rng, x)[0], target(rng, q)[1]
        model, ridge = fit(x, y), RidgeCV().fit(x, y)
        found.append([flagged(model).mean(), rmse(model, q, truth), rmse(ridge, q, truth)])
    share, ours, ridge = np.mean(found, 0)
    assert share < 0.05
    assert ours <= ridge


@pytest.mark.parametrize("jitter", [0, 1e-9, 1e-4])
def test_rows_entered_three_times(jitter):
    found = []
    for rng, x, y, q in tables(noise=1):
        copies = np.repeat(x, 3, 0) + jitter * rng.normal(size=(180, 3))
        found.append([rmse(m, q, q.sum(1)) for m in (fit(copies, np.repeat(y, 3)), fit(x, y))])
    tripled, single = np.mean(found, 0)
    assert tripled < 1.1 * single


def test_which_rounded_copy_comes_first_does_not_matter():
    rng, x, y, q = next(tables(rows=20))
    x, y = np.tile(x, (3, 1)) + 1e-4 * rng.normal(size=(60, 3)), np.tile(y, 3)
    np.testing.assert_allclose(fit(x[::-1], y[::-1]).predict(q), fit(x, y).predict(q), atol=1e-9)


def test_true_replicates_count():
    found = []
    for rng, x, y, q in tables(rows=20, noise=1):
        thrice = np.repeat(x, 3, 0)
        models = (fit(thrice, thrice.sum(1) + rng.normal(size=60)), fit(x, y))
        found.append([rmse(model, q, q.sum(1)) for model in models])
    replicated, single = np.mean(found, 0)
    assert replicated < 0.8 * single


@pytest.mark.parametrize("noise", [0, 1])
def test_a_line_far_outside_its_rows(noise):
    t = np.arange(60.0)
    for rng, *_ in tables(3):
        model = fit(t[:, None], 2 * t + noise * rng.normal(size=60))
        with pytest.warns(UserWarning, match="column 0 lies far outside"):
            assert model.predict([[600]])[0] == pytest.approx(1200, rel=0.02)


@pytest.mark.parametrize("low", [-2, 1, 5])
def test_a_column_with_six_values_that_are_not_zero(low):
    errors = []
    for rng, x, y, q in tables():
        seen, asked = np.pad(rng.uniform(low, low + 4, 6), (0, 54)), rng.uniform(low, low + 4, 200)
        errors.append(
            rmse(fit(np.c_[x, seen], y + 3 * seen), np.c_[q, asked], q.sum(1) + 3 * asked)
        )
    assert np.mean(errors) < 0.3


@pytest.mark.parametrize(
    "column", [np.ones(60), np.r_[[0.1 + 0.2] * 30, [0.3] * 30], [np.nan] * 60]
)
def test_a_constant_or_empty_column_changes_nothing(column):
    _, x, y, q = next(tables())
    model = fit(np.c_[x, column], y)
    np.testing.assert_allclose(model.predict(np.c_[q, [1.01] * 200]), fit(x, y).predict(q))
    assert model.slopes_[3] == 0


def test_a_repeated_column():
    errors = [
        rmse(fit(np.c_[x, x[:, 0]], y), np.c_[q, q[:, 0]], q.sum(1)) for _, x, y, q in tables()
    ]
    assert np.mean(errors) < 0.13


@pytest.mark.parametrize("value", [-999, 3000, 1e8, 1e30, -1e300])
def test_one_wild_target(value):
    errors = []
    for _, x, y, q in tables():
        with warnings.catch_warnings(action="ignore"):
            model = fit(x, np.r_[value, y[1:]])
        errors.append(rmse(model, q, q.sum(1)))
        assert model.outlier_probability_[0] > 0.99
    assert np.mean(errors) < 0.13


@pytest.mark.parametrize("value", [-999, 1e30])
def test_one_wild_cell(value):
    errors = []
    for _, x, y, q in tables():
        x[7, 1] = value
        with pytest.warns(UserWarning, match="column 1 holds .* in one cell"):
            model = fit(x, y)
        errors.append(rmse(model, q, q.sum(1)))
        assert flagged(model)[7]
    assert np.mean(errors) < 0.13
    with pytest.warns(UserWarning, match="column 2 holds"):
        assert abs(model.predict([[1, 1, value]])[0] - 2) < 1


@pytest.mark.parametrize("size", [0.5, 1e-3])
def test_an_exact_fit_with_three_wrong_rows(size):
    for _, x, y, q in tables(noise=0):
        y[:3] += size
        model = fit(x, y)
        assert rmse(model, q, q.sum(1)) < size / 250
        assert np.ptp(model.predict_interval(q), axis=0).mean() < size / 250
        assert np.flatnonzero(flagged(model)).tolist() == [0, 1, 2]


def test_a_bend_without_noise_is_seldom_taken_for_errors():
    models = [fit(x, x[:, 0] + 2 * np.maximum(x[:, 0] - 1, 0)) for _, x, _, _ in tables(columns=1)]
    assert np.mean([flagged(model) for model in models]) < 0.05  # 16% of rows are past the bend.


@pytest.mark.parametrize(("code", "offset"), [(-999, 0), (9999, 0), (-99, 500), (1234, 0)])
def test_a_code_in_a_third_of_a_column(code, offset):
    _, x, y, q = next(tables())
    x, q = (pd.DataFrame(100 * a + offset if offset else a, columns=[*"abc"]) for a in (x, q))
    with pytest.warns(UserWarning, match=f"column 'b' holds {code} in 20 cells"):
        coded = fit(x.assign(b=x.b.mask(x.index < 20, code)), y)
    missing = fit(x.assign(b=x.b.mask(x.index < 20)), y)
    np.testing.assert_allclose(coded.predict(q), missing.predict(q))


def test_codes_that_would_hide_one_another():
    _, x, y, q = next(tables())
    coded, missing = x.copy(), x.copy()
    coded[:20, 0], missing[:20, 0] = np.repeat([-99, -888, -999, 999, 1e30], 4), np.nan
    with pytest.warns(UserWarning, match="column 0 holds .* in 20 cells"):
        np.testing.assert_allclose(fit(coded, y).predict(q), fit(missing, y).predict(q))


@pytest.mark.filterwarnings("error")
def test_far_values_that_the_target_bears_out_are_no_codes():
    dose = np.r_[np.linspace(0, 5, 54), [100] * 6]
    model = fit(dose[:, None], 10 + dose / 2)
    with pytest.warns(UserWarning, match="far outside the table in one row"):
        assert model.predict([[90], [999]]) == pytest.approx([55, 509.5], rel=0.01)


@pytest.mark.parametrize(("gain", "count"), [(0, 1), (1, 35)])
def test_a_code_in_the_target(gain, count):
    _, x, y, q = next(tables())
    with pytest.warns(UserWarning, match="the target holds -999"):
        model = fit(x, np.where(np.arange(60) < count, -999, 5 + gain * y))
    assert rmse(model, q, 5 + gain * q.sum(1)) < 0.2
    assert flagged(model).tolist() == (np.arange(60) < count).tolist()


@pytest.mark.parametrize("cells", [np.s_[0, 0], np.s_[:10]])
def test_wrong_cells_in_a_long_table(cells):
    _, x, y, q = next(tables(rows=700))
    x[cells] += 80
    model = fit(x, y)
    assert rmse(model, q, q.sum(1)) < 0.05
    assert flagged(model)[0]


def test_missing_cells_cost_little():
    errors = []
    for _, x, y, q in tables():
        x[:20, 1] = np.nan
        model = fit(x, y)
        errors.append([rmse(model, q, q.sum(1)), flagged(model).mean()])
    assert (np.mean(errors, 0) < [0.17, 0.02]).all()


def test_a_category_with_one_row_and_no_effect():
    town = ["lone", *["north", "south"] * 30][:60]
    models = [fit(pd.DataFrame(x).assign(town=town), y) for _, x, y, _ in tables(20)]
    assert np.mean([flagged(model)[0] for model in models]) < 0.2


@pytest.mark.parametrize(("count", "signs"), [(12, [1]), (24, [-2, 2])])
def test_many_shifted_rows(count, signs):
    found = []
    for rng, x, y, q in tables():
        y[:count] += 5 * rng.choice(signs, count)
        model = fit(x, y)
        found.append([rmse(model, q, q.sum(1)), np.mean(flagged(model) != (np.arange(60) < count))])
    assert (np.mean(found, 0) < [0.16, 0.01]).all()


def test_more_columns_than_rows():
    errors = [
        rmse(fit(x, y - x[:, 3:].sum(1)), q, q[:, :3].sum(1))
        for _, x, y, q in tables(30, rows=20, columns=40)
    ]
    assert np.mean(errors) < 0.55


def test_a_thousand_rows():
    errors = [rmse(fit(x, y), q, q.sum(1)) for _, x, y, q in tables(3, rows=1000, columns=10)]
    assert np.mean(errors) < 0.04


@pytest.mark.parametrize("slope", [0, 1])
def test_rows_far_out_but_on_the_line(slope):
    """As in the table of Hawkins, Bradu and Kass: ten wrong rows far out, and four right ones."""
    found = []
    for rng, x, y, _ in tables(rows=75):
        noise = y - x.sum(1)
        x[:10] += [9, 18, 28]
        x[10:14] += [10, 25, 35] + 3 * rng.normal(size=(4, 3))
        y = np.where(np.arange(75) < 10, 10, slope * x.sum(1)) + noise
        found.append(flagged(fit(x, y)))
    assert np.mean(found, 0)[:10].mean() > 0.8
    assert np.mean(found, 0)[10:14].mean() < 0.2


def test_a_constant_target():
    _, x, _, q = next(tables())
    model = fit(x, np.full(60, 7.5))
    assert (np.stack([model.predict(q), *model.predict_interval(q)]) == 7.5).all()
    assert not model.outlier_probability_.any()


def test_one_wrong_row_in_a_constant_target():
    _, x, _, q = next(tables(rows=25))
    model = fit(x, np.r_[75, np.full(24, 7.5)])
    assert np.flatnonzero(flagged(model)).tolist() == [0]
    assert rmse(model, q, 7.5) < 0.05


def test_one_moderately_wrong_row_in_a_small_table():
    """Six sds of the noise, which a t-test on least squares nearly always finds."""
    found = []
    for _, x, y, _ in tables(30, rows=20, columns=1):
        y[0] += 1.8
        found.append(flagged(fit(x, y)))
    assert np.mean(found, 0)[0] > 0.7
    assert np.mean(found, 0)[1:].mean() < 0.01


def test_a_floor_pulls_the_mean_down_little():
    gaps = []
    for _, x, y, _ in tables(rows=200, columns=2, noise=1):
        y = np.maximum(y, 0.5)
        gaps.append(fit(x, y).predict(x).mean() - y.mean())
    assert abs(np.mean(gaps)) < 0.07  # The mean lies about 0.47 above the floor.


def test_a_rare_pattern_in_a_long_table_is_learnt_and_not_discarded():
    """One hour of the day is as busy as another season."""
    rng = np.random.default_rng(0)
    x = np.c_[rng.integers(24, size=3000), rng.normal(size=(3000, 3))]
    mean = 4 * (x[:, 0] == 8) * (x[:, 1] > 0) + 4 * (x[:, 2] > 0)
    model = fit(x[:2000], mean[:2000] + 0.3 * rng.normal(size=2000))
    busy = 2000 + np.flatnonzero((x[2000:, 0] == 8) & (x[2000:, 1] > 0.3) & (x[2000:, 2] < 0))
    assert model.predict(x[busy]).mean() > 2


def test_three_rows():
    assert fit([[1], [2], [3]], [2, 4, 6]).predict([[4]])[0] == pytest.approx(8, abs=0.01)
    model = fit([[1, 5], [2, 3], [4, 4]], [1.0, 2.5, 3.5])
    (lower,), (upper,) = model.predict_interval([[2, 4]])
    assert lower < 1.5 < model.predict([[2, 4]])[0] < 3 < upper
    assert not flagged(model).any()


def test_a_row_too_many_for_one_context_changes_little():
    _, x, y, q = next(tables(rows=513, columns=12))
    y, truth = y + np.sin(2 * x[:, 0]), q.sum(1) + np.sin(2 * q[:, 0])
    assert rmse(fit(x, y), q, truth) < 1.15 * rmse(fit(x[:512], y[:512]), q, truth)
