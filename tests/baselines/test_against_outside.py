"""Each baseline beside an implementation that shares no code with it."""

import itertools

import cvxpy as cp
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.optimize
import scipy.stats
import statsmodels.api as sm
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Lasso, LinearRegression, Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KNeighborsRegressor

from icl_dro.baselines import (
    bisquare,
    kernel,
    linear,
    moments,
    regularised,
    reweighted,
    screening,
    subsets,
    trimmed,
)
from icl_dro.baselines import fitted_network as network
from icl_dro.baselines.nietert import outlier_wdro

ROWS, DIM = 14, 5


def make(case, seed=0):
    """A context with two outliers, as (x, y), and the same rows padded and masked to one shape."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(ROWS, DIM)) * rng.uniform(0.4, 1.2, DIM) + rng.normal(size=DIM)
    if case == "repeated":
        x = x[np.arange(ROWS) % 4]
    y = x @ rng.normal(size=DIM) + 0.5 * rng.normal(size=ROWS)
    y[[1, 6]] += [9, -7]
    mask = np.arange(ROWS) < (3 if case == "wide" else ROWS)
    return x[mask], y[mask], (x.astype("f4"), y.astype("f4"), mask)


@pytest.fixture(params=["tall", "wide", "repeated"])
def context(request):
    return make(request.param)


QUERIES = np.random.default_rng(1).normal(size=(DIM, DIM)).astype("f4")


def predictions(baseline, padded, queries=QUERIES, **settings):
    x, y, mask = padded
    return np.asarray(jax.jit(baseline)(x, y, queries, mask, **settings), float)


def weights(baseline, padded, **settings):
    return predictions(baseline, padded, np.eye(DIM, dtype="f4"), **settings)


def solve(objective, constraints=()):
    return cp.Problem(cp.Minimize(objective), constraints).solve(solver=cp.CLARABEL)


def test_ols(context):
    x, y, padded = context
    expected = LinearRegression(fit_intercept=False).fit(x, y).coef_
    np.testing.assert_allclose(weights(linear.ols, padded), expected, atol=1e-3)


def test_ridge(context):
    x, y, padded = context
    expected = Ridge(0.3, fit_intercept=False).fit(x, y).coef_
    np.testing.assert_allclose(weights(linear.ridge, padded, penalty=0.3), expected, atol=1e-3)


def test_averaging(context):
    x, y, padded = context
    expected = np.mean([row * label for row, label in zip(x, y, strict=True)], axis=0)
    np.testing.assert_allclose(weights(linear.averaging, padded), expected, atol=1e-4)


@pytest.mark.parametrize("penalty", [0.1, 1.0, 10.0])
def test_lasso(context, penalty):
    x, y, padded = context
    outside = Lasso(penalty / len(y), fit_intercept=False, tol=1e-12, max_iter=10**6).fit(x, y)
    found = weights(regularised.lasso, padded, penalty=penalty)
    np.testing.assert_allclose(found, outside.coef_, atol=0.01)


@pytest.mark.parametrize("rho", [0.01, 0.3, 1.0, 20.0])
@pytest.mark.parametrize("labels_move", [False, True])
def test_wassdro(context, rho, labels_move):
    x, y, padded = context
    w = cp.Variable(DIM)
    size = cp.norm(cp.hstack([w, np.ones(1)]) if labels_move else w)
    solve(cp.norm(y - x @ w) / np.sqrt(len(y)) + rho * size)
    baseline = regularised.wassdro_joint if labels_move else regularised.wassdro
    np.testing.assert_allclose(weights(baseline, padded, rho=rho), w.value, atol=3e-3)


def test_huber(context):
    x, y, padded = context
    w = cp.Variable(DIM)
    solve(cp.sum(cp.huber(y - x @ w, 1.0)) + 0.3 * cp.sum_squares(w))
    found = weights(reweighted.huber, padded, penalty=0.3, scale=1.0)
    np.testing.assert_allclose(found, w.value, atol=0.02)


def test_cauchy_is_no_worse_than_scipy(context):
    x, y, padded = context

    def objective(w):
        return np.log1p((y - x @ w) ** 2).sum() + 0.3 * w @ w

    outside = scipy.optimize.minimize(objective, Ridge(0.3, fit_intercept=False).fit(x, y).coef_)
    found = weights(reweighted.cauchy, padded, penalty=0.3, scale=1.0)
    assert objective(found) <= outside.fun * 1.001


@pytest.mark.parametrize("masking", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_lts_finds_the_subset_that_enumeration_does(seed, masking):
    x, y, _ = make("tall", seed)
    if masking:
        # Three rows far out agree on a wrong function, and so hide one another.
        x[[1, 6, 9]], y[[1, 6, 9]] = 3 * x[1], 3 * y[1] - 20

    def objective(w):
        return np.sort((y - x @ w) ** 2)[:11].sum() + 0.3 * w @ w

    choices = map(list, itertools.combinations(range(ROWS), 11))
    fits = (np.linalg.solve(x[s].T @ x[s] + 0.3 * np.eye(DIM), y[s] @ x[s]) for s in choices)
    padded = (x.astype("f4"), y.astype("f4"), np.ones(ROWS, bool))
    found = weights(trimmed.least_trimmed_squares, padded, penalty=0.3, trim=0.22)
    assert objective(found) <= min(map(objective, fits)) * 1.001


def test_mm_agrees_with_statsmodels_through_a_cluster_of_bad_rows():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, DIM))
    y = x.sum(1) + 0.5 * rng.normal(size=60)
    x[:15], y[:15] = 3 + 0.1 * x[:15], -10.0
    clean = np.linalg.lstsq(x[15:], y[15:])[0]

    def scale(w):
        losses = lambda s: 1 - (1 - np.minimum(((y - x @ w) / s) ** 2, 1)) ** 3  # noqa: E731
        return scipy.optimize.brentq(lambda s: losses(s).mean() - 0.4, 1e-3, 1e3)

    start = scipy.optimize.minimize(scale, clean, method="Nelder-Mead")
    fit = sm.RLM(y, x, sm.robust.norms.TukeyBiweight(1.6)).fit(
        start_params=start.x, start_scale=start.fun, update_scale=False
    )
    padded = (x.astype("f4"), y.astype("f4"), np.ones(60, bool))
    found = weights(bisquare.mm, padded, penalty=1e-4, breakdown=0.4, width=1.6)
    np.testing.assert_allclose(found, fit.params, atol=0.01)
    assert abs(weights(reweighted.cauchy, padded) - clean).max() > 0.5


@pytest.mark.parametrize(("rho", "epsilon", "slack"), [(0.1, 0.15, 0.2), (0.5, 0.05, 2.0)])
def test_outlier_wdro_reaches_the_optimum_of_the_conic_program(context, rho, epsilon, slack):
    x, y, padded = context
    z, k = np.column_stack([x, y]), len(y)
    centre = np.median(z, axis=0)
    near = np.clip((1 - epsilon) * k - np.arange(k), 0, 1)
    bound = (1 + slack) * np.average(np.sort(((z - centre) ** 2).sum(1)), weights=near)

    def optimum(w):
        a, g, alpha = cp.hstack([-w, np.ones(1)]), cp.Variable(k), cp.Variable()
        l1, l2, constraints = cp.Variable(nonneg=True), cp.Variable(nonneg=True), []
        for i, sign in itertools.product(range(k), (1, -1)):
            u = cp.Variable(DIM + 1)
            rest = sign * a - u
            inner = u @ z[i] + rest @ centre + cp.quad_over_lin(rest, 4 * l1)
            constraints += [g[i] >= inner, cp.norm(u) <= l2]
        tail = alpha + cp.sum(cp.pos(g - alpha)) / k / (1 - epsilon)
        return solve(l1 * bound + l2 * rho + tail, constraints)

    found = weights(outlier_wdro, padded, rho=rho, epsilon=epsilon, slack=slack)
    assert optimum(found) == pytest.approx(optimum(cp.Variable(DIM)), rel=5e-3)


def gram(a, b, bandwidth):
    return rbf_kernel(a, b, gamma=1 / (2 * DIM * bandwidth**2))


def test_kernel_ridge(context):
    x, y, padded = context
    outside = KernelRidge(0.2, kernel="rbf", gamma=1 / (2 * DIM * 0.8**2)).fit(x, y)
    found = predictions(kernel.kernel_ridge, padded, penalty=0.2, bandwidth=0.8)
    np.testing.assert_allclose(found, outside.predict(QUERIES), atol=1e-3)


def test_kernel_regression(context):
    x, y, padded = context
    dual = LinearRegression(fit_intercept=False).fit(gram(x, x, 0.5), y).coef_
    found = predictions(kernel.kernel_regression, padded, bandwidth=0.5)
    np.testing.assert_allclose(found, gram(QUERIES, x, 0.5) @ dual, atol=2e-3)


def test_kernel_averaging(context):
    x, y, padded = context
    found = predictions(kernel.kernel_averaging, padded, bandwidth=0.8)
    np.testing.assert_allclose(found, (gram(QUERIES, x, 0.8) * y).mean(1), atol=1e-4)


def test_robust_kernel_ridge_is_no_worse_than_scipy():
    x, y, padded = make("tall")
    k = gram(x, x, 1.0)

    def objective(fitted):
        return 4 * np.log1p((y - fitted) ** 2 / 4).sum() + 0.3 * fitted @ np.linalg.solve(k, fitted)

    outside = scipy.optimize.minimize(objective, k @ np.linalg.solve(k + 0.3 * np.eye(ROWS), y))
    found = predictions(kernel.robust_kernel_ridge, padded, padded[0], penalty=0.3, scale=2.0)
    assert objective(found) <= outside.fun * 1.002


def test_nearest_neighbours():
    x, y, padded = make("tall")
    expected = KNeighborsRegressor(3).fit(x, y).predict(QUERIES)
    np.testing.assert_allclose(predictions(kernel.nearest_neighbours, padded), expected, atol=1e-5)


def test_fitted_network_is_no_worse_than_scipy():
    x, y, (x32, y32, mask) = make("tall")
    with_one = np.column_stack([x, np.ones(ROWS)])

    def objective(hidden, output):
        fitted = np.maximum(with_one @ hidden, 0) @ output
        return ((y - fitted) ** 2).sum() + (hidden**2).sum() + (output**2).sum()

    def flat_objective(p):
        return objective(p[network.UNITS :].reshape(DIM + 1, -1), p[: network.UNITS])

    def outside(seed):
        start = np.random.default_rng(seed).normal(size=(DIM + 2) * network.UNITS) / 3
        return scipy.optimize.minimize(flat_objective, start, method="L-BFGS-B").fun

    found = jax.jit(network.fit)(x32, y32, mask.astype("f4"), 1.0)
    assert objective(*map(np.asarray, found)) <= 1.02 * np.mean([outside(s) for s in range(3)])


@pytest.mark.parametrize("rows", [11, 14])
def test_moment_estimators(rows):
    _, _, (x, _, _) = make("tall")
    x[3] += 20
    mask, seen = np.arange(ROWS) < rows, x[:rows].astype(float)
    deviations = seen - seen.mean(0)
    by_entry = np.take_along_axis(seen, np.argsort(abs(deviations), axis=0)[:-2], axis=0)
    by_norm = seen[np.argsort(np.linalg.norm(deviations, axis=1))[:-2]]
    mad = scipy.stats.median_abs_deviation(seen, scale="normal")
    for estimator, expected in {
        moments.averaging: (seen.mean(0), seen.std(0)),
        moments.entry_trim: (by_entry.mean(0), by_entry.std(0)),
        moments.norm_trim: (by_norm.mean(0), by_norm.std(0)),
        moments.median_mad: (np.median(seen, 0), mad),
    }.items():
        np.testing.assert_allclose(jax.jit(estimator)(x, mask), np.hstack(expected), atol=1e-4)


def test_the_mixture_of_many_rows_finds_what_scikit_learn_does():
    rng = np.random.default_rng(0)
    z, bad = rng.normal(size=(3000, 4)), rng.uniform(size=(3000, 1)) < 0.25
    x = np.where(bad, 2 + 0.7 * z, z * [0.5, 1, 1.5, 2]).astype("f4")
    outside = GaussianMixture(2, covariance_type="diag", tol=1e-6, random_state=0).fit(x)
    larger = outside.weights_.argmax()
    expected = np.r_[outside.means_[larger], outside.covariances_[larger] ** 0.5]
    padded, mask = np.r_[x, np.full((5, 4), np.nan)], np.arange(3005) < 3000
    np.testing.assert_allclose(jax.jit(moments.mixture_mean)(padded, mask), expected, atol=0.01)


def outside_screen(x, cut):
    distances = ((x - np.median(x, 0)) ** 2).sum(1)
    return distances <= cut * np.median(distances)


def with_far_rows():
    rng = np.random.default_rng(5)
    x, queries = rng.normal(size=(ROWS, DIM)).astype("f4"), rng.normal(size=(3, DIM)).astype("f4")
    y = x.sum(1) + 1 + 0.3 * rng.normal(size=ROWS).astype("f4")
    x[:2], y[4] = x[:2] + 4, 9
    kept = outside_screen(x, 3)
    assert not kept[:2].any()
    return x, y, queries, kept


def test_screened_is_scikit_learns_ridge_reweighted_on_the_near_rows():
    x, y, queries, kept = with_far_rows()
    design, labels = np.c_[x, np.full(ROWS, 0.5)][kept], y[kept]
    fit = Ridge(10, fit_intercept=False).fit(design, labels)
    for _ in range(12):
        trust = 1 / (1 + ((labels - fit.predict(design)) / 2) ** 2)
        fit = Ridge(0.4, fit_intercept=False).fit(design, labels, trust)
    found = jax.jit(screening.screened)(x, y, queries, None, 3.0, 0.4, 2.0, 0.5, 0.9)
    np.testing.assert_allclose(found, 0.9 * queries @ fit.coef_[:-1], atol=2e-3)


def test_screened_kernel_ridge_and_mean_use_the_near_rows():
    x, y, queries, kept = with_far_rows()
    gram, across = (rbf_kernel(a, x[kept], gamma=1 / (2 * DIM)) for a in (x[kept], queries))
    fit = KernelRidge(0.1, kernel="precomputed").fit(gram + 0.25, y[kept])
    found = jax.jit(screening.screened_kernel_ridge)(x, y, queries, scale=1e4, offset=0.5)
    np.testing.assert_allclose(found, fit.predict(across), atol=2e-3)
    moments = jax.jit(screening.screened_mean)(x)
    np.testing.assert_allclose(moments, np.r_[x[kept].mean(0), x[kept].std(0)], atol=1e-5)


@pytest.mark.parametrize("rows", [39, 80])
def test_no_three_rows_touch_all_of_the_starts_for_many_slopes(rows):
    starts = np.asarray(subsets._subsets(jnp.ones(rows), 20, subsets.STARTS))
    triples = np.array(list(itertools.combinations(range(rows), 3)))
    assert (starts[:, triples].sum(2) == 0).sum(0).min() >= 3
    assert starts.sum(1).min() >= 18
