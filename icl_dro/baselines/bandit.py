"""Policies from a log of (arm, propensity, features) and rewards. Each first takes the `Arms`."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from icl_dro.baselines.reweighted import cauchy_trust
from icl_dro.core.actions import Arms
from icl_dro.core.linalg import inverse
from icl_dro.core.predictor import Inputs, Labels, Mask, Queries, Scalar, clear_masked

Policy = Float[Array, "q arms"]
Value = Callable[[Array, Array, Array], Array]
"""(the rows' weights, their rewards, the log of a temperature) -> a policy's estimated value."""

ROUNDS, ASCENT_STEPS, ASCENT_RATE, LEAST_PROPENSITY = 8, 120, 0.1, 1e-3


def ridge_policy(
    arms: Arms,
    x: Inputs,
    y: Labels,
    x_query: Queries,
    mask: Mask | None = None,
    penalty: Scalar = 2.0,
    pessimism: Scalar = 0.3,
    scale: Scalar = 1.5,
) -> Policy:
    """The arm whose Cauchy-weighted ridge fit is highest, less a multiple of its standard error."""
    features, y, taken, asked = _log(arms, x, y, x_query, mask)

    def score(rows: Labels) -> Array:
        def reweight(_: Array, trust: Labels) -> Labels:
            return rows * cauchy_trust(y - features @ _fit(features, y, trust, penalty)[0], scale)

        w, covariance = _fit(features, y, jax.lax.fori_loop(0, ROUNDS, reweight, rows), penalty)
        return asked @ w - pessimism * jnp.sqrt((asked @ covariance * asked).sum(1))

    return _greedy(jax.vmap(score, 1, 1)(taken))


def posterior_policy(
    arms: Arms,
    x: Inputs,
    y: Labels,
    x_query: Queries,
    mask: Mask | None = None,
    precision: Scalar = 5.0,
    aversion: Scalar = 0.1,
    scale: Scalar = 3.0,
    usual_variance: Scalar = 0.3,
    prior_rows: Scalar = 2.0,
) -> Policy:
    """The arm with the highest posterior mean, less a multiple of its predictive variance.

    Each arm's noise variance is re-estimated as MacKay does, and far residuals are weighted down.
    """
    features, y, taken, asked = _log(arms, x, y, x_query, mask)

    def score(rows: Labels) -> Array:
        def update(_: Array, state: tuple[Labels, Array]) -> tuple[Labels, Array]:
            trust, variance = state
            w, covariance = _fit(features, y, trust, precision * variance)
            squares, leverage = (y - features @ w) ** 2, (features @ covariance * features).sum(1)
            free = jnp.maximum(1 - trust * leverage, 1e-3)
            surprise = squares / (variance * free * (free + leverage)) / scale**2
            variance = (trust @ squares + prior_rows * usual_variance) / (trust @ free + prior_rows)
            return rows / (1 + surprise**2), variance

        first = (rows * cauchy_trust(y, scale), 2 * jnp.asarray(usual_variance))
        trust, variance = jax.lax.fori_loop(0, ROUNDS, update, first)
        w, covariance = _fit(features, y, trust, precision * variance)
        return asked @ w - aversion * variance * (1 + (asked @ covariance * asked).sum(1))

    return _greedy(jax.vmap(score, 1, 1)(taken))


def weighted_policy(
    arms: Arms,
    x: Inputs,
    y: Labels,
    x_query: Queries,
    mask: Mask | None = None,
    penalty: Scalar = 0.1,
) -> Policy:
    """The linear policy with the best self-normalised importance-weighted value."""
    return _fitted(arms, x, y, x_query, mask, penalty, lambda weights, y, _: weights @ y)


def kl_policy(
    arms: Arms,
    x: Inputs,
    y: Labels,
    x_query: Queries,
    mask: Mask | None = None,
    penalty: Scalar = 0.1,
    radius: Scalar = 0.2,
) -> Policy:
    """The same for the worst value within a KL divergence, as in Si et al. (2020)."""

    def value(weights: Labels, y: Labels, log_temperature: Array) -> Array:
        temperature = jnp.exp(log_temperature)
        return -temperature * (
            jax.nn.logsumexp(jnp.log(weights + 1e-30) - y / temperature) + radius
        )

    return _fitted(arms, x, y, x_query, mask, penalty, value)


def _fitted(
    arms: Arms,
    x: Inputs,
    y: Labels,
    x_query: Queries,
    mask: Mask | None,
    penalty: Scalar,
    value: Value,
) -> Policy:
    """It climbs the value of a softmax policy with an intercept, and then takes the best arm."""
    features, y, taken, asked = _log(arms, x, y, x_query, mask)
    features, asked = (jnp.column_stack([a, jnp.ones(len(a))]) for a in (features, asked))
    propensity = jnp.where(taken.any(1), jnp.maximum(x[:, 1], LEAST_PROPENSITY), 1)

    def objective(point: tuple[Array, Array]) -> Array:
        weights = (jax.nn.softmax(features @ point[0]) * taken).sum(1) / propensity
        return penalty * (point[0] ** 2).sum() - value(
            weights / (weights.sum() + 1e-12), y, point[1]
        )

    adam = optax.adam(optax.linear_schedule(ASCENT_RATE, 0, ASCENT_STEPS))

    def step(_: Array, state: tuple) -> tuple:
        change, moments = adam.update(jax.grad(objective)(state[0]), state[1])
        return optax.apply_updates(state[0], change), moments

    start = (jnp.zeros((features.shape[1], arms.length)), jnp.zeros(()))
    (theta, _), _ = jax.lax.fori_loop(0, ASCENT_STEPS, step, (start, adam.init(start)))
    return _greedy(asked @ theta)


def _log(
    arms: Arms, x: Inputs, y: Labels, x_query: Queries, mask: Mask | None
) -> tuple[Array, ...]:
    """The features, the rewards, which arm each row took, and the queries' features."""
    x, y, kept = clear_masked(x, y, mask)
    return x[:, arms.LOGGED :], y, arms.taken(x) * kept[:, None], x_query[:, arms.LOGGED :]


def _fit(features: Array, y: Labels, trust: Labels, penalty: Scalar) -> tuple[Array, Array]:
    gram = (features.T * trust[None]) @ features
    covariance = inverse(gram + jnp.diag(penalty + 1e-5 * jnp.diag(gram)))
    return covariance @ ((trust * y) @ features), covariance


def _greedy(scores: Policy) -> Policy:
    return jax.nn.one_hot(scores.argmax(1), scores.shape[1])
