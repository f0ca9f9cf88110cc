"""The network for tables as a model to train, with the losses beside the error."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from scipy.special import ndtr

from icl_dro.core.arrays import soft_step
from icl_dro.core.blocks import Blocks
from icl_dro.core.episode import Lesson
from icl_dro.models.architecture import Architecture, Params
from icl_dro.models.solver.model import Solver
from icl_dro.tabular.network import layers
from icl_dro.tabular.network.context import context_of
from icl_dro.tabular.network.layers import KNOTS

CORRUPTION_WEIGHT, QUANTILE_WEIGHT, ORDER_WEIGHT = 3.0, 0.3, 0.03
SURE_LOGIT = 4.0


class TableSolver(Solver):
    standardises = True

    def check(self, queries: int) -> None:
        Architecture.check(self, queries)

    def blocks(self, params: Params, unroll: bool = False) -> Blocks:
        """The layers, never unrolled, since each of this network's shapes is compiled apart."""
        return Blocks(params, self.layers, self.width, self.heads, self.hidden, soft_step)

    def network(self, blocks: Blocks, *prompt: Any) -> tuple[Array, dict[str, Array]]:
        x, y, x_query, mask = prompt
        fitted = layers.fit(blocks, context_of(x, y, mask))
        mean, quantiles = fitted.answer(blocks, x_query)
        spread = (quantiles[:, -2] - quantiles[:, 1]) / (2 * KNOTS[-2])
        by_row = {"corruption_logit": fitted.logits, "hidden": fitted.hidden}
        answers = {"spread": spread, "quantiles": quantiles}
        return mean, by_row | answers | {"residual": fitted.last.residual[0]}

    def further_loss(self, corruption: Array, shown: dict[str, Array], lesson: Lesson) -> Array:
        # Each query's pinball loss is in units of its own interval, which keeps the optimum.
        miss = lesson.y_query[:, None] - shown["quantiles"]
        unit = jax.lax.stop_gradient(shown["spread"][:, None] + 0.1 * abs(miss).mean() + 1e-6)
        pinball = miss * (ndtr(KNOTS)[None] - (miss < 0)) / np.exp(-(KNOTS[None] ** 2) / 4)
        disorder = _disorder(shown["corruption_logit"], shown["residual"], lesson.replaced)
        losses = CORRUPTION_WEIGHT * corruption + QUANTILE_WEIGHT * (pinball / unit).mean()
        return losses + ORDER_WEIGHT * disorder


def _disorder(logits: Array, residual: Array, wrong: Array) -> Array:
    """A loss that makes the farther of two rows that are sure to be wrong the surer.

    The cross-entropy does not care, but a reader starts at the top of the list.
    """
    logits = jnp.where(sure := wrong & (logits > SURE_LOGIT), logits, 0)
    distance = abs(jax.lax.stop_gradient(residual))
    pairs = sure[:, None] & sure[None] & (distance[:, None] > 1.5 * distance[None])
    return jax.nn.softplus(logits[None] - logits[:, None]).sum(where=pairs) / (pairs.sum() + 1)
