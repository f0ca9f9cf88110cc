"""How predictors respond to one row that is dragged away, and to more and more bad rows."""

import copy
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from icl_dro.core.keys import Stream
from icl_dro.core.predictor import Predictor, in_parts
from icl_dro.evaluation.bootstrap import Tally, joined
from icl_dro.evaluation.protocol import Protocol
from icl_dro.evaluation.scoring import lessons
from icl_dro.problem import Problem

QUERIES = 8
DISTANCES = (0.25, 0.5, 1, 2, 4, 8, 16, 32, 64)

Groups = Mapping[str, Sequence[Predictor]]
"""Each method's seeds."""


@jax.jit
@jax.default_matmul_precision("highest")
def answers(predictor: Predictor, *prompts: Any) -> Float[Array, "tasks q"]:
    """`prompts` are x, y and x_query, and perhaps a mask, each with a leading axis of tasks."""
    return in_parts(lambda p: predictor(*p[:3], mask=p[3] if p[3:] else None), prompts, 32)


def tasks_at(problem: Problem, epsilon: float, seed: int, stream: Stream, tasks: int) -> Any:
    """Lessons in which this share of the context is replaced, and the queries are clean."""

    def drawn(share: float) -> Any:
        other: Any = copy.copy(problem)
        other.perturbation = dataclasses.replace(other.perturbation, epsilon=share)
        return lessons(other, seed, stream, tasks, QUERIES)

    clean = drawn(0.0)
    spoilt = drawn(epsilon) if epsilon else clean
    return spoilt._replace(x_query=clean.x_query, y_query=clean.y_query, target=clean.target)


class Behaviour:
    def __init__(self, problem: Problem, protocol: Protocol, methods: Groups) -> None:
        self.problem, self.methods = problem, methods
        self.drawn = (protocol.seed, Stream.EVALUATION, min(protocol.tasks, protocol.costly_tasks))

    def influence(self, on_label: bool) -> dict[str, Any]:
        """The mean absolute change in the predictions when the first row of a clean context is
        dragged: its label upwards, or its x in a random direction. The change is from the
        predictions without that row.
        """
        batch = tasks_at(self.problem, 0.0, *self.drawn)
        everyone = np.ones_like(batch.mask)
        without = self._answers(batch, everyone & (np.arange(everyone.shape[1]) > 0))
        direction = np.random.default_rng(0).normal(size=batch.x[:, 0].shape)
        direction /= np.linalg.norm(direction, axis=1, keepdims=True)
        points = []
        for distance in DISTANCES:
            x, y = batch.x.copy(), batch.y.copy()
            x[:, 0] += distance * direction * (not on_label)
            y[:, 0] += distance * on_label
            dragged = self._answers(batch._replace(x=x, y=y), everyone)
            points.append(bands({n: abs(dragged[n] - without[n]) for n in dragged}))
        return joined(DISTANCES, points)

    def breakdown(self, epsilons: Sequence[float]) -> dict[str, Any]:
        """The error as more rows are replaced. Weights and settings stay as they are."""
        points = []
        for epsilon in epsilons:
            batch = tasks_at(self.problem, epsilon, *self.drawn)
            predictions = self._answers(batch, batch.mask)
            points.append(
                bands({n: errors(self.problem, a, batch.target) for n, a in predictions.items()})
            )
        return joined(epsilons, points)

    def _answers(self, batch: Any, mask: np.ndarray) -> dict[str, np.ndarray]:
        prompts = (batch.x, batch.y, batch.x_query, mask)
        return {n: np.stack([answers(p, *prompts) for p in own]) for n, own in self.methods.items()}


def errors(problem: Problem, predictions: np.ndarray, target: np.ndarray) -> np.ndarray:
    flat = (jnp.asarray(a).ravel() for a in np.broadcast_arrays(predictions, target))
    return np.asarray(problem.metric(*flat)).reshape(predictions.shape)


def bands(values: Mapping[str, Float[np.ndarray, "... tasks q"]]) -> dict[str, Any]:
    """Of each method's mean over the queries. A further leading axis counts seeds."""
    tally = Tally({name: each.mean(-1, keepdims=True) for name, each in values.items()})
    return {name: tally.band(name) for name in values}
