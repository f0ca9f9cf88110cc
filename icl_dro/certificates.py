"""Certificates for any predictor, when up to `replaced` rows may have been replaced in place.

They need no Lipschitz constant, only a predictor that takes shorter contexts. Rows are grouped by
position, so shuffle first if an attacker may also have reordered them. The query is clean.
`docs/robustness.md` has the proofs.
"""

import dataclasses
import itertools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from icl_dro.errors import UsageError
from icl_dro.predictor import Predictor, as_predictor, in_parts

__all__ = ["BlockDeletion", "Interval", "PartitionMedian"]

MOST_RUNS = 5000
RUNS_PER_CALL, TASKS_PER_CALL = 128, 16
UNCALIBRATED = "call `calibrated` first, and use the certificate that it returns"


class Interval(NamedTuple):
    prediction: Float[Array, "*batch q"]
    low: Float[Array, "*batch q"]
    high: Float[Array, "*batch q"]


@dataclasses.dataclass(frozen=True)
class PartitionMedian:
    """The median of the predictions from `groups` separate groups of rows. It is a predictor.

    A replaced row spoils one group, so the median moves by at most `replaced` places.
    """

    predict: Predictor
    replaced: int
    groups: int = 0
    """Odd, and more than twice `replaced`. 0 takes the fewest."""
    margin: float | None = None
    """Set by `calibrated`."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "groups", self.groups or 2 * self.replaced + 1)
        if self.replaced < 0 or self.groups % 2 == 0 or self.groups <= 2 * self.replaced:
            raise UsageError(
                f"groups must be odd and more than twice replaced, which must not be negative; "
                f"they are {self.groups} and {self.replaced}"
            )

    def __call__(self, x: Any, y: Any, x_query: Any, mask: Any = None) -> Array:
        return self.certify(x, y, x_query, mask).prediction

    def certify(self, x: Any, y: Any, x_query: Any, mask: Any = None) -> Interval:
        """The median, and the range that it stays in if any `replaced` of these rows change."""
        mask = jnp.ones(len(y), bool) if mask is None else jnp.asarray(mask)
        group = (mask.cumsum() - 1) % self.groups
        members = mask[None] & (group[None] == jnp.arange(self.groups)[:, None])
        # A run that fails counts as the largest, which is one more way to be spoilt.
        answers = jnp.nan_to_num(_runs(self.predict, x, y, x_query, members), nan=jnp.inf)
        ranked, middle = jnp.sort(answers, axis=0), self.groups // 2
        return Interval(*(ranked[middle + step] for step in (0, -self.replaced, self.replaced)))

    def calibrated(
        self, x: Any, y: Any, x_query: Any, y_query: Any, level: float = 0.9
    ) -> "PartitionMedian":
        """Ready for `interval`, from m clean tasks: x [m, k, d], y [m, k], [m, d] and [m]."""

        def score(task: tuple[Array, ...]) -> Array:
            _, low, high = self.certify(task[0], task[1], task[2][None])
            return jnp.maximum(task[3] - low, high - task[3])[0]

        scores = _over_tasks(score, x, y, x_query, y_query)
        return dataclasses.replace(self, margin=conformal_quantile(scores, level))

    def interval(self, x: Any, y: Any, x_query: Any) -> Interval:
        """Covers the query's label at the calibrated level, under any attack."""
        if self.margin is None:
            raise UsageError(UNCALIBRATED)
        median = self(x, y, x_query)
        return Interval(median, median - self.margin, median + self.margin)


@dataclasses.dataclass(frozen=True)
class BlockDeletion:
    """One run for each way to delete `replaced` of `blocks` blocks, so that one run is clean.

    Runs that fit their own rows worse than clean runs do are screened out.
    """

    predict: Predictor
    replaced: int
    blocks: int = 10
    margin: float | None = None
    worst_misfit: float | None = None
    """Both are set by `calibrated`."""

    def __post_init__(self) -> None:
        if not 0 <= self.replaced < self.blocks:
            raise UsageError(
                f"replaced must be in [0, blocks), not {self.replaced} of {self.blocks}"
            )
        if (runs := math.comb(self.blocks, self.replaced)) > MOST_RUNS:
            raise UsageError(
                f"that is {runs:,} runs, and the limit is {MOST_RUNS:,}: use fewer blocks"
            )

    def calibrated(
        self, x: Any, y: Any, x_query: Any, y_query: Any, level: float = 0.9
    ) -> "BlockDeletion":
        """As `PartitionMedian.calibrated`. A tenth of 1 - level is spent on the screen."""

        def scores(task: tuple[Array, ...]) -> Array:
            answers, misfits = self._runs(task[0], task[1], task[2][None])
            return jnp.stack([abs(answers - task[3]).max(), misfits.max()])

        errors, misfits = _over_tasks(scores, x, y, x_query, y_query).T
        margin = conformal_quantile(errors, 1 - 0.9 * (1 - level))
        worst_misfit = conformal_quantile(misfits, 1 - 0.1 * (1 - level))
        return dataclasses.replace(self, margin=margin, worst_misfit=worst_misfit)

    def interval(self, x: Any, y: Any, x_query: Any) -> Interval:
        """Covers the query's label at the calibrated level, under any attack.

        If no run passes the screen, the interval is the whole line and the prediction is that of
        the run which fits best.
        """
        if self.margin is None or self.worst_misfit is None:
            raise UsageError(UNCALIBRATED)
        answers, misfits = self._runs(x, y, x_query)
        misfits = jnp.where(
            jnp.isfinite(answers).all(1), jnp.nan_to_num(misfits, nan=jnp.inf), jnp.inf
        )
        passed = (misfits <= self.worst_misfit)[:, None]
        low = jnp.where(passed, answers, jnp.inf).min(0) - self.margin
        high = jnp.where(passed, answers, -jnp.inf).max(0) + self.margin
        ends = (
            jnp.where(passed.any(), end, sign * jnp.inf) for sign, end in ((-1, low), (1, high))
        )
        return Interval(answers[misfits.argmin()], *ends)

    def _runs(self, x: Any, y: Any, x_query: Any) -> tuple[Float[Array, "runs q"], Array]:
        """Each run's predictions, and its root mean square residual on the rows that it kept."""
        x, y, block = jnp.asarray(x), jnp.asarray(y), np.arange(len(y)) % self.blocks
        deletions = itertools.combinations(range(self.blocks), self.replaced)
        kept = jnp.asarray(np.array([~np.isin(block, deleted) for deleted in deletions]))
        answers = _runs(self.predict, x, y, jnp.concatenate([x, jnp.asarray(x_query)]), kept)
        squares = jnp.where(kept, answers[:, : len(y)] - y[None], 0) ** 2
        return answers[:, len(y) :], jnp.sqrt(squares.sum(1) / jnp.maximum(kept.sum(1), 1))


def conformal_quantile(scores: Any, level: float) -> float:
    """The ceil(level (n + 1))-th smallest of n scores."""
    if not 0 < level < 1:
        raise UsageError(f"level must be between 0 and 1, not {level}")
    rank = math.ceil(level * (len(scores) + 1) - 1e-9)
    if rank > len(scores):
        needed = math.ceil(level / (1 - level) - 1e-9)
        raise UsageError(f"this level needs at least {needed} tasks, and there are {len(scores)}")
    if not np.isfinite(scores).all():
        raise UsageError(
            "a calibration task has a value, or gives a prediction, that is not finite"
        )
    return float(np.sort(scores)[rank - 1])


@jax.default_matmul_precision("highest")
def _runs(
    predict: Predictor, x: Any, y: Any, x_query: Any, masks: Bool[Array, "runs k"]
) -> Float[Array, "runs q"]:
    masked, (x, y, x_query) = (
        as_predictor(predict),
        (jnp.asarray(a, float) for a in (x, y, x_query)),
    )

    def run(mask: Array) -> Array:
        # The proofs need a run to read nothing of the other rows, whatever the predictor does.
        return masked(jnp.where(mask[:, None], x, 0), jnp.where(mask, y, 0), x_query, mask=mask)

    return in_parts(run, masks, RUNS_PER_CALL)


def _over_tasks(score: Any, *arrays: Any) -> np.ndarray:
    x, y, x_query, y_query = tasks = tuple(jnp.asarray(a, float) for a in arrays)
    expected = (x.shape[:2], x.shape[::2], x.shape[:1])
    if x.ndim != 3 or (y.shape, x_query.shape, y_query.shape) != expected:
        shapes = ", ".join(str(a.shape) for a in tasks)
        raise UsageError(f"calibration needs shapes [m, k, d], [m, k], [m, d], [m]; not {shapes}")
    return np.asarray(in_parts(score, tasks, TASKS_PER_CALL))
