"""The exported decision rules, on problems that are drawn here in NumPy."""

import numpy as np
import pytest
from scipy import stats

import icl_dro


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_the_newsvendor_meets_about_nine_demands_in_ten(root, rng):
    x = rng.normal(size=(512, 1, 5)) + 0.8 * rng.normal(size=(512, 23, 5))
    mean = (x @ rng.normal(size=(512, 5, 1)))[..., 0]
    sd = 0.25 * 8 ** rng.uniform(size=(512, 1))
    demand = mean + sd * rng.normal(size=mean.shape)
    orders = icl_dro.load(root / "results/models/newsvendor")(x[:, :19], demand[:, :19], x[:, 19:])
    assert 0.87 < stats.norm.cdf((orders - mean[:, 19:]) / sd).mean() < 0.93


@pytest.fixture(scope="module")
def portfolio(root):
    return icl_dro.load(root / "results/models/portfolio")


@pytest.mark.parametrize(("rows", "markets", "goal"), [(30, 256, -1.26), (300, 32, -1.33)])
def test_the_portfolio_matches_dro_at_its_best_radius_on_the_published_market(
    portfolio, rng, rows, markets, goal
):
    mean, sd = 0.03 * np.arange(1, 11), 0.025 * np.arange(1, 11)
    returns = rng.normal(mean, sd, (markets, rows, 10)) + rng.normal(0, 0.02, (markets, rows, 1))
    weights = np.array(portfolio(returns))
    assert np.mean(13.998 * np.sqrt(weights**2 @ sd**2 + 0.02**2) - 11 * weights @ mean) < goal


@pytest.mark.parametrize("assets", [1, 4, 60])
def test_weights_follow_the_assets_order_and_ignore_the_unit_and_masked_rows(
    portfolio, rng, assets
):
    returns, mask = rng.normal(size=(40, assets)) * rng.uniform(0.5, 2, assets), np.arange(40) > 4
    weights = np.array(portfolio(returns, mask))
    assert weights.min() >= 0 and weights.sum() == pytest.approx(1, abs=1e-5)
    other = np.where(mask[:, None], 1e-4 * returns[:, ::-1], np.nan)
    np.testing.assert_allclose(portfolio(other, mask)[::-1], weights, atol=1e-3)


def test_cash_is_an_asset_and_is_held_when_the_others_pay_nothing(portfolio, rng):
    returns = rng.normal(size=(40, 4)) * [0, 1, 1, 1]
    assert portfolio(returns)[0] > 0.8


def test_the_policy_for_the_ball_takes_a_noisy_arm_less_and_arms_can_be_renamed(root, rng):
    """The arms have the same mean reward, and only arm 0 is noisy."""
    features, arms = rng.normal(size=(64, 116, 5)), rng.integers(5, size=(64, 116))
    rewards = 0.4 * features.sum(2) + np.where(arms == 0, 1.0, 0.15) * rng.normal(size=arms.shape)

    def policy(name, names):
        x = np.concatenate([names[..., None], np.full((64, 116, 1), 0.2), features], 2)
        return np.array(
            icl_dro.load(root / "results/models" / name)(x[:, :100], rewards[:, :100], x[:, 100:])
        )

    careful, bold = policy("bandit_kl", arms), policy("bandit", arms)
    assert careful[..., 0].mean() < 0.8 * bold[..., 0].mean()
    np.testing.assert_allclose(policy("bandit", 4 - arms)[..., ::-1], bold, atol=1e-2)
