"""The short methods that are written for one perturbation each."""

import itertools

import jax.numpy as jnp
import numpy as np
from scipy.stats import multivariate_normal, norm
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel

from icl_dro import Baseline, Problem, baselines, evaluate
from icl_dro.tasks import Regression

RNG = np.random.default_rng(0)
X, QUERIES = RNG.normal(size=(10, 2)) + 1, RNG.normal(size=(4, 2))
Y = X @ [2.0, -1] + 0.5 * RNG.normal(size=10)


def test_pulled_is_ridge_with_an_offset_on_raised_labels():
    design = np.column_stack([X, np.full(10, 0.6)])
    w = Ridge(0.4, fit_intercept=False).fit(design, Y + 0.1 * Y.mean()).coef_[:2]
    np.testing.assert_allclose(baselines.pulled(X, Y, QUERIES), 0.92 * QUERIES @ w, atol=1e-3)


def test_pulled_kernel_ridge_drops_a_remote_row_and_pushes_the_others_from_zero():
    x, y = X + 0.1 * X.mean(0), Y + 0.08 * Y.mean()
    spread = np.sqrt(Y.var() / 2 + 0.015)
    fit = KernelRidge(0.5 / spread, kernel="precomputed")
    fit.fit(rbf_kernel(x, gamma=1 / 4) + 0.7**2 / spread, y)
    expected = 0.92 * fit.predict(rbf_kernel(QUERIES, x, gamma=1 / 4)) + 0.14 * Y.mean()
    spoiled = np.vstack([X, [40.0, 40.0]]), np.append(Y, 100.0)
    answers = baselines.pulled_kernel_ridge(*spoiled, QUERIES, cut=4.0, penalty=0.5, offset=0.7)
    np.testing.assert_allclose(answers, expected, atol=1e-3)


def test_the_read_out_sums_four_parts_of_that_fit_times_four_sizes():
    design, centre, level = np.column_stack([X, np.full(10, 0.6)]), X.mean(0), Y.mean()
    *w, offset = Ridge(0.4, fit_intercept=False).fit(design, Y + 0.1 * level).coef_
    coefficients, away = RNG.normal(size=(4, 4)), QUERIES - centre
    parts = [away @ w, centre @ w, offset, level * away @ centre / (1 + centre @ centre)]
    sizes = [1, *np.log([Y.var() / 2, 1 + level**2 / 2, np.mean(np.square(w))])]
    expected = sum(part * (row @ sizes) for part, row in zip(parts, coefficients, strict=True))
    answers = baselines.read_out(X, Y, QUERIES, coefficients=jnp.array(coefficients.ravel()))
    np.testing.assert_allclose(answers, expected, atol=5e-3)


def test_tuning_fits_the_coefficients_of_a_baselines_terms():
    class Known(Regression):
        def function(self, key):
            return lambda x: 2 * x[:, 0] + 3

    def line(x, y, x_query, mask, unused=1.0, coefficients=None):
        terms = jnp.column_stack([x_query[:, 0], jnp.ones(len(x_query))])
        return terms[:, 0] if coefficients is None else terms @ coefficients

    methods = {"line": Baseline(line, terms=2)}
    report = evaluate(Problem(Known(1), rows=3), methods, 64, lengths=1, tuning_tasks=16)
    fitted = report.results["curves"]["line"]["settings"]["coefficients"]
    np.testing.assert_allclose(fitted, [[2, 3]], atol=1e-3)


def test_leave_one_out_em_is_near_the_posterior_mean_over_all_sets_of_wrong_labels():
    y = np.where(np.arange(10) == 3, Y - 5, Y)
    weights, means = [], []
    for wrong in map(np.array, itertools.product([False, True], repeat=10)):
        x = X[~wrong]
        if len(x):
            covariance = x @ x.T + 0.25 * np.eye(len(x))
            noise = norm.pdf(y[wrong], scale=np.sqrt((X[wrong] ** 2).sum(1) + 0.25))
            weights.append(
                multivariate_normal.pdf(y[~wrong], cov=covariance) * (0.11 * noise).prod()
            )
            means.append(QUERIES @ x.T @ np.linalg.solve(covariance, y[~wrong]))
    expected = np.average(means, 0, weights)
    np.testing.assert_allclose(baselines.leave_one_out_em(X, y, QUERIES), expected, atol=0.05)
    assert abs(baselines.ridge(X, y, QUERIES) - expected).max() > 0.25
