"""What a plain transformer's layers hold, and whether its robustness depends on that."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float

from icl_dro.core.keys import Stream
from icl_dro.core.predictor import in_parts
from icl_dro.evaluation.behaviour import QUERIES, Groups, answers, bands, errors, tasks_at
from icl_dro.evaluation.bootstrap import joined
from icl_dro.evaluation.probes import Erasure, Probe, erased
from icl_dro.evaluation.protocol import Protocol
from icl_dro.evaluation.scoring import Scorer
from icl_dro.problem import Problem

CONTROLS = 3
"""The random directions that are erased, one at a time, in each layer."""


class Internals:
    """Everything is fitted on the tuning tasks, and measured on the evaluation tasks."""

    def __init__(self, problem: Problem, protocol: Protocol) -> None:
        epsilon, tasks = problem.perturbation.radii[0], min(protocol.tasks, protocol.costly_tasks)
        self.problem, self.rows, self.seed = problem, problem.rows - 1, protocol.seed
        self.known = tasks_at(problem, epsilon, protocol.seed, Stream.TUNING, protocol.tuning_tasks)
        self.batch = tasks_at(problem, epsilon, protocol.seed, Stream.EVALUATION, tasks)
        self.clean = tasks_at(problem, 0.0, protocol.seed, Stream.EVALUATION, tasks)
        self._erasures = functools.cache(self._fitted_erasures)

    def agreement(self, seeds: Sequence[Any], estimators: Groups) -> dict[str, Any]:
        """How far each estimator is from the model's answer, as a layer's query tokens hold it.

        That answer is read out by a linear map, which is fitted to the model's final predictions.
        """

        def read_out(known: np.ndarray, states: np.ndarray, final: Any) -> np.ndarray:
            return Probe.fitted(known[:, self.rows :], final)(states[:, self.rows :])[..., 0]

        early = self._by_layer(seeds, read_out, lambda m: _answers(m, self.known)[..., None])
        theirs = {name: _answers(own[0], self.batch) for name, own in estimators.items()}
        points = [bands({n: errors(self.problem, a, t) for n, t in theirs.items()}) for a in early]
        return joined(range(len(points)), points)

    def replaced(self, models: Groups) -> dict[str, Any]:
        """The chance that a probe ranks a replaced row above a clean row of the same context."""
        marked = self.batch.replaced
        pairs = marked[:, :, None] & ~marked[:, None]
        mixed = pairs.any((1, 2))

        def ranked(known: np.ndarray, states: np.ndarray, values: Any) -> np.ndarray:
            scores = Probe.fitted(known[:, : self.rows], values)(states[:, : self.rows])
            wins = (1 + np.sign(scores - scores.swapaxes(1, 2))) / 2
            return wins[mixed].mean((1, 2), where=pairs[mixed])[:, None]

        return self._curves(models, ranked, self.known.replaced[..., None].astype(float))

    def weights(self, models: Groups) -> dict[str, Any]:
        """The share of the variance of w that a probe explains. It reads the mean token of the
        context and that of the queries.
        """
        truth = self._true_weights(Stream.EVALUATION, len(self.batch.y))

        def pooled(states: np.ndarray) -> np.ndarray:
            return np.hstack([part.mean(1) for part in np.split(states, [self.rows], 1)])

        def explained(known: np.ndarray, states: np.ndarray, values: Any) -> np.ndarray:
            probe = Probe.fitted(pooled(known), values)
            return 1 - (probe(pooled(states)) - truth) ** 2 / (truth**2).mean()

        return self._curves(models, explained, self._true_weights(Stream.TUNING, len(self.known.y)))

    def erasure(self, seeds: Sequence[Any], ridge: Sequence[Any], clean: bool) -> dict[str, Any]:
        """The error when one direction is removed from the context's tokens after one layer.

        It is a geometric mean over the tasks, so a few on which it diverges cannot decide it.
        """
        batch = self.clean if clean else self.batch
        whole = {"transformer": seeds, "ridge": ridge}
        intact = {
            n: self._logs([_answers(m, batch) for m in own], batch) for n, own in whole.items()
        }
        points = {}
        for layer in self._erasures(seeds[0]):
            logs = np.stack([self._without(m, self._erasures(m)[layer], batch) for m in seeds])
            edited = {"probe_erased": logs[:, 0], "random_erased": logs[:, 1:].mean(1)}
            points[layer] = {
                name: {part: np.exp(values).tolist() for part, values in band.items()}
                for name, band in bands(intact | edited).items()
            }
        return joined(list(points), list(points.values()))

    def telling_layer(self, seeds: Sequence[Any]) -> int:
        """Where erasing the probe's direction costs most beyond its cost on clean data.

        It is chosen on tasks of its own, on which nothing is fitted and nothing is reported.
        """
        radii, drawn = (self.problem.perturbation.radii[0], 0.0), (self.seed + 1, Stream.TUNING)
        spoilt, clean = (tasks_at(self.problem, r, *drawn, len(self.batch.y)) for r in radii)

        def excess(layer: int) -> float:
            pairs = [(model, self._erasures(model)[layer][:1]) for model in seeds]
            costs = [self._without(*p, spoilt) - self._without(*p, clean) for p in pairs]
            return float(np.mean(costs))

        return max(self._erasures(seeds[0]), key=excess)

    def _without(self, model: Any, erasures: Sequence[Erasure], batch: Any) -> np.ndarray:
        return self._logs([_erased(model, one, *_prompts(batch)) for one in erasures], batch)

    def _logs(self, predictions: Sequence[Any], batch: Any) -> Float[np.ndarray, "n tasks 1"]:
        return np.log(
            errors(self.problem, np.stack(predictions), batch.target).mean(2, keepdims=True)
        )

    def _fitted_erasures(self, model: Any) -> dict[int, list[Erasure]]:
        """For each layer that another follows: of the probe's direction, then of random ones."""
        states = np.asarray(_states(model, *_prompts(self.known)))[:, :, : self.rows]
        generators, layers = [None, *[np.random.default_rng(0)] * CONTROLS], model.model.layers
        return {
            layer: [
                Erasure.fitted(states[:, layer], self.known.replaced, random).alone(layer, layers)
                for random in generators
            ]
            for layer in range(min(1, layers - 1), layers)
        }

    def _curves(self, models: Groups, score: Callable[..., Any], values: Any) -> dict[str, Any]:
        scores = {n: self._by_layer(seeds, score, lambda _: values) for n, seeds in models.items()}
        layers = range(len(next(iter(scores.values()))))
        return joined(layers, [bands({n: a[layer] for n, a in scores.items()}) for layer in layers])

    def _by_layer(
        self, seeds: Sequence[Any], score: Callable[..., Any], values: Callable[[Any], Any]
    ) -> Float[np.ndarray, "layers seeds tasks _"]:
        scores = []
        for model in seeds:
            known, states = (
                np.asarray(_states(model, *_prompts(b))) for b in (self.known, self.batch)
            )
            wanted = values(model)
            scores.append([score(known[:, i], states[:, i], wanted) for i in range(known.shape[1])])
        return np.swapaxes(scores, 0, 1)

    def _true_weights(self, stream: Stream, tasks: int) -> Float[np.ndarray, "tasks d"]:
        """From the targets of the same episodes, which are exactly linear."""
        wider = self.problem.resized(self.rows + QUERIES)
        episodes = Scorer(wider).episodes(self.seed, stream, tasks)
        return (np.linalg.pinv(episodes.x.astype(float)) @ episodes.target[..., None])[..., 0]


def _prompts(batch: Any) -> tuple[np.ndarray, ...]:
    return batch.x, batch.y, batch.x_query


def _answers(predictor: Any, batch: Any) -> Float[np.ndarray, "tasks q"]:
    return np.asarray(answers(predictor, *_prompts(batch)))


@jax.jit
def _states(model: Any, *prompts: Any) -> Float[Array, "tasks layers tokens width"]:
    return in_parts(lambda prompt: model.inspect(*prompt)["hidden"], prompts, 32)


@jax.jit
@jax.default_matmul_precision("highest")
def _erased(model: Any, erasures: Erasure, *prompts: Any) -> Float[Array, "tasks q"]:
    return in_parts(lambda prompt: erased(model, erasures, *prompt), prompts, 32)
