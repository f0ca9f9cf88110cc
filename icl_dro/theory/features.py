"""Proposition 3: the distance of Theorem 4, taken among a model's features."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from icl_dro.core.errors import UsageError
from icl_dro.core.predictor import Predictor, in_parts
from icl_dro.theory.distances import Matrix, between, cheapest, wasserstein
from icl_dro.theory.samples import TASKS_PER_CALL, Sample, points, same_dimension

Features = Callable[[Array, Array, Array], tuple[Array, Array]]
"""(x, y, x_query) -> the features of the context's rows [k, F], and of the queries [q, F']."""


def layer_features(encoder: Any, layer: int) -> Features:
    """An encoder's tokens after `layer` layers. 0 gives the embedding, and -1 the last.

    Args:
        encoder: A trained `Encoder`.
        layer: How many layers the tokens have passed.
    """

    def features(x: Array, y: Array, x_query: Array) -> tuple[Array, Array]:
        shown = encoder.inspect(x, y, x_query)
        stages = len(shown.get("context_features", ()))
        if not -stages <= layer < stages:
            raise UsageError(f"layer {layer} is not among this model's {stages} stages of features")
        return shown["context_features"][layer], shown["query_features"][layer]

    return features


def prediction_features(predict: Predictor) -> Features:
    """The prediction as the only feature. The head is the identity: 1 in the query, 0 otherwise.

    Args:
        predict: A predictor: a function of x [k, d], y [k] and x_query [q, d] that gives [q].
    """
    return lambda x, y, x_query: (jnp.zeros((1, 1)), predict(x, y, x_query)[:, None])


def feature_wasserstein(features: Features, a: Sample, b: Sample) -> float:
    """The lifted distance between two samples, measured on a model's features.

    Equation 24. Rescaling the features changes it at will, so it cannot rank layers.

    Args:
        features: As `layer_features` or `prediction_features` gives them.
        a: A `Sample`.
        b: Another.
    """
    return cheapest(np.add(*feature_costs(features, a, b)))


def feature_costs(features: Features, a: Sample, b: Sample) -> tuple[Matrix, Matrix]:
    """For each pair of tasks: the cost between their queries, and that between their contexts."""
    same_dimension(a=a.queries, b=b.queries)
    (rows_a, queries_a), (rows_b, queries_b) = _embedded(features, a), _embedded(features, b)

    def between_queries(first: np.ndarray, second: np.ndarray) -> float:
        return cheapest(np.mean([between(u, v) for u in first for v in second], 0))

    queries = np.array([[between_queries(u, v) for v in queries_b] for u in queries_a])
    contexts = wasserstein(rows_a[:, None, :, None], rows_b[None, :, None]).mean((2, 3))
    return queries, contexts


def _embedded(
    features: Features, sample: Sample
) -> tuple[Float[np.ndarray, "m B k F"], Float[np.ndarray, "m B n G"]]:
    """A query's features are followed by its label."""

    def of_task(rows: tuple[Array, Array]) -> tuple[Array, Array]:
        def of_context(z: Array) -> tuple[Array, Array]:
            context, queries = features(z[:, :-1], z[:, -1], rows[1][:, :-1])
            return context, jnp.concatenate([queries, rows[1][:, -1:]], 1)

        return jax.vmap(of_context)(rows[0])

    data = (jnp.asarray(sample.contexts, float), jnp.asarray(sample.queries, float))
    context, queries = in_parts(of_task, data, TASKS_PER_CALL)
    return points("the contexts' features", context, 4), points("the queries' features", queries, 4)
