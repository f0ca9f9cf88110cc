"""An average over every way to trim a few rows. It hedges where LTS picks one of two fits."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from icl_dro.baselines import Baseline
from icl_dro.baselines.screening import screen
from icl_dro.core.linalg import inverse
from icl_dro.core.predictor import Inputs, Labels, Mask, Predictions, Queries, Scalar, clear_masked

SETS_AT_ONCE = 768


def averaging_over(trimmed: int) -> Baseline:
    """Its time is in proportion to the number of sets of `trimmed` rows."""

    def averaged_lts(
        x: Inputs,
        y: Labels,
        x_query: Queries,
        mask: Mask | None = None,
        cut: Scalar = 3.0,
        penalty: Scalar = 0.3,
        temperature: Scalar = 1.0,
    ) -> Predictions:
        """After a screen on x, each ridge fit has the weight exp(-its objective / temperature)."""
        x, y, _ = clear_masked(x, y, screen(x, mask, cut))
        solution = inverse(x.T @ x + penalty * jnp.eye(x.shape[1])) @ x.T
        annihilator = jnp.eye(len(y)) - x @ solution
        residuals = annihilator @ y

        def part(sets: Int[Array, "trimmed n"], real: Array) -> tuple[Array, Labels]:
            # Leaving rows out is the same as shifting their labels until they fit.
            shifts = _solved(annihilator[sets[:, None], sets[None]], residuals[sets])
            logits = jnp.where(real, (shifts * residuals[sets]).sum(0) / temperature, -jnp.inf)
            mean_shift = jnp.zeros_like(y).at[sets].add(shifts * jax.nn.softmax(logits)[None])
            return jax.nn.logsumexp(logits), mean_shift

        logits, shifts = jax.lax.map(lambda both: part(*both), _sets(len(y), trimmed))
        return x_query @ (solution @ (y - jax.nn.softmax(logits) @ shifts))

    return Baseline(averaged_lts)


def _sets(rows: int, size: int) -> tuple[Int[np.ndarray, "parts size n"], np.ndarray]:
    """Every set, in equal parts, and which places are not padding."""
    sets = np.array(list(itertools.combinations(range(rows), size)))
    parts = -(-len(sets) // SETS_AT_ONCE)
    places = np.arange(parts * -(-len(sets) // parts)).reshape(parts, -1)
    return sets[places % len(sets)].swapaxes(1, 2), places < len(sets)


def _solved(matrices: Float[Array, "m m n"], sides: Float[Array, "m n"]) -> Float[Array, "m n"]:
    """By elimination, since LAPACK would be called once for each of the many tiny systems."""
    pivot = jnp.maximum(matrices[0, 0], 1e-6)
    row, first = matrices[0, 1:] / pivot[None], sides[:1] / pivot[None]
    if len(sides) == 1:
        return first
    column = matrices[1:, 0]
    rest = _solved(matrices[1:, 1:] - column[:, None] * row[None], sides[1:] - column * first)
    return jnp.concatenate([first - (row * rest).sum(0, keepdims=True), rest])
