"""The shipped weights, on data that is drawn here in NumPy and against SciPy's estimators."""

import jax
import numpy as np
import pytest
from scipy import optimize

import icl_dro
from icl_dro.runs.store import exports

pytestmark = pytest.mark.slow

TASKS, ROWS, DIM, QUERIES, NOISE, BAD = 96, 39, 5, 16, 0.5, 4
RNG = np.random.default_rng(0)
X, X_QUERY = np.split(RNG.normal(size=(TASKS, ROWS + QUERIES, DIM)), [ROWS], 1)
W = RNG.normal(size=(TASKS, DIM, 1))
TARGET, ERRORS = (X_QUERY @ W)[..., 0], NOISE * RNG.normal(size=(TASKS, ROWS))
SHIFTS = RNG.choice([-1, 1], (TASKS, ROWS)) * RNG.uniform(5, 10, (TASKS, ROWS))
SHIFTS[:, BAD:] = 0
Y = (X @ W)[..., 0] + ERRORS + SHIFTS


@pytest.fixture(scope="module")
def predict():
    return icl_dro.pretrained()


def error(predictions, target=TARGET):
    return float(np.mean((predictions - target) ** 2))


def huber(x, y, x_query):
    x, x_query = (np.c_[a, np.ones(len(a))] for a in (x, x_query))
    start = np.zeros(x.shape[1])
    return x_query @ optimize.least_squares(lambda w: x @ w - y, start, loss="huber", f_scale=0.7).x


def test_the_package_holds_the_export_that_the_results_report(predict, root):
    assert predict.digest == exports.read(root / "results/models/pretrained").digest


def test_it_beats_hubers_estimator_on_lines_and_on_curves(predict):
    assert error(predict(X, Y, X_QUERY)) < error([*map(huber, X, Y, X_QUERY)])
    y, target = 2 * abs(X[..., 0]) + ERRORS + SHIFTS, 2 * abs(X_QUERY[..., 0])
    assert error(predict(X, y, X_QUERY), target) < error([*map(huber, X, y, X_QUERY)], target) / 2


def test_other_units_an_intercept_and_an_absurd_cell_cost_little(predict):
    usual = predict(X, Y, X_QUERY)
    np.testing.assert_allclose(predict(1e-6 * X, 1e5 * Y, 1e-6 * X_QUERY) / 1e5, usual, atol=0.01)
    scales, shifts = 10.0 ** np.arange(-2, 3), np.array([3, -50, 0, 1000, 7])
    x, x_query = (scales * (a + shifts) for a in (X, X_QUERY))
    assert error(predict(x, Y + 300, x_query) - 300) < 1.5 * error(usual)
    x, y = X.copy(), Y.copy()
    x[:, 10, 1] = y[:, 11] = 1e6
    assert error(predict(x, y, X_QUERY)) < 1.5 * error(usual)


def test_its_intervals_cover_clean_labels_and_it_names_the_bad_rows(predict):
    labels = TARGET + NOISE * np.random.default_rng(1).normal(size=TARGET.shape)
    low, high = np.moveaxis(predict.quantiles(X, Y, X_QUERY), -1, 0)
    assert 0.86 < np.mean((low < labels) & (labels < high)) < 0.94
    flagged = predict.corruption_probability(X, Y) > 0.5
    assert flagged[:, :BAD].mean() > 0.95 and flagged[:, BAD:].mean() < 0.02


def test_its_slope_at_a_query_is_near_the_true_one(predict):
    slopes = jax.jit(jax.grad(lambda at: predict(X[0], Y[0], at[None])[0]))(np.zeros(DIM))
    np.testing.assert_allclose(slopes, W[0, :, 0], atol=0.3)


def test_a_few_rows_of_many_columns_beat_predicting_zero(predict):
    """Some of 50 columns then have nearly no spread, and a query lies far out in those."""
    rng = np.random.default_rng(2)
    x = rng.normal(size=(TASKS, 1, 50)) + 0.8 * rng.normal(size=(TASKS, 8 + QUERIES, 50))
    f = (x @ rng.normal(size=(TASKS, 50, 1)))[..., 0]
    y, target = f[:, :8] + NOISE * rng.normal(size=(TASKS, 8)), f[:, 8:]
    for rows in range(2, 9):
        predictions = predict(x[:, :8], y, x[:, 8:], np.arange(8) < rows)
        assert error(predictions, target) < error(0, target), rows
