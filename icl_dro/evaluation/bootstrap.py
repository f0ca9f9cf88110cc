"""Means over tasks with 90% bootstrap bands, in memory that does not grow with the tasks."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

RESAMPLES = 1000
LEVEL = 0.9


class Tally:
    """Running sums for several methods that are measured on the same tasks.

    Each resample counts a task a Poisson(1) number of times, which needs no look back at earlier
    tasks. All methods share the counts, so the bands of their differences are paired.
    """

    def __init__(self, seed: int = 0) -> None:
        self.tasks = 0
        self._random = np.random.default_rng(seed)
        self._counts = np.zeros(1 + RESAMPLES)
        self._sums: dict[str, np.ndarray] = {}

    def add(self, errors: dict[str, Float[np.ndarray, "tasks _"]]) -> None:
        tasks = len(next(iter(errors.values())))
        counts = np.column_stack([np.ones(tasks), self._random.poisson(1, (tasks, RESAMPLES))])
        self.tasks += tasks
        self._counts += counts.sum(0)
        for name, values in errors.items():
            self._sums[name] = self._sums.get(name, 0) + counts.T @ values

    def __contains__(self, name: str) -> bool:
        return name in self._sums

    def band(self, *names: str, minus: Sequence[str] = ()) -> dict[str, list[float]]:
        """The mean error of the named methods, less that of those in `minus`, with its band."""
        sums = np.mean([self._sums[name] for name in names], axis=0)
        if minus:
            sums -= np.mean([self._sums[name] for name in minus], axis=0)
        return self._quotient(sums, self._counts[:, None])

    def ratio(self, name: str, over: str) -> dict[str, list[float]]:
        """One method's mean error over another's, with its band."""
        return self._quotient(self._sums[name], np.maximum(self._sums[over], 1e-300))

    def _quotient(self, above: np.ndarray, below: np.ndarray) -> dict[str, list[float]]:
        drawn = self._counts > 0
        means = above[drawn] / below[drawn]
        low, high = np.quantile(means[1:], [(1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=0)
        return {"mean": means[0].tolist(), "low": low.tolist(), "high": high.tolist()}
