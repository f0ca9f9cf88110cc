"""A problem's episodes in batches, and a method's error on each at each context length."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from icl_dro.core import devices
from icl_dro.core.episode import Episode, lesson_of
from icl_dro.core.keys import Stream
from icl_dro.core.predictor import Predictor, at_radii, clear_masked, shaped
from icl_dro.problem import Problem

TASKS_PER_CPU_DEVICE = 64
TASKS_PER_ACCELERATOR = 512

Lengths = Int[np.ndarray, " lengths"]


@dataclasses.dataclass(frozen=True, eq=False)
class Method:
    """A predictor that is a pytree and needs no tuning."""

    predictor: Predictor
    oracle: bool = False
    """Whether the replaced rows are masked for it."""
    costly: bool = False
    """Whether it is measured on fewer tasks and context lengths."""
    settings: dict[str, np.ndarray] | None = None
    """For a baseline, the tuned values by context length that `predictor` looks up."""


class Scorer:
    """Holds the compiled programs, so that a second use costs nothing."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._sample = functools.cache(
            lambda stream: devices.over_examples(
                functools.partial(_episode, problem.for_stream(stream))
            )
        )
        self._score = functools.cache(
            lambda *options: devices.over_examples(functools.partial(self.score, *options))
        )

    def batches(self, seed: int, stream: Stream, tasks: int) -> Iterator[Episode]:
        """The first `tasks` episodes of a stream, in batches whose size is the same for any."""
        each = TASKS_PER_CPU_DEVICE if devices.on_cpu() else TASKS_PER_ACCELERATOR
        size, base = each * jax.device_count(), np.asarray(jax.random.key_data(stream.key(seed)))
        for start in range(0, tasks, size):
            yield self._sample(stream)(base, np.arange(start, min(start + size, tasks)))

    def episodes(self, seed: int, stream: Stream, tasks: int) -> Episode:
        return jax.tree.map(
            lambda *parts: np.concatenate(parts), *self.batches(seed, stream, tasks)
        )

    def errors(
        self, method: Method, episodes: Episode, lengths: Lengths, pooled: bool = False
    ) -> Float[np.ndarray, "tasks lengths"]:
        """The error at row k of the prediction from the rows before it, for each k in `lengths`.

        With `pooled`, the mean error over row k and all later rows. Rows are exchangeable, so that
        estimates the same number with less noise.
        """
        predictor = at_radii(method.predictor, *self.problem.perturbation.radii)
        return self._score(method.oracle, pooled)((predictor, lengths), episodes).astype(float)

    # GPUs would otherwise round Gram matrices to three decimal digits.
    @jax.default_matmul_precision("highest")
    def score(self, oracle: bool, pooled: bool, shared: Any, episode: Episode) -> Array:
        (predictor, lengths), task = shared, self.problem.task
        x, y, position = episode.x, episode.y, jnp.arange(len(episode.y))
        shown = ~episode.replaced if oracle else jnp.ones_like(episode.replaced)
        asked = self._fresh_queries(episode) if task.joint_queries else episode

        def scored(predictions: Array, rows: Array) -> Array:
            target = asked.target[rows]
            predictions = shaped("a predictor", predictions, task.blank(target).shape)
            errors = self.problem.metric_at(asked, rows)(predictions, target)
            errors = shaped("a metric", errors, rows.shape).astype(float)
            return jnp.where(task.action.allows(predictions), errors, jnp.nan)

        def at_length(k: Array) -> Array:
            rows = position if pooled else k[None]
            rows, counted = (
                (jnp.arange(len(asked.y)), None) if task.joint_queries else (rows, rows >= k)
            )
            mask = (shown & (position < k))[:-1]
            # A method that ignores its mask must not find the query's own label in a masked row.
            context = clear_masked(x[:-1], y[:-1], mask)[:2]
            predictions = task.answer(predictor, *context, asked.x_query[rows], mask)
            return scored(predictions, rows).mean(where=counted)

        one_pass = hasattr(predictor, "prefixes") and getattr(
            getattr(predictor, "model", None), "causal", False
        )
        own_rows = task.has_function and not task.joint_queries
        if one_pass and own_rows and not (pooled or (oracle and task.labelled)):
            return scored(predictor.prefixes(x, y if task.labelled else shown)[lengths], lengths)
        # A network's activations at every length at once would not fit in the caches.
        network = hasattr(predictor, "model")
        return jax.lax.map(at_length, lengths) if network else jax.vmap(at_length)(lengths)

    def _fresh_queries(self, episode: Episode) -> Episode:
        origin: Any = episode.origin
        task, key = self.problem.task_of(origin), jax.random.wrap_key_data(origin.key)
        x, y = task.draw(
            jax.random.fold_in(key, Stream.EVALUATION), self.problem.task.joint_queries
        )
        return episode._replace(x=x, y=y, target=task.target(x), label=y)


def _episode(problem: Problem, base: Any, index: Array) -> Episode:
    return problem.episode(jax.random.fold_in(jax.random.wrap_key_data(base), index))


def lessons(problem: Problem, seed: int, stream: Stream, tasks: int, queries: int) -> Any:
    """The longest contexts of a stream's first tasks, each with further rows as its queries."""
    episodes = Scorer(problem.resized(problem.rows - 1 + queries)).episodes(seed, stream, tasks)
    return jax.device_get(jax.jit(jax.vmap(lambda e: lesson_of(e, queries)))(episodes))
