"""The decision problems' costs, against simulation and SciPy, and what the library lets them be."""

import runpy

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import optimize, special, stats

from icl_dro import Problem, UsageError, attack, evaluate, load, train
from icl_dro.baselines import portfolio
from icl_dro.core.episode import Stage
from icl_dro.models import Equivariant, Plain, Solver
from icl_dro.perturbations import TotalVariation
from icl_dro.tasks import Bandit, ContextVector, Linear, Newsvendor, Portfolio
from icl_dro.tasks.newsvendor import service_level
from icl_dro.tasks.portfolio import EsfahaniKuhn

KEY = jax.random.key(0)
QUICK = {"lengths": 1, "tuning_rounds": 0}


def one(kind, seed=0):
    return kind.sample(jax.random.key(seed), Stage.final(kind.dim, 2, 1.0))


def test_the_newsvendors_regret_is_the_simulated_cost_less_the_least():
    kind, task = Newsvendor(3), one(Newsvendor(3))
    demand = float(task.noise) * stats.norm.ppf((np.arange(100_000) + 0.5) / 100_000)

    def cost(order):
        return np.maximum(0.9 * (demand - order), 0.1 * (order - demand)).mean()

    best = optimize.minimize_scalar(cost)
    orders = jnp.array([-1.0, 0.0, best.x, 3.0])
    regrets = kind.loss(orders + 5, jnp.full(4, 5.0), task)
    np.testing.assert_allclose(regrets, [cost(o) - best.fun for o in np.array(orders)], atol=1e-4)
    assert service_level(orders, jnp.zeros(4), task)[2] == pytest.approx(0.9, abs=1e-3)


@pytest.mark.parametrize("tails", range(5))
def test_a_markets_cost_is_that_of_its_own_draws(tails):
    market = one(Portfolio(4))._replace(tails=jnp.array(tails))
    weights = np.array([0.1, 0.2, 0.3, 0.4], "f4")
    losses = np.sort(-np.array(market.draw(KEY, 400_000)[0] @ weights, float))
    simulated = losses.mean() + 10 * losses[-80_000:].mean()
    assert market.cost(jnp.array([weights]))[0] == pytest.approx(simulated, abs=0.1 * losses.std())


def test_the_published_market_has_its_published_costs():
    market = one(EsfahaniKuhn(10))
    assert market.cost(jnp.full((1, 10), 0.1))[0] == pytest.approx(-1.0735, abs=1e-4)
    assert market.least_cost() == pytest.approx(-1.3519, abs=1e-4)


def test_the_bandits_worst_value_is_that_of_the_worst_reweighting_in_the_ball():
    """Rewards on a grid are tilted until their divergence is the radius, with no dual."""
    kind, task = Bandit(radius=0.2), one(Bandit())
    means = task.target(task.draw(KEY, 6)[0])
    scores = stats.norm.ppf((np.arange(4000) + 0.5) / 4000)

    def worst(arms):
        rewards = (
            np.array(means)[np.arange(6), arms, None] + np.array(task.noise)[arms, None] * scores
        ).ravel()

        def excess(slope):
            return special.rel_entr(special.softmax(-slope * rewards), 1 / len(rewards)).sum() - 0.2

        return special.softmax(-optimize.brentq(excess, 0, 50) * rewards) @ rewards

    choices = [np.array(means.argmax(1)), np.zeros(6, int), np.arange(6) % 5]
    regrets = np.array([kind.loss(jax.nn.one_hot(arms, 5), means, task)[0] for arms in choices])
    values = np.array([worst(arms) for arms in choices])
    np.testing.assert_allclose(regrets - regrets[0], values[0] - values, atol=3e-3)
    assert regrets.min() >= 0


def test_a_bandits_log_has_the_propensities_that_it_states():
    x, _ = one(Bandit()).draw(KEY, 100_000)
    by_arm = np.bincount(np.array(x[:, 0], int), 1 / np.array(x[:, 1])) / len(x)
    np.testing.assert_allclose(by_arm, 1, atol=0.05)


def test_a_metric_sees_the_query_its_realised_clean_label_and_the_task():
    def missed(prediction, target, label, x, task):
        return abs(label - task.target(x)) / task.noise

    problem = Problem(Linear(2, noise=2.0), TotalVariation(0.4, outliers="gross"), 4, metric=missed)
    curve = evaluate(problem, problem.baselines("zero"), 4096, **QUICK).results["curves"]["zero"]
    for queries in ("clean_queries", "replaced_queries"):
        assert curve[queries]["mean"][0] == pytest.approx((2 / np.pi) ** 0.5, abs=0.05)
    episodes = problem.sample(KEY, 8)
    np.testing.assert_array_equal(episodes.label == episodes.y, ~episodes.replaced)


def test_weights_that_are_not_allowed_have_no_regret():
    methods = {"short": lambda x, mask: jnp.array([2.0, -1.0]), "equal": portfolio.equal_weights}
    with pytest.warns(UserWarning, match="short has .* an action that is not allowed"):
        errors = evaluate(Problem(Portfolio(2), rows=4), methods, 64, **QUICK).table().error
    assert np.isnan(errors["short"]) and errors["equal"] > 0


def test_a_rule_without_a_mask_is_given_its_context_alone():
    def inverse_variance(x):
        weights = 1 / (x.var(0) + 1e-3)
        return weights / weights.sum()

    def with_mask(x, mask):
        weights = 1 / (x.var(0, where=mask[:, None]) + 1e-3)
        return weights / weights.sum()

    methods = {"without": inverse_variance, "with": with_mask}
    curves = evaluate(Problem(Portfolio(3), rows=6), methods, 64, lengths=2).results["curves"]
    np.testing.assert_allclose(curves["without"]["mean"], curves["with"]["mean"], rtol=1e-3)


def test_an_attack_on_returns_raises_a_portfolios_cost_within_its_budget():
    problem = Problem(EsfahaniKuhn(3), rows=21)
    episode = problem.episode(KEY)
    cost, x, rule = problem.loss_at(episode), episode.x, portfolio.gaussian_plug_in
    bad, y = attack(rule, KEY, x, None, None, episode.target, 0.1, loss=cost, steps=0, effort=0)
    before, after = (cost(rule(rows)[None], episode.target)[0] for rows in (x, bad))
    assert y is None and (bad != x).any(1).sum() == 2 and after > before + 0.02


class Slopes(Linear):
    """The action is the weight vector itself."""

    action = ContextVector(2)

    def loss(self, prediction, target, x):
        return ((prediction * x).sum(1) - target) ** 2

    metric = loss


class Scaled(nn.Module):
    @nn.compact
    def __call__(self, x, y, mask=None):
        return self.param("gain", nn.initializers.zeros, ()) * y @ x / (1 + (x**2).sum())


@pytest.mark.slow
def test_a_users_module_learns_one_vector_for_the_context_and_loads(tmp_path):
    problem = Problem(Slopes(2), rows=8)
    model = train(problem, Scaled(), 200, workdir=tmp_path, batch_size=8, learning_rate=0.05)
    methods = {"model": load(tmp_path, Scaled()), "none": lambda x, y, mask: jnp.zeros(2)}
    errors = evaluate(problem, methods, 256, **QUICK).table().error
    assert errors["model"] < 0.4 * errors["none"]
    assert model(np.ones((3, 7, 2)), np.ones((3, 7))).shape == (3, 2)


@pytest.mark.slow
def test_a_plain_transformer_takes_a_vector_for_each_query_and_one_for_the_context():
    brief = {"steps": 2, "batch_size": 8}
    policy = train(Problem(Bandit(3, 2), rows=6), Plain(1, 8), **brief)
    actions = policy(np.ones((5, 3)), np.ones(5), np.ones((70, 3)))
    weights = train(Problem(Portfolio(3), rows=6), Plain(1, 8), **brief)(np.eye(3))
    assert (actions.shape, weights.shape) == ((70, 2), (3,))
    np.testing.assert_allclose([*actions.sum(1), weights.sum()], 1, atol=1e-5)


def test_a_model_that_cannot_give_the_action_is_refused():
    class Free(nn.Module):
        @nn.compact
        def __call__(self, x, mask=None):
            return nn.Dense(3)(x.sum(0))

    with pytest.raises(UsageError, match="must sum to one"):
        train(Problem(Portfolio(3)), Free())
    with pytest.raises(UsageError, match="a number as the action"):
        train(Problem(Bandit()), Solver())
    with pytest.raises(UsageError, match=r"needs a positive train\.queries"):
        train(
            Problem(Linear(2), loss=lambda p, t, label: (p - label) ** 2), Equivariant(), queries=0
        )


@pytest.mark.slow
def test_the_example_goes_from_a_cost_to_a_rule_that_an_attack_harms(root, tmp_path):
    code = (root / "examples/own_decision.py").read_text().replace("1500, 4096", "300, 512")
    (tmp_path / "short.py").write_text(code)
    names = runpy.run_path(str(tmp_path / "short.py"))
    errors = names["report"].table().error
    assert 0 < errors["model"] < errors["ridge"] and names["costs"][1] > names["costs"][0]
