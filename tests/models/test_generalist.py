"""The generalist's parts against closed forms, and its symmetries at random weights."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from icl_dro import UsageError
from icl_dro.core.linalg import inverse_root
from icl_dro.models import Generalist
from icl_dro.models.generalist import law, solve
from icl_dro.models.generalist.prompt import prompt_of, units_of
from icl_dro.models.trained import bind

RNG = np.random.default_rng(0)
X, Y, QUERIES = RNG.normal(1, 1, size=(12, 3)), RNG.normal(1, 1, size=12), RNG.normal(size=(4, 3))


@pytest.fixture(scope="module")
def predict():
    model = Generalist(2, 8, dim=3, rows=13)
    return bind(
        model, {n: 0.2 * RNG.normal(size=s).astype("f4") for n, s in model.shapes().items()}
    )


def test_a_head_is_gaussian_process_regression_and_leaves_each_row_out():
    mask = np.arange(12) != 5
    prompt = prompt_of(*map(jnp.array, (np.r_[X, QUERIES], Y, mask)))
    parts = [RNG.normal(size=shape).astype("f4") for shape in ((2, 3, 3), 3, 13)]
    fit = solve.solve(prompt, solve.Settings(*map(jnp.array, parts)))

    weights, sizes, doubt = (n * np.tanh(a / n) for a, n in zip(parts, (11, 11, 20), strict=True))
    linear, near = (np.exp(weights + np.array(solve.FIRST_WEIGHTS)[..., None]) / 3).reshape(2, 9)
    level, curved, constant = np.exp(sizes + solve.FIRST_SIZES)
    points, y = np.array(prompt.views, float).reshape(9, 17).T, np.array(prompt.y, float)
    gaussian = np.exp(-((points[:, None] - points) ** 2) @ near / 2)
    kernel, noise = (
        points * linear @ points.T + curved * gaussian + constant,
        level * (1 + np.exp(doubt)),
    )
    for token in range(17):
        rows = [row for row in range(13) if row not in (token, 6)]
        solved = np.linalg.solve(
            kernel[np.ix_(rows, rows)] + np.diag(noise[rows]), kernel[rows, token]
        )
        assert fit.mean[token] == pytest.approx(solved @ y[rows], abs=2e-3)
        assert fit.variance[token] == pytest.approx(
            kernel[token, token] - solved @ kernel[rows, token], rel=5e-3
        )


def test_the_inverse_roots_derivative_is_numpys_finite_difference():
    matrix, change = X.T @ X, QUERIES.T @ QUERIES
    ends = [np.linalg.inv(np.linalg.cholesky(matrix + step * change)) for step in (1e-6, -1e-6)]
    found = jax.jvp(inverse_root, (jnp.array(matrix),), (jnp.array(change),))[1]
    np.testing.assert_allclose(found, (ends[0] - ends[1]) / 2e-6, atol=1e-5)


def test_units_are_a_gaussians_own_and_ignore_how_wild_a_few_values_are():
    values = np.tile(5 + 2 * stats.norm.ppf((np.arange(200) + 0.5) / 200), (4, 1))
    values[1:3, :40], values[3] = [[100], [1e12]], 7
    centre, scale, live = (np.ravel(a) for a in units_of(jnp.array(values), jnp.ones(200, bool)))
    np.testing.assert_allclose([centre[0], scale[0]], [5, 2], rtol=0.01)
    assert (centre[1], scale[1]) == (centre[2], scale[2]) and live.tolist() == [True] * 3 + [False]


def test_the_pinball_loss_is_least_at_the_true_quantiles():
    labels = jnp.array(1 + 2 * stats.norm.ppf((np.arange(4000) + 0.5) / 4000))
    true = jnp.array([1.0, 2, 0, 2, 0])
    np.testing.assert_allclose(
        law.quantiles_of(true, jnp.array([0.05, 0.7])), stats.norm(1, 2).ppf([0.05, 0.7]), rtol=1e-5
    )
    slope = jax.grad(lambda one: law.pinball(jnp.tile(one, (4000, 1)), labels).mean())
    assert abs(slope(true)).max() < 0.01 * abs(slope(true.at[3].set(1.0))).max()


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-12, 1e9), (-3.0, -0.01), (1e12, 1e-15)])
def test_a_unit_changes_every_output_by_that_unit_alone(predict, x_unit, y_unit):
    usual, other = (X, Y, QUERIES), (x_unit * X, y_unit * Y, x_unit * QUERIES)
    np.testing.assert_allclose(predict(*other) / y_unit, predict(*usual), atol=2e-3)
    quantiles = np.sort(predict.quantiles(*other) / y_unit)
    np.testing.assert_allclose(quantiles, predict.quantiles(*usual), atol=5e-3)
    np.testing.assert_allclose(
        *(predict.corruption_probability(*p[:2]) for p in (usual, other)), atol=1e-3
    )


def test_order_signs_masked_rows_constant_columns_and_other_queries_change_nothing(predict):
    expected = predict(X, Y, QUERIES)
    turned = [a[:, ::-1] * [1, -1, 1] for a in (X[::-1], QUERIES)]
    np.testing.assert_allclose(predict(turned[0], Y[::-1], turned[1]), expected, atol=1e-3)
    x, queries = (np.pad(a, ((0, 2), (0, 1)), constant_values=9) for a in (X, QUERIES))
    x[12], queries[4:, 0] = np.nan, [np.inf, np.nan]
    found = predict(x, np.r_[Y, 1e9, np.nan], queries, np.arange(14) < 12)
    np.testing.assert_allclose(found, np.r_[expected, np.nan, np.nan], atol=1e-3)


def test_equal_labels_are_the_answer_and_no_rows_give_zero(predict):
    np.testing.assert_array_equal(predict(X, np.full(12, 4.0), QUERIES), 4)
    np.testing.assert_array_equal(predict(X, Y, QUERIES, np.zeros(12, bool)), 0)


@pytest.mark.parametrize(
    ("rows", "dim", "cause"), [(1, 3, "2 to 500"), (501, 3, "2 to 500"), (9, 51, "1 to 50")]
)
def test_a_size_past_its_limits_is_refused(predict, rows, dim, cause):
    with pytest.raises(UsageError, match=cause):
        predict(np.ones((rows, dim)), np.ones(rows), np.ones((1, dim)))


def test_levels_outside_zero_and_one_are_refused(predict):
    with pytest.raises(UsageError, match="between 0 and 1"):
        predict.quantiles(X, Y, QUERIES, [5, 95])


def test_a_query_is_kept_near_a_column_that_one_row_alone_makes_vary():
    x = np.c_[np.random.default_rng(1).normal(size=40), 1e-4 * (np.arange(40) == 3)]
    rows = jnp.array(np.r_[x, [[20.0, 1.0]]])
    z = np.array(prompt_of(rows, jnp.array(x[:, 0]), jnp.ones(40, bool)).views[0])
    assert z[0, -1] == pytest.approx(np.polyval(np.polyfit(x[:, 0], z[0, 1:-1], 1), 20), rel=1e-4)
    assert z[1, 4] < z[1, -1] < 2 * z[1, 4]
