"""How to share a budget among assets, from rows of their past returns."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray
from scipy import stats

from icl_dro.baselines import Baseline, portfolio
from icl_dro.baselines.portfolio import AVERSION, GAUSSIAN_RISK, TAIL, best_weights
from icl_dro.core.actions import Shares
from icl_dro.core.draws import Draws
from icl_dro.core.episode import Stage
from icl_dro.core.predictor import Inputs, Labels
from icl_dro.tasks.base import TaskClass

FACTORS = 3
FREEDOMS = np.array([3, 4, 6, 10])
"""Of the markets whose returns follow Student's t. The others are Gaussian."""
_CUTS = stats.t.ppf(TAIL, FREEDOMS)
_T_TAILS = stats.t.pdf(_CUTS, FREEDOMS) * (FREEDOMS + _CUTS**2) / (FREEDOMS - 1) / TAIL
RISKS = np.append(AVERSION * _T_TAILS * np.sqrt(1 - 2 / FREEDOMS), GAUSSIAN_RISK)
"""What a unit of a portfolio's sd costs, for each of those and then for a Gaussian."""


class Market(NamedTuple):
    mean: Float[Array, " m"]
    loadings: Float[Array, "factors m"]
    own_sd: Float[Array, " m"]
    tails: Int[Array, ""]
    """A place in `RISKS`."""

    @property
    def covariance(self) -> Float[Array, "m m"]:
        return self.loadings.T @ self.loadings + jnp.diag(self.own_sd**2)

    def draw(self, key: PRNGKeyArray, rows: int) -> tuple[Inputs, Labels]:
        dim, most = len(self.mean), int(FREEDOMS.max())
        normal = jax.random.normal(key, (rows, dim + FACTORS + most))
        own, common, squared = jnp.split(normal, [dim, dim + FACTORS], axis=1)
        freedom = jnp.asarray(FREEDOMS)[self.tails]
        chi_square = (squared**2).sum(1, where=jnp.arange(most)[None] < freedom, keepdims=True)
        storm = jnp.where(self.tails < len(FREEDOMS), jnp.sqrt((freedom - 2) / chi_square), 1)
        x = self.mean[None] + storm * (own * self.own_sd[None] + common @ self.loadings)
        return x, self.target(x)

    def label(self, key: PRNGKeyArray, x: Inputs) -> Labels:
        return self.target(x)

    def target(self, x: Inputs) -> Labels:
        return jnp.zeros(len(x))

    @jax.default_matmul_precision("highest")
    def cost(self, weights: Float[Array, "n m"]) -> Float[Array, " n"]:
        sd = jnp.sqrt((weights @ self.covariance * weights).sum(1) + 1e-20)
        return jnp.asarray(RISKS)[self.tails] * sd - (1 + AVERSION) * weights @ self.mean

    def least_cost(self) -> Float[Array, ""]:
        best = best_weights(self.mean, self.covariance, jnp.asarray(RISKS)[self.tails])
        return self.cost(best[None])[0]


class Portfolio(TaskClass):
    """Factor markets. A method is weights(x [k, m], mask) -> [m], from k rows of m assets' returns.

    The loss is the mean loss plus 10 times the mean of its worst fifth, and the metric is the
    regret in that. The best weights do not depend on the returns' unit, so each market is scaled to
    a usual sd near 1. Within one, means and volatilities differ by orders of magnitude.

    Args:
        dim: m, the number of assets.
    """

    title, metric_title = "Portfolio", "Regret"
    labelled, action = False, Shares()
    usual_baselines = (
        "equal_weights",
        "sample_average",
        "wasserstein_portfolio",
        "gaussian_plug_in",
        "common_covariance",
        "ledoit_wolf",
        "shrunk_plug_in",
    )

    def sample(self, key: PRNGKeyArray, stage: Stage) -> Market:
        (uniform_key, normal_key), dim = jax.random.split(key), self.dim
        normals = jax.random.normal(normal_key, ((FACTORS + 2) * dim,))
        draws = Draws(jax.random.uniform(uniform_key, (16,)), normals)
        own = jnp.exp(draws.uniform(0.1, 1.0) * draws.normal(dim))
        market = draws.log_uniform(0.05, 2) * own ** draws.uniform()
        market *= 1 + draws.uniform(0, 0.6) * draws.normal(dim)
        sectors = draws.uniform(0, 0.8) ** 2 * own[None] * draws.normal(FACTORS - 1, dim)
        nearly_cash = (jnp.arange(dim) == 0) & draws.chance(0.05)
        size = jnp.where(nearly_cash, draws.log_uniform(0.001, 0.1), 1) * stage.dims
        own, loadings = size * own, size[None] * jnp.concatenate([market[None], sectors])

        # Part of an asset's mean pays for its risk, and the rest is its own.
        sd, sharpe = jnp.sqrt(own**2 + (loadings**2).sum(0)), draws.log_uniform(0.01, 2)
        paid, usual = draws.uniform(), sd.mean(where=stage.dims)
        mean = sharpe * (paid * sd + (1 - paid) * usual * size * draws.normal(dim))
        unit, tails = usual * (1 + sharpe / 2), draws.index([1] * len(FREEDOMS) + [4])
        return Market(mean / unit, loadings / unit, own / unit, tails)

    def loss(self, weights: Array, target: Array, task: Any = None) -> Float[Array, " n"]:
        return task.cost(weights)

    def metric(self, weights: Array, target: Array, task: Any = None) -> Float[Array, " n"]:
        return task.cost(weights) - task.least_cost()

    def baselines(self) -> dict[str, Baseline]:
        names = set(self.usual_baselines) - {"sample_average"}
        own = {name: Baseline(getattr(portfolio, name)) for name in names}
        return own | {
            "sample_average": own["wasserstein_portfolio"].fix(radius=0.0),
            "cross_validated": Baseline(portfolio.cross_validated, costly=True),
        }


class EsfahaniKuhn(Portfolio):
    """The market of Mohajerin Esfahani and Kuhn (2018), with its assets shuffled.

    Asset i returns a common N(0, 0.02^2) plus its own N(0.03 i, (0.025 i)^2). The metric is the
    cost.
    """

    title, metric_title = "The market of Mohajerin Esfahani and Kuhn", "Cost"
    metric = Portfolio.loss

    def sample(self, key: PRNGKeyArray, stage: Stage) -> Market:
        ranks = (1 + jax.random.permutation(key, self.dim)) * stage.dims
        loadings = jnp.zeros((FACTORS, self.dim)).at[0].set(0.02 * stage.dims)
        return Market(0.03 * ranks, loadings, 0.025 * ranks, jnp.array(len(FREEDOMS)))
