"""How many tasks to measure and to tune on, which ones, and at which context lengths."""

import dataclasses

import numpy as np

from icl_dro.core.rules import SEED, require, whole
from icl_dro.evaluation.scoring import Lengths

COSTLY_LENGTHS = 8
COSTLY_TUNING_SHARE = 4
FEW_LENGTHS, LENGTHS_FROM_ZERO = 5, 10
LONG_CURVE, MANY_SETTINGS = 40, 4


@dataclasses.dataclass(frozen=True)
class Protocol:
    tasks: int = 12_800
    costly_tasks: int = 2048
    tuning_tasks: int = 2048
    seed: int = 0
    lengths: int = 0
    """How many context lengths to measure at. 0 means all."""
    tuning_rounds: int = 5
    """Of ever smaller steps. At 0, baselines keep their default settings."""

    def __post_init__(self) -> None:
        require(self, "eval.", tasks=whole(1, 10**8), costly_tasks=whole(1, 10**8))
        require(self, "eval.", tuning_tasks=whole(1, 10**6), seed=SEED, lengths=whole(0))
        require(self, "eval.", tuning_rounds=whole(0, 5))

    def measured_on(self, rows: int, costly: bool) -> tuple[int, Lengths]:
        if not costly:
            return self.tasks, spread_lengths(rows, self.lengths)
        count = self.lengths or COSTLY_LENGTHS
        return min(self.tasks, self.costly_tasks), spread_lengths(rows, count)

    def tuned_on(self, rows: int, costly: bool, settings: int) -> tuple[int, Lengths]:
        """A long curve or a long search is tuned at some lengths, and the rest interpolated."""
        count = COSTLY_LENGTHS if costly or settings >= MANY_SETTINGS else 0
        if rows >= LONG_CURVE:
            count = COSTLY_LENGTHS // 2 if costly else COSTLY_LENGTHS
        tasks = -(-self.tuning_tasks // (COSTLY_TUNING_SHARE if costly else 1))
        return tasks, spread_lengths(
            rows, self.lengths if 0 < self.lengths < FEW_LENGTHS else count
        )


def spread_lengths(rows: int, count: int) -> Lengths:
    """`count` context lengths, evenly spread and ending at the longest; or all of them for 0.

    Ten or more begin at zero.
    """
    if not 0 < count < rows:
        return np.arange(rows)
    points = np.linspace(0, rows - 1, count + (count < LENGTHS_FROM_ZERO))[-count:]
    return np.unique(points.round().astype(int))
