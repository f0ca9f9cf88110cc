"""Linear probes of a plain transformer's hidden states, and the removal of what they find."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from icl_dro.core.predictor import Inputs, Labels, Predictions, Queries

RIDGE = 1e-4
"""Relative to the mean variance of the states."""


class Probe(NamedTuple):
    weights: Float[np.ndarray, "width outputs"]
    bias: Float[np.ndarray, " outputs"]

    @classmethod
    def fitted(
        cls, states: Float[np.ndarray, "... width"], values: Float[np.ndarray, "... outputs"]
    ) -> "Probe":
        """By least squares."""
        h, y = (a.reshape(-1, a.shape[-1]).astype(float) for a in (states, values))
        weights = np.linalg.solve(_covariance(h), (h - h.mean(0)).T @ y / len(h))
        return cls(weights, y.mean(0) - h.mean(0) @ weights)

    def __call__(self, states: Float[np.ndarray, "... width"]) -> Float[np.ndarray, "... outputs"]:
        return states @ self.weights + self.bias


class Erasure(NamedTuple):
    """h - direction (reader.h - level). With leading axes, there is one for each layer."""

    direction: Any
    reader: Any
    level: Any

    @classmethod
    def fitted(
        cls,
        states: Float[np.ndarray, "... width"],
        marked: Bool[np.ndarray, "..."],
        random: np.random.Generator | None = None,
    ) -> "Erasure":
        """The least change that gives the marked states the mean of the others, so that no linear
        probe beats a constant (Belrose et al. 2023).

        With `random`, it removes a random direction instead. Both have unit variance once the
        states are whitened.
        """
        covariance, centre = _covariance(states.reshape(marked.size, -1)), states[~marked].mean(0)
        direction = states[marked].mean(0) - centre
        if random:
            direction = random.multivariate_normal(np.zeros(len(centre)), covariance)
        reader = np.linalg.solve(covariance, direction)
        reader /= reader @ direction + 1e-30
        return cls(*(np.asarray(a, np.float32) for a in (direction, reader, reader @ centre)))

    def alone(self, layer: int, layers: int) -> "Erasure":
        """One for each of the layers, of which only this one removes anything."""
        chosen = np.arange(layers) == layer
        return Erasure(*(np.multiply.outer(chosen, part) for part in self))

    def __call__(self, states: Float[Array, "k width"]) -> Float[Array, "k width"]:
        return states - jnp.outer(states @ self.reader - self.level, self.direction)


def erased(trained: Any, erasures: Erasure, x: Inputs, y: Labels, x_query: Queries) -> Predictions:
    """Each layer's erasure acts on the context's tokens as they enter it."""

    def edit(erasure: Erasure, h: Array) -> Array:
        return h.at[: len(y)].set(erasure(h[: len(y)]))

    sequence = trained.model.layout.prompt(x, y, x_query, jnp.ones(len(y), bool))
    edits = jax.tree_util.Partial(edit, erasures)
    return trained.model.run(trained.params, sequence._replace(edits=edits))[0][len(y) :]


def _covariance(h: np.ndarray) -> Float[np.ndarray, "width width"]:
    covariance = np.cov(h.astype(float).T, bias=True)
    return covariance + (RIDGE * covariance.diagonal().mean() + 1e-12) * np.eye(len(covariance))
