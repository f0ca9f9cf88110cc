"""The portfolio rules on the daily prices of 20 stocks that come with skfolio.

Each rule sees a window of past returns, and its weights are held for the next month. The figure is
the cost of all those months' daily returns, in percent. It says nothing about how to invest.
"""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from icl_dro.baselines import portfolio
from icl_dro.runs.store import exports

WINDOW, HELD, FIRST_TEST_YEAR = 60, 21, 2005
"""The years before that choose the DRO radius."""
RADII = (0.0, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2)
BAD_PRICES, LOG_FACTORS = 3, (0.1, 0.7)
"""In each window, so many prices are multiplied or divided by the exponential of such a number."""
BLOCK, RESAMPLES = 6, 2000
SEEDS = ("portfolio", "portfolio_seed1")


def measure(with_peer: bool) -> dict[str, Any]:
    from skfolio.datasets import load_sp500_dataset

    frame = load_sp500_dataset()
    prices, ends = frame.to_numpy(), np.arange(WINDOW, len(frame) - HELD, HELD)
    tested = frame.index.year.to_numpy()[ends] >= FIRST_TEST_YEAR
    seen = prices[ends[:, None] + np.arange(-WINDOW, 1)[None]]
    later = _returns(prices[ends[:, None] + np.arange(HELD + 1)[None]])
    saved = [exports.read(exports.MODELS / name) for name in SEEDS]
    figures: dict[str, Any] = {"months": int(tested.sum()), "weights": [s.digest for s in saved]}
    for case, windows in {"clean": _returns(seen), "bad_prices": _returns(_spoilt(seen))}.items():
        tried = [_held(_dro(radius), windows[~tested], later[~tested]) for radius in RADII]
        radius = RADII[int(np.argmin([_cost(daily) for daily in tried]))]
        rules = {name: model.predictor() for name, model in zip(SEEDS, saved, strict=True)}
        for name in ("equal_weights", "ledoit_wolf", "shrunk_plug_in"):
            rules[name] = jax.vmap(getattr(portfolio, name))
        rules["wasserstein_portfolio"] = _dro(radius)
        if with_peer:
            rules["skfolio_dro"] = _skfolios(radius)
        daily = {name: _held(rule, windows[tested], later[tested]) for name, rule in rules.items()}
        figures[case] = {"radius": radius, **_bands(daily)}
    return figures


def _returns(prices: np.ndarray) -> np.ndarray:
    return prices[:, 1:] / prices[:, :-1] - 1


def _spoilt(prices: np.ndarray) -> np.ndarray:
    rng, prices, shape = np.random.default_rng(0), prices.copy(), (len(prices), BAD_PRICES)
    places = (
        np.arange(len(prices))[:, None],
        *(rng.integers(n, size=shape) for n in prices.shape[1:]),
    )
    prices[places] *= np.exp(rng.choice([-1, 1], shape) * rng.uniform(*LOG_FACTORS, shape))
    return prices


def _dro(radius: float) -> Callable[[Any], Any]:
    return jax.vmap(lambda x: portfolio.wasserstein_portfolio(x, radius=radius))


def _skfolios(radius: float) -> Callable[[Any], Any]:
    from skfolio.optimization import DistributionallyRobustCVaR

    cost = {"risk_aversion": portfolio.AVERSION, "cvar_beta": 1 - portfolio.TAIL}
    rule = DistributionallyRobustCVaR(wasserstein_ball_radius=radius, **cost)
    return lambda windows: [rule.fit(np.asarray(x, float)).weights_.copy() for x in windows]


def _held(rule: Callable[[Any], Any], windows: np.ndarray, later: np.ndarray) -> np.ndarray:
    """The portfolio's returns, [months, days]."""
    return np.einsum("mda,ma->md", later, np.asarray(rule(jax.numpy.asarray(windows))))


def _cost(daily: np.ndarray) -> float:
    losses = np.sort(-100 * daily.ravel())
    return (
        losses.mean() + portfolio.AVERSION * losses[-round(portfolio.TAIL * len(losses)) :].mean()
    )


def _bands(daily: dict[str, np.ndarray]) -> dict[str, Any]:
    """90% bands from a circular bootstrap of half years, which all the rules share."""
    months = len(daily[SEEDS[0]])
    starts = np.random.default_rng(0).integers(months, size=(RESAMPLES, -(-months // BLOCK), 1))
    drawn = [np.arange(months), *((starts + np.arange(BLOCK)) % months).reshape(RESAMPLES, -1)]
    costs = {name: np.array([_cost(values[d]) for d in drawn]) for name, values in daily.items()}
    model = np.mean([costs[name] for name in SEEDS], 0)

    def band(values: np.ndarray) -> dict[str, list[float]]:
        low, high = np.quantile(values[1:], [0.05, 0.95])
        return {"mean": [values[0]], "low": [low], "high": [high]}

    return {
        "costs": {name: band(values) for name, values in ({"model": model} | costs).items()},
        "model_less": {name: band(model - costs[name]) for name in costs if name not in SEEDS},
    }
