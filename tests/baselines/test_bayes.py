import itertools

import jax
import numpy as np
import pytest
from scipy import special, stats

from icl_dro.baselines import bayes
from icl_dro.core.keys import Stream
from icl_dro.evaluation.scoring import Scorer
from icl_dro.runs import build, stock
from icl_dro.tasks.pool import pool_bayes

EPSILON, NOISE = 0.2, 0.5


def group_log_likelihood(x, y, with_inputs):
    """Labels by their joint Gaussian; inputs by the normal-inverse-Wishart evidence, in d x d."""
    n, d = x.shape
    if n == 0:
        return 0.0
    total = stats.multivariate_normal.logpdf(y, cov=x @ x.T + NOISE**2 * np.eye(n))
    if with_inputs:
        kappa, freedom = 2 / 3, 3.2 * d + 1
        scale, mean = 2.2 * d * 2 / 3 * np.eye(d), x.mean(0)
        after = scale + (x - mean).T @ (x - mean) + kappa * n / (kappa + n) * np.outer(mean, mean)
        for sign, matrix, count in ((-1, scale, freedom), (1, after, freedom + n)):
            logdet = np.linalg.slogdet(matrix)[1]
            total += sign * (special.multigammaln(count / 2, d) - count / 2 * logdet)
        total += d / 2 * np.log(kappa / (kappa + n))
    return total


def enumerated(x, y, with_inputs):
    replaced = np.array(list(itertools.product([False, True], repeat=len(y))))
    groups = np.array([group_log_likelihood(x[r], y[r], with_inputs) for r in replaced])
    odds = replaced.sum(1) * np.log(EPSILON / (1 - EPSILON))
    weights = special.softmax(groups + groups[::-1] + odds)
    penalty = NOISE**2 * np.eye(x.shape[1])
    slopes = [np.linalg.solve(x[c].T @ x[c] + penalty, y[c] @ x[c]) for c in ~replaced]
    return weights @ slopes, weights @ replaced


@pytest.mark.parametrize("outliers", ["task", "labels"])
def test_the_sampler_matches_exact_enumeration(outliers):
    settings = stock.settings("tv:small").updated({"perturbation.epsilon": EPSILON})
    problem = build.problem(settings.updated({"perturbation.outliers": outliers}))
    batch = next(Scorer(problem).batches(0, Stream.EVALUATION, 6))
    posterior = jax.jit(bayes.Gibbs(EPSILON, NOISE, outliers == "task", rounds=400).posterior)
    for x, y, rows in zip(batch.x[:, :12], batch.y[:, :12], (1, 3, 6, 8, 10, 12), strict=True):
        w, replaced = posterior(x, y, np.arange(12) < rows)
        exact = enumerated(x[:rows].astype(float), y[:rows].astype(float), outliers == "task")
        np.testing.assert_allclose(w, exact[0], atol=0.06)
        np.testing.assert_allclose(replaced[:rows], exact[1], atol=0.04)


def test_the_pools_bayes_predictor_weighs_inputs_and_labels():
    problem = build.problem(
        stock.settings("tv:small").updated({"perturbation.epsilon": 0}).updated({"task.dim": 2})
    )

    def parts(index):
        task = problem.pooled_task(index)
        return task.inputs, task.target(jax.numpy.eye(2))

    law, w = jax.device_get(jax.jit(jax.vmap(parts))(np.arange(40)))
    x, y = np.float32([[0.5, 0.2], [0.1, -0.3]]), np.float32([0.4])
    evidence = stats.norm.logpdf(y, w @ x[0], NOISE)
    for i, (mean, r, factor) in enumerate(zip(*law[:3], strict=True)):
        covariance = r**2 * np.eye(2) + (1 - r) ** 2 * factor.T @ factor
        evidence[i] += stats.multivariate_normal.logpdf(x, mean, covariance).sum()
    expected = special.softmax(evidence) @ w @ x[1]
    np.testing.assert_allclose(
        jax.jit(pool_bayes(problem.pooled_task, 40))(x[:1], y, x[1:]), expected, atol=1e-3
    )
