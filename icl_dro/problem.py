"""Task plus perturbation: the one source of data, for training and evaluation alike."""

import copy
import functools
import inspect
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from icl_dro.baselines import Baseline
from icl_dro.core.actions import Number
from icl_dro.core.episode import Episode, Lesson, Origin, Stage, Task, joint
from icl_dro.core.errors import UsageError
from icl_dro.core.keys import Stream
from icl_dro.core.predictor import Loss, as_count
from icl_dro.core.rules import require, whole
from icl_dro.perturbations.base import Given, Perturbation
from icl_dro.tasks import TaskClass

MOST_ROWS = 16_384
SEEN_BY_A_LOSS = {"x", "label", "task"}


class Problem:
    """A law of episodes: draw a task, draw `rows` rows from it, and perturb them.

    Args:
        task: A class of tasks, such as `Linear(dim=5)`.
        perturbation: What corrupts an episode. None leaves it clean.
        rows: N, the rows of an episode. The longest context has N - 1.
        loss: (prediction, target) -> one value a query, for training and attacks. By default it is
            the task class's own. It is also given those of the keywords `x`, `label` and `task`
            that it names: the queries, their realised clean labels, and the task.
        metric: The same, for evaluation.
        pool: If positive, every task is one of this many, the same under any seed.
    """

    longest_only = False
    """Whether only the last row of an episode can serve as a query."""

    def __init__(
        self,
        task: TaskClass,
        perturbation: Callable[..., Episode] | None = None,
        rows: int = 20,
        *,
        loss: Loss | None = None,
        metric: Loss | None = None,
        pool: int = 0,
    ) -> None:
        if not isinstance(task, TaskClass):
            raise UsageError(f"a problem needs a task class, such as Linear(dim=5), not {task!r}")
        given = Perturbation() if perturbation is None else perturbation
        self.perturbation = given if isinstance(given, Perturbation) else Given(given)
        self.task, self.rows, self.pool, self._loss, self._metric = task, rows, pool, loss, metric
        require(self, "task.", rows=whole(2, MOST_ROWS), pool=whole(0))
        self.perturbation.check(task)
        if rows > task.most_rows:
            raise UsageError(f"task.rows is {rows}, but these tasks have only {task.most_rows}")

    @property
    def dim(self) -> int:
        return self.task.dim

    @property
    def loss(self) -> Loss:
        return self._loss or self.task.loss

    @property
    def metric(self) -> Loss:
        return self._metric or self.task.metric

    @property
    def needs_queries(self) -> bool:
        """Whether training must keep queries apart, and cannot also score the context's rows."""
        task, sees_labels = self.task, "label" in _wanted_by(self.loss)
        return not task.has_function or (task.labelled and (sees_labels or task.action != Number()))

    def loss_at(self, episode: Episode, rows: Any = slice(None)) -> Loss:
        """The loss as a function (prediction, target), with these rows of an episode as queries."""
        return self.bound(self.loss, *_asked(episode, rows))

    def metric_at(self, episode: Episode, rows: Any = slice(None)) -> Loss:
        """The same for the metric."""
        return self.bound(self.metric, *_asked(episode, rows))

    def bound(self, score: Callable[..., Array], x: Any, label: Any, origin: Any) -> Loss:
        """A loss or a metric, with those of its further arguments that it names."""
        wanted = _wanted_by(score)
        seen = {"x": x, "label": label, "task": "task" in wanted and self.task_of(origin)}
        return functools.partial(score, **{name: seen[name] for name in wanted})

    @property
    def size_title(self) -> str:
        return f"{self.task.title or type(self.task).__name__}, d = {self.dim}, N = {self.rows}"

    @property
    def title(self) -> str:
        return f"{self.size_title}, {self.perturbation.title}"

    @property
    def metric_title(self) -> str:
        own = self._metric or type(self.task).metric
        builtin = str(getattr(own, "__module__", "")).startswith("icl_dro.")
        return self.task.metric_title if builtin else getattr(own, "__name__", "Error")

    def resized(self, rows: int, dim: int | None = None) -> "Problem":
        other = copy.copy(self)
        other.rows, other.task = rows, self.task.resized(dim or self.dim)
        return other

    def for_stream(self, stream: Stream) -> "Problem":
        other = copy.copy(self)
        other.task = self.task.for_stream(stream)
        return other

    def for_training(self, spare_rows: int, queries: int) -> "Problem":
        """With further rows to serve as queries. An attacker gets clean episodes."""
        if (rows := self.rows + spare_rows) > self.task.most_rows:
            short = f"{rows} rows with its queries, and these tasks have {self.task.most_rows}"
            raise UsageError(f"training needs {short}; lower task.rows or train.queries")
        other = self.resized(rows).for_stream(Stream.TRAINING)
        other.perturbation = Perturbation() if self.perturbation.attacks else self.perturbation
        return other

    def all_baselines(self) -> dict[str, Baseline]:
        """Every baseline that can be named here."""
        known = self.task.baselines()
        if (oracle := self.task.oracle()) is not None:
            known["oracle"] = Baseline(oracle, oracle=True, costly=getattr(oracle, "costly", False))
        if (bayes := self.perturbation.bayes(self.task)) is not None:
            known["bayes"] = Baseline(bayes, costly=True)
        return known

    def baselines(self, *names: str) -> dict[str, Baseline]:
        """The baselines with these `names`, or else the usual ones.

        The usual ones include the oracle, if one is known and it is not one of them over again.
        """
        known, usual = self.all_baselines(), self.task.usual_baselines
        # A class with another action may inherit the names of regression methods that it lacks.
        usual = usual if self.task.action == Number() else tuple(n for n in usual if n in known)
        again = any(known.get(name) is self.task.oracle() for name in usual)
        names = names or (*usual, *["oracle"] * (self.perturbation.replaces_rows or not again))
        if unknown := [name for name in names if name not in (*known, "oracle")]:
            raise UsageError(f"there is no baseline {unknown[0]!r} here, only {', '.join(known)}")
        return {name: known[name] for name in names if name in known}

    def sample(self, key: Any, count: int) -> Episode:
        """`count` episodes: x [count, rows, dim], and y, target and replaced [count, rows]."""
        return jax.vmap(self.episode)(jax.random.split(key, as_count("count", count, 1)))

    def final_stage(self) -> Stage:
        return Stage.final(self.dim, self.rows, self.task.alpha)

    def pooled_task(self, index: Array, stage: Stage | None = None) -> Task:
        """A smaller pool is the start of a larger one."""
        return self.task.sample(Stream.POOL.key(0, index), stage or self.final_stage())

    def task_of(self, origin: Origin) -> Task:
        return self._task(jax.random.wrap_key_data(origin.key), origin.stage)

    @jax.default_matmul_precision("highest")
    def _task(self, key: PRNGKeyArray, stage: Stage) -> Task:
        if self.pool:
            return self.pooled_task(jax.random.randint(key, (), 0, self.pool), stage)
        return self.task.sample(key, stage)

    # GPUs would otherwise round the products in f(x) to three decimal digits.
    @jax.default_matmul_precision("highest")
    def episode(self, key: PRNGKeyArray, stage: Stage | None = None) -> Episode:
        stage = stage or self.final_stage()
        sample_task, rows = functools.partial(self.task.sample, stage=stage), stage.rows
        task_key, row_key, perturbation_key = jax.random.split(key, 3)
        task = self._task(task_key, stage)
        x, y = task.draw(row_key, self.rows)
        untouched = (jnp.zeros_like(rows), jnp.zeros(()), rows, stage.dims)
        clean = Episode(x, y, task.target(x), *untouched, task)
        seen = self.perturbation(perturbation_key, clean, sample_task)

        kept = rows & ~seen.replaced
        squared_move = ((joint(seen.x, seen.y) - joint(x, y)) ** 2).sum(1)
        moved = jnp.sqrt(squared_move.sum(where=kept) / jnp.maximum(kept.sum(), 1))
        clean_x, x = (jnp.where(rows[:, None] & stage.dims[None], a, 0) for a in (x, seen.x))
        label = jnp.where(squared_move == 0, y, task.label(jax.random.fold_in(row_key, 1), x))
        y = jnp.where(rows, self.task.recorded(seen.y), 0)
        index = jnp.asarray(getattr(task, "stored_at", -1))
        return Episode(
            *(x, y, task.target(x), rows & seen.replaced, moved, rows, stage.dims),
            label=label,
            clean_x=None if self.task.has_function else clean_x,
            origin=Origin(jax.random.key_data(task_key), stage, index),
        )

    def lesson_loss(self, lesson: Lesson) -> Loss:
        return self.bound(self.loss, lesson.x_query, lesson.label, lesson.origin)

    def risk(self, prediction: Float[Array, "q ..."], lesson: Lesson) -> Float[Array, ""]:
        """The few-shot risk, Equation 11 of Mroueh (2023), less the noise."""
        prediction = self.task.reached(prediction, lesson.dims)
        return self.task.risk(self.lesson_loss(lesson), prediction, lesson.target)


def _wanted_by(score: Callable[..., Array]) -> set[str]:
    return SEEN_BY_A_LOSS.intersection(list(inspect.signature(score).parameters)[2:])


def _asked(episode: Episode, rows: Any) -> tuple[Any, Any, Any]:
    label = None if episode.label is None else episode.label[rows]
    return episode.x_query[rows], label, episode.origin
