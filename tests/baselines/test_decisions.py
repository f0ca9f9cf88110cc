"""The decision problems' rules, against cvxpy, SciPy and scikit-learn."""

import cvxpy as cp
import jax
import numpy as np
import pytest
from scipy import optimize, special
from sklearn.covariance import LedoitWolf
from sklearn.linear_model import Ridge

from icl_dro import Problem
from icl_dro.baselines import bandit, newsvendor, portfolio
from icl_dro.tasks import Arms, Bandit, Newsvendor, Portfolio
from icl_dro.tasks.portfolio import EsfahaniKuhn


def contexts(task, rows, count=4):
    episodes = jax.jit(lambda key: Problem(task, rows=rows).sample(key, count))(jax.random.key(0))
    return zip(np.array(episodes.x, float), np.array(episodes.y, float), strict=True)


@pytest.mark.parametrize(("dim", "rows", "radius"), [(5, 19, 0.0), (5, 19, 0.1), (20, 39, 0.03)])
def test_wasserstein_quantile_regression_reaches_cvxpys_objective(dim, rows, radius):
    order = jax.jit(lambda *prompt: newsvendor.wasserstein_quantile(0.9, *prompt, radius=radius))
    for x, y in contexts(Newsvendor(dim), rows):
        w, b = cp.Variable(dim), cp.Variable()
        short = y - x @ w - b
        cost = cp.mean(cp.maximum(0.9 * short, -0.1 * short)) + 0.9 * radius * cp.norm(w)
        least = cp.Problem(cp.Minimize(cost)).solve()
        at = np.array(order(x, y, np.eye(dim + 1, dim)), float)
        w.value, b.value = at[:-1] - at[-1], at[-1]
        assert cost.value == pytest.approx(least, rel=0.01)


@pytest.mark.parametrize(
    ("task", "rows", "radius"),
    [
        (EsfahaniKuhn(10), 30, 0.0),
        (EsfahaniKuhn(10), 30, 0.05),
        (EsfahaniKuhn(10), 300, 0.01),
        (Portfolio(10), 30, 0.1),
    ],
)
def test_the_wasserstein_portfolio_reaches_the_objective_of_its_published_program(
    task, rows, radius
):
    weights = jax.jit(lambda x: portfolio.wasserstein_portfolio(x, radius=radius))
    for x, _ in contexts(task, rows):
        w, tau = cp.Variable(10, nonneg=True), cp.Variable()
        pieces = cp.maximum(-x @ w + 10 * tau, -51 * x @ w - 40 * tau)
        cost = cp.mean(pieces) + radius * 51 * cp.max(w)
        least = cp.Problem(cp.Minimize(cost), [cp.sum(w) == 1]).solve()
        ours = np.array(weights(x), float)
        reached = portfolio.sample_cost(jax.numpy.array(x @ ours), jax.numpy.ones(rows, bool))
        assert reached + 51 * radius * ours.max() == pytest.approx(least, abs=0.02 * x.std())


def least_gaussian_cost(mean, covariance):
    def cost(w):
        return 13.998 * np.sqrt(w @ covariance @ w) - 11 * mean @ w

    on_simplex = {
        "bounds": [(0, 1)] * len(mean),
        "constraints": {"type": "eq", "fun": lambda w: w.sum() - 1},
    }
    return cost, optimize.minimize(
        cost, np.full(len(mean), 1 / len(mean)), tol=1e-10, **on_simplex
    ).fun


@pytest.mark.parametrize("name", ["gaussian_plug_in", "ledoit_wolf"])
def test_a_plug_in_minimises_the_cost_under_its_own_estimates(name):
    weights = jax.jit(getattr(portfolio, name))
    for x, _ in contexts(Portfolio(10), 40, 24):
        covariance = LedoitWolf().fit(x).covariance_ if name == "ledoit_wolf" else np.cov(x.T)
        cost, least = least_gaussian_cost(x.mean(0), covariance)
        assert cost(np.array(weights(x), float)) == pytest.approx(least, abs=0.005)


def test_greedy_ridge_takes_the_arm_that_scikit_learn_rates_highest():
    x, y = next(contexts(Bandit(), 100))
    fits = [
        Ridge(2.0, fit_intercept=False).fit(x[x[:, 0] == a, 2:], y[x[:, 0] == a]) for a in range(5)
    ]
    policy = Bandit().baselines()["greedy_ridge"](x, y, x)
    np.testing.assert_array_equal(
        policy.argmax(1), np.argmax([f.predict(x[:, 2:]) for f in fits], 0)
    )


@pytest.mark.parametrize("robust", [False, True])
def test_a_fitted_policy_takes_the_arms_of_scipys_optimum(robust):
    agreement = []
    for x, y in contexts(Bandit(), 100):
        design = np.column_stack([x[:, 2:], np.ones(100)])

        def objective(point, x=x, y=y, design=design):
            theta, t = point[:-1].reshape(6, 5), np.exp(point[-1])
            weights = (
                special.softmax(design @ theta, 1)[np.arange(100), x[:, 0].astype(int)] / x[:, 1]
            )
            weights /= weights.sum()
            value = -t * (special.logsumexp(-y / t, b=weights) + 0.2) if robust else weights @ y
            return 0.3 * (theta**2).sum() - value

        theta = optimize.minimize(objective, np.zeros(31)).x[:-1].reshape(6, 5)
        method = bandit.kl_policy if robust else bandit.weighted_policy
        policy = method(Arms(5), *map(jax.numpy.asarray, (x, y, x)), penalty=0.3)
        agreement.append(np.mean(policy.argmax(1) == (design @ theta).argmax(1)))
    assert np.mean(agreement) > 0.95
