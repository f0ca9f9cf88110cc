"""Means over tasks and seeds with 90% bands, in memory that does not grow with the tasks."""

import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

RESAMPLES = 1000
LEVEL = 0.9
LARGEST_RATIO = 1e6


class Tally:
    """Running sums for several methods that are measured on the same tasks.

    Each resample counts a task a Poisson(1) number of times, which needs no look back at earlier
    tasks. All methods share the counts, so the bands of their differences are paired.
    """

    def __init__(self, errors: Mapping[str, np.ndarray] | None = None) -> None:
        self.tasks = 0
        self._random = np.random.default_rng(0)
        self._counts = np.zeros(1 + RESAMPLES)
        self._sums: dict[str, np.ndarray] = {}
        if errors:
            self.add(errors)

    def add(
        self, errors: Mapping[str, Float[np.ndarray, "... tasks _"]], sources: Any = None
    ) -> None:
        """A further leading axis counts a method's training seeds.

        Episodes of one stored task have the same number in `sources`, and are resampled together.
        """
        tasks = next(iter(errors.values())).shape[-2]
        counts = np.column_stack([np.ones(tasks), self._random.poisson(1, (tasks, RESAMPLES))])
        for place in () if sources is None else np.flatnonzero(sources >= 0):
            counts[place, 1:] = np.random.default_rng(sources[place]).poisson(1, RESAMPLES)
        self.tasks += tasks
        self._counts += counts.sum(0)
        for name, values in errors.items():
            self._sums[name] = self._sums.get(name, 0) + counts.T @ np.array(values, ndmin=3)

    def band(self, name: str, minus: str | None = None) -> dict[str, Any]:
        """A method's mean error, less any other's, with its band."""
        less = 0 if minus is None else self._over_seeds(minus)
        return self._quotient(name, less, self._counts[:, None])

    def ratio(self, name: str, over: str) -> dict[str, Any]:
        """One method's mean error over another's, with its band. NaN unless both are positive."""
        above, below = self._over_seeds(name)[0], self._over_seeds(over)
        # A resample that is not positive stands for a ratio too large to state.
        least = np.where((above >= 0) & (below[0] > 0), below[0] / LARGEST_RATIO, np.nan)
        return self._quotient(name, 0, np.maximum(below, least[None]))

    def _over_seeds(self, name: str) -> np.ndarray:
        """Each resample moves the mean by a Student's t draw times its standard error over seeds.

        Resampling two or three seeds would understate how much another one may differ.
        """
        sums = self._sums[name]
        if len(sums) == 1:
            return sums[0]
        t = np.random.default_rng(zlib.crc32(name.encode())).standard_t(
            len(sums) - 1, RESAMPLES // 2
        )
        return sums.mean(0) + np.r_[0, t, -t][:, None] * sums.std(0, ddof=1) / len(sums) ** 0.5

    def _quotient(self, name: str, less: Any, below: np.ndarray) -> dict[str, Any]:
        drawn, sums = self._counts > 0, self._sums[name]
        means = (self._over_seeds(name) - less)[drawn] / below[drawn]
        low, high = np.quantile(means[1:], [(1 - LEVEL) / 2, (1 + LEVEL) / 2], axis=0)
        band = {"mean": means[0].tolist(), "low": low.tolist(), "high": high.tolist()}
        seeds = (sums - less)[:, 0, -1] / below[0, -1]
        return band | ({"seeds": seeds.tolist()} if len(seeds) > 1 else {})


def joined(x: Sequence[float], points: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """One curve over `x` for each method, from the end of its band at each of the points."""

    def curve(bands: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        parts = {part: [band[part][-1] for band in bands] for part in ("mean", "low", "high")}
        seeds = [band.get("seeds") for band in bands]
        return {"x": list(x)} | parts | ({"seeds_by_x": seeds} if all(seeds) else {})

    return {name: curve([point[name] for point in points]) for name in points[0]}
