"""Sparse functions, trees, classification and groups, and the baselines that they bring."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.metrics import log_loss
from sklearn.tree import DecisionTreeRegressor

from icl_dro import Problem, UsageError
from icl_dro.baselines import logistic, sparse, trees
from icl_dro.baselines.tree_average import tree_average
from icl_dro.perturbations import TotalVariation, Wasserstein
from icl_dro.tasks import Isotropic, Linear
from icl_dro.tasks.logistic import Logistic, error_rate
from icl_dro.tasks.sparse import Sparse
from icl_dro.tasks.subpopulations import Subpopulations
from icl_dro.tasks.trees import Trees

KEY = jax.random.key(0)
CLASSES = (Sparse(4, active=2), Trees(4, depth=2), Logistic(4), Subpopulations(5))
OWN = {
    name: (task, baseline)
    for task in CLASSES
    for name, baseline in task.baselines().items()
    if name not in Linear().baselines()
}


def sampled(task, perturbation=None, rows=20, count=512):
    draw = jax.jit(Problem(task, perturbation, rows).sample, static_argnums=1)
    return jax.device_get(draw(KEY, count))


def test_a_sparse_function_has_its_few_weights_and_the_variance_of_a_dense_one():
    episodes = sampled(Sparse(8, inputs=Isotropic()))
    w = (np.linalg.pinv(episodes.x) @ episodes.target[..., None])[..., 0]
    assert np.median((abs(w) > 1e-4).sum(1)) == (abs(w) > 1e-4).sum(1).max() == 3
    assert episodes.target.var() == pytest.approx(8, rel=0.12)


def test_the_same_leaf_kernel_is_the_covariance_of_random_trees():
    x = jnp.array([[1.0, 1, 1, 1], [2, 3, 1, -1], [1, -1, 2, -1], [-1, -1, -1, -1]])
    values = jax.vmap(lambda key: Trees(4).function(key)(x))(jax.random.split(KEY, 20_000))
    np.testing.assert_allclose(np.cov(values.T) / 4, trees.same_leaf(4, x, x, 1.0), atol=0.04)


def test_a_greedy_tree_is_that_of_scikit_learn():
    rng = np.random.default_rng(0)
    signs, y, trust = rng.integers(0, 2, (70, 6)), rng.normal(size=60), rng.uniform(0.5, 2, 60)
    theirs = DecisionTreeRegressor(max_depth=2).fit(signs[:60], y, trust).predict(signs)
    ours = trees.tree(*(jnp.array(a, float) for a in (signs, y, trust)), 0.0, jnp.zeros((2, 2, 6)))
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_the_average_over_subsets_is_the_posterior_mean():
    rng = np.random.default_rng(0)
    x, y, odds, means = rng.normal(size=(6, 4)), rng.normal(size=6), [], []
    for subset in itertools.combinations(range(4), 2):
        prior = np.diag(2.0 * np.isin(range(4), subset))
        covariance = x @ prior @ x.T + 0.25 * np.eye(6) + 0.3**2
        odds.append(multivariate_normal(cov=covariance).pdf(y))
        means.append(prior @ x.T @ np.linalg.solve(covariance, y))
    prompt = (jnp.array(x), jnp.array(y), jnp.eye(4))
    ours = sparse.subset_average(2, *prompt, cut=1e3, scale=1e4, offset=0.3)
    np.testing.assert_allclose(ours, np.average(means, 0, odds), atol=1e-3)
    with pytest.raises(UsageError, match="subsets"):
        sparse.subset_average(10, jnp.ones((3, 40)), jnp.ones(3), jnp.ones((1, 40)))


@pytest.mark.parametrize(("dim", "depth"), [(3, 1), (3, 2), (2, 3)])
def test_the_average_over_trees_is_the_posterior_mean(dim, depth):
    rng = np.random.default_rng(0)
    x, y, odds, means = rng.normal(size=(10, dim)), rng.normal(size=6), [], []
    for splits in itertools.product(range(dim), repeat=2**depth - 1):
        node = np.ones(10, int)
        for _ in range(depth):
            node = 2 * node + (x[range(10), np.take(splits, node - 1)] > 0)
        prior = dim * np.equal.outer(node, node[:6])
        covariance = prior[:6] + 0.25 * np.eye(6)
        odds.append(multivariate_normal(cov=covariance).pdf(y))
        means.append(prior[6:] @ np.linalg.solve(covariance, y))
    expected = np.average(means, 0, odds)

    def ours(y):
        return tree_average(depth, jnp.array(x[:6]), y, jnp.array(x[6:]), cut=1e3)

    both = jax.jit(jax.vmap(ours))(jnp.array([y, -y]))
    np.testing.assert_allclose(both, [expected, -expected], atol=1e-4)


def test_the_average_over_trees_can_be_differentiated_and_refuses_too_many_leaves():
    x, y = jnp.ones((4, 2)), jnp.ones(4)
    slopes = jax.jit(jax.grad(lambda y: tree_average(2, x, y, x[:1])[0]))(y)
    np.testing.assert_allclose(slopes, 1 / (4 + 0.25 / 2), rtol=1e-4)  # All rows share one leaf.
    with pytest.raises(UsageError, match="leaves"):
        tree_average(5, jnp.ones((3, 20)), jnp.ones(3), jnp.ones((1, 20)))


def test_the_classification_metrics_are_those_of_drawn_labels():
    episodes = sampled(Logistic(), count=2048)
    odds, y = jnp.ravel(episodes.target), episodes.y.ravel()
    guess = 0.5 * odds + 1
    theirs = log_loss(y, jax.nn.sigmoid(guess))
    assert Logistic().metric(guess, odds).mean() == pytest.approx(theirs, abs=0.01)
    assert error_rate(guess, odds).mean() == pytest.approx((np.sign(guess) != y).mean(), abs=0.01)


def test_labels_stay_classes_when_rows_move_or_flip():
    clean, moved = sampled(Logistic()), sampled(Logistic(), Wasserstein(1.0))
    assert set(np.unique(moved.y)) == {-1, 1}
    assert 0.9 < moved.moved.mean() <= 1
    flipped = sampled(Logistic(), TotalVariation(0.2, outliers="flipped"))
    np.testing.assert_array_equal(flipped.y != clean.y, flipped.replaced)


def test_the_bounded_fit_is_a_stationary_point_of_its_loss():
    episodes = sampled(Logistic(), TotalVariation(0.2, outliers="flipped"), count=1)
    x, y = jnp.array(episodes.x[0]), jnp.array(episodes.y[0])
    w = logistic.bounded_logistic(x, y, jnp.eye(5))
    slope = jax.grad(lambda w: w @ w / 2 - jnp.log(0.05 + jax.nn.sigmoid(y * (x @ w))).sum())(w)
    assert abs(slope).max() < 0.02 < abs(w).max()


def test_a_rows_label_comes_from_its_group_and_groups_have_their_shares():
    episodes = sampled(Subpopulations(6, noise=0.0), rows=2000, count=4)
    members, values, shares = (
        episodes.x[..., :3],
        episodes.target[:, :, 0],
        episodes.target[:, 0, 1],
    )
    np.testing.assert_allclose(episodes.y, (members * values).sum(-1), atol=1e-5)
    np.testing.assert_allclose(members.mean(1), shares, atol=0.04)

    task, target = Subpopulations(6, ball="groups"), jnp.array(episodes.target[0, :50])
    worst = (values[0, :50] ** 2).mean(0).max() / 3
    assert task.risk(task.loss, jnp.zeros(50), target) == pytest.approx(worst, rel=1e-3)


@pytest.mark.parametrize("name", OWN)
def test_masked_rows_have_no_effect_and_no_rows_predict_zero(name):
    task, baseline = OWN[name]
    episodes, predict = sampled(task, rows=14, count=1), jax.jit(baseline.predict)
    x, y, mask = episodes.x[0], episodes.y[0], np.arange(14) % 5 != 1
    spoilt = np.where(mask[:, None], x, np.nan), np.where(mask, y, np.inf)
    expected = predict(x, y, x[:2], mask)
    assert abs(expected).max() > 0.01
    np.testing.assert_allclose(predict(*spoilt, x[:2], mask), expected, atol=1e-4)
    np.testing.assert_allclose(predict(*spoilt, x[:2], mask & False), [0, 0], atol=1e-4)
