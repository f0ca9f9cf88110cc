"""The constants of Assumption 2, |f(rho, x) - f(rho', x')| <= Lx |x - x'| + Lr W1(rho, rho').

Moving one of k rows by t moves the context by t / k in W1, so the local slope in the context is
k max_i |grad_{z_i} f|. Any local slope bounds the constant from below, and gradient ascent on the
slope looks for a large one.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, PRNGKeyArray

from icl_dro.core.errors import UsageError
from icl_dro.core.predictor import Predictor, as_count, as_predictor, in_parts
from icl_dro.theory.samples import TASKS_PER_CALL, Sample

STEP_SHARE = 0.03
"""Of the box's width."""

Rows = Float[Array, "rows D"]
"""A context, and then a query whose label is not read."""


@dataclasses.dataclass(frozen=True)
class Lipschitz:
    """How fast a prediction can change.

    Args:
        query: With the distance that the query moves.
        context: With the W1 distance that the context moves.
        kind: "proved" for upper bounds, or "measured" for lower bounds.
    """

    query: float
    context: float
    kind: Literal["proved", "measured"]

    def __post_init__(self) -> None:
        if self.kind not in ("proved", "measured") or not (self.query >= 0 and self.context >= 0):
            raise UsageError(f"constants are at least 0, and proved or measured; not {self}")


class LayerRatios(NamedTuple):
    """The largest ratios found, for each layer. They are measured, so they bound from below."""

    context: Float[np.ndarray, " layers"]
    """W1 between the context's tokens after the layer, over that before it (Proposition 1.1)."""
    query: Float[np.ndarray, " layers"]
    """The query's move after it, over its move and the context's before (Proposition 1.2)."""
    head: Float[np.ndarray, " layers"]
    """The prediction's move, over both moves after it: the constant of Proposition 3."""
    kind: str = "measured"


def measure_lipschitz(predict: Predictor, sample: Sample, steps: int = 50) -> Lipschitz:
    """Bound a predictor's Lipschitz constants from below.

    Search from each task's first context and query, within the box that holds the sample.

    Args:
        predict: A predictor: a function of x [k, d], y [k] and x_query [q, d] that gives [q].
        sample: A `Sample` of tasks.
        steps: The gradient steps of the search.
    """
    query, context = local_slopes(predict, sample, steps).max(0).tolist()
    return Lipschitz(query, context, "measured")


def local_slopes(predict: Predictor, sample: Sample, steps: int) -> Float[np.ndarray, "m 2"]:
    """For each task, the largest slopes in the query and in the context along its search."""
    steps = as_count("steps", steps, 0)
    return _measured(_search_slopes(as_predictor(predict), *_starts(sample), steps))


def measure_layers(encoder: Any, key: PRNGKeyArray, sample: Sample, steps: int = 30) -> LayerRatios:
    """Bound the Lipschitz constant of each of an encoder's layers from below.

    Search over contexts, and over directions in which to move their rows and the query.

    Args:
        encoder: A trained `Encoder`.
        key: A JAX random key.
        sample: A `Sample` of tasks.
        steps: The gradient steps of the search.
    """
    steps, (rows, low, high) = as_count("steps", steps, 0), _starts(sample)
    x, y = rows[0, :-1, :-1], rows[0, :-1, -1]
    shown = jax.eval_shape(encoder.inspect, x, y, x[:1]) if hasattr(encoder, "inspect") else {}
    if "context_features" not in shown:
        raise UsageError("only an encoder has layers that act on the context's measure")
    directions = jax.random.normal(key, rows.shape) * (high - low)[None, None] / 8
    layers = len(shown["context_features"]) - 1
    ratios = _search_layers(encoder, rows, directions, low, high, steps, layers)
    return LayerRatios(*_measured(ratios).reshape(3, layers))


def _measured(slopes: Array) -> np.ndarray:
    if jnp.isnan(slopes).any():
        raise UsageError("the predictor or its gradient is NaN at every point of a search")
    return np.asarray(slopes, np.float64)


def _starts(sample: Sample) -> tuple[Array, Array, Array]:
    rows = jnp.asarray(np.concatenate([sample.contexts[:, 0], sample.queries[:, :1]], 1), float)
    return rows, rows.min((0, 1)), rows.max((0, 1))


@functools.partial(jax.jit, static_argnums=4)
@jax.default_matmul_precision("highest")
def _search_slopes(predict: Any, rows: Array, low: Array, high: Array, steps: int) -> Array:
    def slopes(z: Rows) -> Float[Array, " 2"]:
        gradient = jax.grad(lambda z: predict(z[:-1, :-1], z[:-1, -1], z[-1:, :-1])[0])(z)
        sizes = _length(gradient)
        return jnp.stack([sizes[-1], (len(z) - 1) * sizes[:-1].max()])

    def search(z: Array) -> Array:
        return _climb(slopes, z, 2, low[None], high[None], steps)

    return in_parts(search, rows, TASKS_PER_CALL)


@functools.partial(jax.jit, static_argnums=(5, 6))
@jax.default_matmul_precision("highest")
def _search_layers(
    encoder: Any, rows: Array, directions: Array, low: Array, high: Array, steps: int, layers: int
) -> Array:
    def outputs(z: Rows) -> tuple[Array, Array, Array]:
        prompt = (z[:-1, :-1], z[:-1, -1], z[-1:, :-1])
        shown = encoder.inspect(*prompt)
        return shown["context_features"], shown["query_features"][:, 0], encoder(*prompt)[0]

    def ratios(point: Array) -> Array:
        # For a small enough move, each token is best matched with itself.
        _, (context, query, prediction) = jax.jvp(outputs, (point[0],), (point[1],))
        context, query = _length(context).mean(1), _length(query)
        both = context + query
        by_layer = [context[1:] / context[:-1], query[1:] / both[:-1], abs(prediction) / both[1:]]
        return jnp.concatenate(by_layer)

    half = (high - low) / 2
    box = jnp.stack([low, -half])[:, None], jnp.stack([high, half])[:, None]
    starts = jnp.stack([rows, directions], 1)
    return jax.lax.map(lambda p: _climb(ratios, p, 3 * layers, *box, steps), starts).max(0)


def _climb(
    values: Callable[[Array], Array], start: Array, count: int, low: Array, high: Array, steps: int
) -> Array:
    """The largest of each of the `count` values that is seen in one ascent on each."""
    if steps == 0:
        return values(start)
    adam = optax.scale_by_adam()

    def ascend(chosen: Array) -> Array:
        def objective(point: Array) -> tuple[Array, Array]:
            ratios = values(point)
            return jnp.log(ratios[chosen]), ratios

        def step(state: tuple, rate: Array) -> tuple[tuple, Array]:
            gradient, ratios = jax.grad(objective, has_aux=True)(state[0])
            move, moments = adam.update(jnp.nan_to_num(gradient), state[1])
            return (jnp.clip(state[0] + rate * (high - low) * move, low, high), moments), ratios

        rates = jnp.linspace(STEP_SHARE, STEP_SHARE / 10, steps + 1)
        return jax.lax.scan(step, (start, adam.init(start)), rates)[1]

    return jnp.nanmax(jax.vmap(ascend)(jnp.arange(count)), (0, 1))


def _length(vectors: Array) -> Array:
    """The norm over the last axis, with a gradient at zero."""
    return jnp.sqrt((vectors**2).sum(-1) + 1e-20)
