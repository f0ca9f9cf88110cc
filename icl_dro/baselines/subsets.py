"""The search of FAST-LTS (Rousseeuw and Van Driessen 2006), for objectives with many minima.

Many starts each fit as few rows as fix the slopes, so that some start holds no bad row. All take
two steps downhill, and the best few go on.
"""

import itertools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from icl_dro.baselines.linear import Weights, weighted_ridge
from icl_dro.core.order import ranks
from icl_dro.core.predictor import Inputs, Labels, Scalar

STARTS, FIRST_STEPS = 64, 2
FINALISTS, LAST_STEPS = 6, 4
MANY_SLOPES, BLOCKS = 10, 6


def lowest(
    objective: Callable[[Weights], Float[Array, ""]],
    downhill: Callable[[Weights], Weights],
    x: Inputs,
    y: Labels,
    kept: Labels,
    penalty: Scalar,
    starts: int = STARTS,
) -> Weights:
    """The best slopes found. Masked rows are zero, and have `kept` zero."""

    def descend(slopes: Array, steps: int) -> tuple[Array, Array]:
        slopes = jax.lax.fori_loop(0, steps, lambda _, w: jax.vmap(downhill)(w), slopes)
        return slopes, jax.vmap(objective)(slopes)

    def first_fit(subset: Labels) -> Weights:
        return weighted_ridge(x, y, subset, penalty * subset.sum() / jnp.maximum(kept.sum(), 1))

    slopes, values = descend(jax.vmap(first_fit)(_subsets(kept, x.shape[1], starts)), FIRST_STEPS)
    finalists = slopes[jax.lax.top_k(-values, min(FINALISTS, starts))[1]]
    winner = finalists[descend(finalists, LAST_STEPS)[1].argmin()]
    # The winner's steps are taken again, so that a gradient costs one start and not all of them.
    return descend(jax.lax.stop_gradient(winner)[None], LAST_STEPS)[0][0]


def _subsets(kept: Labels, dim: int, count: int) -> Float[Array, "starts k"]:
    """All the rows; then subsets of d rows, or of half the rows if that is fewer."""
    # A draw goes with a row's place among the unmasked rows, so that masked ones have no effect.
    table = np.random.default_rng(0).random((len(kept), count - 1))
    if dim >= MANY_SLOPES:
        table[_left_out(*table.shape)] = np.inf
    draws = jnp.asarray(table, kept.dtype)[(kept.cumsum() - kept).astype(int)].T
    draws = jnp.where(kept[None] > 0, draws, jnp.inf)
    size = jnp.minimum(dim, jnp.ceil(kept.sum() / 2))
    return jnp.concatenate([kept[None], (draws < jnp.inf) & (jax.vmap(ranks)(draws) < size)])


def _left_out(rows: int, starts: int) -> Bool[np.ndarray, "rows starts"]:
    """Rows are dealt into six blocks, and twenty starts leave out three blocks in every way.

    So any three rows miss one start in each twenty. Large subsets that are drawn freely are seldom
    clean, and an attacker can find three rows that touch them all.
    """
    halves = np.array(list(itertools.combinations(range(BLOCKS), BLOCKS // 2)))
    deal, half = np.divmod(np.arange(starts), len(halves))
    # Each six rows in turn go to the six blocks, whatever the number of rows.
    draws = np.random.default_rng(1).random((-(-rows // BLOCKS), starts, BLOCKS))
    blocks = draws.argsort(2).swapaxes(1, 2).reshape(-1, starts)[:rows, deal]
    return (blocks[..., None] == halves[half]).any(2)
