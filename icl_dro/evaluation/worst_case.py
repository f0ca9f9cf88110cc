"""Errors on clean tasks whose contexts are then attacked, and baselines tuned for that."""

import functools
from collections.abc import Sequence
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from icl_dro.baselines import Baseline
from icl_dro.core import devices
from icl_dro.core.episode import Lesson, joint
from icl_dro.core.keys import Stream
from icl_dro.core.memory import program_hash, remembered
from icl_dro.core.predictor import Predictor
from icl_dro.evaluation.scoring import lessons
from icl_dro.evaluation.tuning import SEARCH_FACTORS, at_settings, pattern_search, with_settings
from icl_dro.perturbations.attacks.budget import Attack, budget_of
from icl_dro.perturbations.attacks.search import Effort, error_of, search
from icl_dro.problem import Problem

TASKS_PER_DEVICE = 64

Radii = tuple[float, float]


class Attacker:
    """Raises a problem's loss. It holds the compiled attacks, so a second use costs nothing."""

    def __init__(self, problem: Problem, seed: int, queries: int = 8) -> None:
        self.problem, self.seed = problem, seed
        self.lessons = functools.cache(functools.partial(lessons, problem, seed, queries=queries))
        self._attack = functools.cache(
            lambda effort: devices.over_examples(functools.partial(self._one, effort))
        )

    def worst_found(
        self, predictor: Predictor, batch: Lesson, radii: Radii, effort: Effort, carried: tuple = ()
    ) -> tuple[Attack, Float[np.ndarray, " tasks"]]:
        """Each task's worst attack, and its mean loss. `predictor` is a pytree."""
        shared = (predictor, np.array(radii, np.float32))
        examples = (np.arange(len(batch.y)), batch, carried)
        size, parts = TASKS_PER_DEVICE * jax.device_count(), []
        for start in range(0, len(batch.y), size):
            part = jax.tree.map(lambda a: a[start : start + size], examples)  # noqa: B023
            parts.append(self._attack(effort)(shared, part))
        attacks, errors = jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)
        return attacks, errors.astype(float)

    def best_settings(
        self,
        baseline: Baseline,
        batch: Lesson,
        radii: Radii,
        effort: Effort,
        starts: Sequence[float],
        rounds: int,
        cache: Path,
    ) -> dict[str, float]:
        """Those with the lowest worst-found error on `batch`.

        A search of so many `rounds` begins at each of the `starts`, as multiples of the defaults.
        """

        def mean_error(values: dict[str, np.ndarray]) -> np.ndarray:
            predictor = with_settings(baseline, values).predictor
            return self.worst_found(predictor, batch, radii, effort)[1].mean(keepdims=True)

        def search() -> dict[str, float]:
            ends = [pattern_search(baseline, mean_error, 1, rounds, start) for start in starts]
            best = min(ends, key=lambda values: np.nan_to_num(mean_error(values)[0], nan=np.inf))
            return {name: float(values[0]) for name, values in best.items()}

        one_task = (0, jax.tree.map(lambda a: a[0], batch), ())
        shared = (at_settings(baseline, baseline.defaults()), np.array(radii, np.float32))
        program = program_hash(functools.partial(self._one, effort), shared, one_task)
        chosen = [baseline.defaults(), baseline.fixed, starts, SEARCH_FACTORS[:rounds]]
        key = [program, radii, batch.y.tolist(), chosen]
        return remembered(cache if program else None, key, search)

    def _one(self, effort: Effort, shared: tuple, example: tuple) -> tuple[Attack, Array]:
        (predictor, radii), (index, lesson, carried) = shared, example
        budget = budget_of(joint(lesson.x, lesson.y), jnp.ones_like(lesson.mask), *radii)
        error = error_of(predictor, lesson.x_query, lesson.target, self.problem.lesson_loss(lesson))
        key = Stream.ATTACK.key(self.seed, index)
        return search(key, error, budget, lesson.x_query, effort, carried)


@jax.jit
def attacked_rows(batch: Lesson, attacks: Attack) -> tuple[Array, Array]:
    z = attacks.on(jax.vmap(joint)(batch.x, batch.y))
    return z[..., :-1], z[..., -1]
