"""Expectation maximisation for labels that come from another linear function.

A fit bends towards its own rows, so a wrong label can look right. Each row is therefore judged by
the fit to all the others.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array

from icl_dro.baselines.linear import weighted_ridge
from icl_dro.baselines.reweighted import cauchy_trust
from icl_dro.core.linalg import inverse
from icl_dro.core.predictor import Inputs, Labels, Mask, Predictions, Queries, Scalar, clear_masked

CAUCHY_ROUNDS, ROUNDS = 8, 20


def leave_one_out_em(
    x: Inputs,
    y: Labels,
    x_query: Queries,
    mask: Mask | None = None,
    variance: Scalar = 0.25,
    odds: Scalar = 0.11,
    penalty: Scalar = 0.25,
    first_penalty: Scalar = 10.0,
    scale: Scalar = 1.0,
) -> Predictions:
    """Ridge, with each row weighted by the probability that its label is clean.

    A clean label is the others' prediction plus noise of this `variance`. A wrong one, which has
    these prior `odds`, is N(0, |x|^2 + variance). The weights start from those of
    Cauchy regression at this `scale`, whose first fit is too stiff to follow the wrong labels.
    """
    x, y, kept = clear_masked(x, y, mask)
    wrong = _log_normal(y, (x**2).sum(1) + variance) + jnp.log(odds)

    def reweight(done: Array, trust: Labels) -> Labels:
        w = weighted_ridge(x, y, trust, jnp.where(done == 0, first_penalty, penalty))
        return kept * cauchy_trust(y - x @ w, scale)

    def judge(_: Array, trust: Labels) -> Labels:
        spread = x @ inverse((x.T * trust[None]) @ x + penalty * jnp.eye(x.shape[1]))
        leverage = (spread * x).sum(1)
        rest = jnp.maximum(1 - trust * leverage, 1e-4)
        residuals = (y - spread @ ((trust * y) @ x)) / rest
        clean = _log_normal(residuals, variance * (1 + leverage / rest))
        # All rows are updated at once, and whole steps would make pairs of them take turns.
        return (trust + kept * jax.nn.sigmoid(clean - wrong)) / 2

    trust = jax.lax.fori_loop(0, ROUNDS, judge, jax.lax.fori_loop(0, CAUCHY_ROUNDS, reweight, kept))
    return x_query @ weighted_ridge(x, y, trust, penalty)


def _log_normal(values: Labels, variances: Labels) -> Labels:
    return -(values**2 / variances + jnp.log(variances)) / 2
