"""Certificates for any predictor, when up to `replaced` rows may have been replaced in place.

They need no Lipschitz constant, only a predictor that takes shorter contexts. Rows are grouped by
position, so shuffle first if an attacker may also have reordered them. The query is clean.
`docs/robustness.md` has the proofs.

Where the predictor fails on a query, the prediction is NaN and the interval is the whole line. The
other queries are not affected.
"""

import dataclasses
import itertools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from icl_dro.core.errors import UsageError
from icl_dro.core.predictor import (
    Predictor,
    as_array,
    as_count,
    as_predictor,
    clear_masked,
    in_parts,
)

__all__ = ["BlockDeletion", "Interval", "PartitionMedian"]

MOST_RUNS = 5000
RUNS_PER_CALL, TASKS_PER_CALL = 128, 16
UNCALIBRATED = "call `calibrated` first, and use the certificate that it returns"


class Interval(NamedTuple):
    """A prediction at each query, and the `low` and `high` ends of its interval."""

    prediction: Float[Array, "*batch q"]
    low: Float[Array, "*batch q"]
    high: Float[Array, "*batch q"]


@dataclasses.dataclass(frozen=True)
class PartitionMedian:
    """The median of the predictions from `groups` separate groups of rows. It is a predictor.

    A replaced row spoils one group, so the median moves by at most `replaced` places.

    Args:
        predict: A predictor: a function of x [k, d], y [k] and x_query [q, d] that gives [q].
        replaced: The most rows that an attacker may have replaced.
        groups: An odd number, more than twice `replaced`. 0 takes the fewest.
        margin: Half the width of an interval. `calibrated` sets it.
    """

    predict: Predictor
    replaced: int
    groups: int = 0
    margin: float | None = None

    def __post_init__(self) -> None:
        fewest = 2 * as_count("replaced", self.replaced, 0) + 1
        object.__setattr__(self, "groups", as_count("groups", self.groups, 0) or fewest)
        if self.groups % 2 == 0 or self.groups < fewest:
            raise UsageError(
                f"groups must be odd and more than twice replaced; they are {self.groups} and "
                f"{self.replaced}"
            )
        _check_calibration(margin=self.margin)

    def __call__(self, x: Any, y: Any, x_query: Any, mask: Any = None) -> Array:
        return self._ranked(*_prompt(x, y, x_query, mask)).prediction

    def certify(self, x: Any, y: Any, x_query: Any, mask: Any = None) -> Interval:
        """The median, and the range that it stays in if any `replaced` of these rows change."""
        x, y, x_query, mask = _prompt(x, y, x_query, mask)
        if len(y) < self.groups:
            raise UsageError(
                f"{len(y)} rows cannot fill {self.groups} groups: lower replaced or groups"
            )
        return self._ranked(x, y, x_query, mask)

    def calibrated(
        self, x: Any, y: Any, x_query: Any, y_query: Any, level: float = 0.9
    ) -> "PartitionMedian":
        """Ready for `interval`, from m clean tasks: x [m, k, d], y [m, k], [m, d] and [m]."""
        _check_level(level)

        def score(task: tuple[Array, ...]) -> Array:
            _, low, high = self.certify(task[0], task[1], task[2][None])
            return jnp.maximum(task[3] - low, high - task[3])[0]

        scores = _over_tasks(score, x, y, x_query, y_query)
        return dataclasses.replace(self, margin=conformal_quantile(scores, level))

    def interval(self, x: Any, y: Any, x_query: Any) -> Interval:
        """Covers the query's label at the calibrated level, under any attack."""
        if self.margin is None:
            raise UsageError(UNCALIBRATED)
        median = self.certify(x, y, x_query).prediction
        return _interval(median, median - self.margin, median + self.margin)

    def _ranked(self, x: Array, y: Array, x_query: Array, mask: Array) -> Interval:
        group = (mask.cumsum() - 1) % self.groups
        members = mask[None] & (group[None] == jnp.arange(self.groups)[:, None])
        answers = in_parts(
            lambda kept: _run(self.predict, x, y, x_query, kept), members, RUNS_PER_CALL
        )
        # A run that fails counts as the largest, which is one more way to be spoilt.
        ranked, middle = jnp.sort(_finite_or(answers, jnp.inf), axis=0), self.groups // 2
        return _interval(*(ranked[middle + step] for step in (0, -self.replaced, self.replaced)))


@dataclasses.dataclass(frozen=True)
class BlockDeletion:
    """One run for each way to delete `replaced` of `blocks` blocks, so that one run is clean.

    Runs that fit their own rows worse than clean runs do are screened out.

    Args:
        predict: A predictor: a function of x [k, d], y [k] and x_query [q, d] that gives [q].
        replaced: The most rows that an attacker may have replaced.
        blocks: How many blocks the rows are cut into.
        margin: What an interval adds on each side. `calibrated` sets it.
        worst_misfit: The misfit above which a run is screened out. `calibrated` sets it.
    """

    predict: Predictor
    replaced: int
    blocks: int = 10
    margin: float | None = None
    worst_misfit: float | None = None

    def __post_init__(self) -> None:
        if as_count("replaced", self.replaced, 0) >= as_count("blocks", self.blocks, 1):
            raise UsageError(
                f"replaced must be in [0, blocks), not {self.replaced} of {self.blocks}"
            )
        if self.blocks > MOST_RUNS or math.comb(self.blocks, self.replaced) > MOST_RUNS:
            raise UsageError(f"that is over the limit of {MOST_RUNS:,} runs: use fewer blocks")
        _check_calibration(margin=self.margin, worst_misfit=self.worst_misfit)

    def calibrated(
        self, x: Any, y: Any, x_query: Any, y_query: Any, level: float = 0.9
    ) -> "BlockDeletion":
        """As `PartitionMedian.calibrated`. A tenth of 1 - level is spent on the screen."""
        _check_level(level)

        def scores(task: tuple[Array, ...]) -> Array:
            answers, misfits = self._runs(task[0], task[1], task[2][None])
            return jnp.stack([abs(answers - task[3]).max(), misfits.max()])

        errors, misfits = _over_tasks(scores, x, y, x_query, y_query).T
        # The screen needs more tasks, so it is the one to say how many.
        worst_misfit = conformal_quantile(misfits, 1 - 0.1 * (1 - level))
        margin = conformal_quantile(errors, 1 - 0.9 * (1 - level))
        return dataclasses.replace(self, margin=margin, worst_misfit=worst_misfit)

    def interval(self, x: Any, y: Any, x_query: Any) -> Interval:
        """Covers the query's label at the calibrated level, under any attack.

        If no run passes the screen, the interval is the whole line and the prediction is that of
        the run which fits best.
        """
        if self.margin is None or self.worst_misfit is None:
            raise UsageError(UNCALIBRATED)
        answers, misfits = self._runs(x, y, x_query)
        misfits = jnp.where(jnp.isfinite(answers), _finite_or(misfits, jnp.inf)[:, None], jnp.inf)
        passed = misfits <= self.worst_misfit
        low = answers.min(0, where=passed, initial=jnp.inf) - self.margin
        high = answers.max(0, where=passed, initial=-jnp.inf) + self.margin
        return _interval(jnp.take_along_axis(answers, misfits.argmin(0)[None], 0)[0], low, high)

    def _runs(self, x: Any, y: Any, x_query: Any) -> tuple[Float[Array, "runs q"], Array]:
        """Each run's predictions, and its root mean square residual on the rows that it kept."""
        x, y, x_query, _ = _prompt(x, y, x_query)
        if len(y) <= self.replaced:
            raise UsageError(f"replaced is {self.replaced}, which leaves none of {len(y)} rows")

        def run(kept: Array) -> tuple[Array, Array]:
            # A deleted row stays out of the queries too, where it could spoil the others.
            asked = jnp.concatenate([jnp.where(kept[:, None], x, 0), x_query])
            fitted, answers = jnp.split(_run(self.predict, x, y, asked, kept), [len(y)])
            return answers, jnp.sqrt((jnp.where(kept, fitted - y, 0) ** 2).sum() / kept.sum())

        block = np.arange(len(y)) % self.blocks
        deletions = itertools.combinations(range(self.blocks), self.replaced)
        masks = np.array([~np.isin(block, deleted) for deleted in deletions])
        return in_parts(run, masks, RUNS_PER_CALL)


def conformal_quantile(scores: Any, level: float) -> float:
    """The ceil(level (n + 1))-th smallest of n scores."""
    _check_level(level)
    scores = as_array("scores", scores)
    if scores.ndim != 1:
        raise UsageError(f"scores must have one axis, not the shape {scores.shape}")
    rank = max(1, math.ceil(level * (len(scores) + 1) - 1e-9))
    if rank > len(scores):
        needed = math.ceil(level / (1 - level) - 1e-9)
        raise UsageError(f"this level needs at least {needed} tasks, and there are {len(scores)}")
    if not np.isfinite(scores).all():
        raise UsageError("a calibration task has a score or a prediction that is not finite")
    return float(np.sort(scores)[rank - 1])


@jax.default_matmul_precision("highest")
def _run(
    predict: Predictor, x: Array, y: Array, x_query: Array, kept: Bool[Array, " k"]
) -> Float[Array, " q"]:
    # The proofs need a run to read nothing of the other rows, whatever the predictor does.
    x, y, _ = clear_masked(x, y, kept)
    # Through attention, one NaN among the queries would reach them all.
    finite = jnp.isfinite(x_query).all(1)
    answers = as_predictor(predict)(x, y, jnp.where(finite[:, None], x_query, 0), mask=kept)
    if answers.shape != finite.shape:
        raise UsageError(f"the predictor must give one number a query, not {answers.shape}")
    return jnp.where(finite, answers, jnp.nan)


def _interval(prediction: Array, low: Array, high: Array) -> Interval:
    """An end that is not finite certifies nothing on its side."""
    return Interval(
        _finite_or(prediction, jnp.nan), _finite_or(low, -jnp.inf), _finite_or(high, jnp.inf)
    )


def _finite_or(values: Array, other: float) -> Array:
    return jnp.where(jnp.isfinite(values), values, other)


def _prompt(x: Any, y: Any, x_query: Any, mask: Any = None) -> tuple[Array, Array, Array, Array]:
    x, y, x_query = _arrays(x=x, y=y, x_query=x_query)
    mask = jnp.ones(y.shape, bool) if mask is None else _arrays(mask=mask)[0] != 0
    expected = (x.shape[:1], x.shape[1:], x.shape[:1])
    if x.ndim != 2 or (y.shape, x_query.shape[1:], mask.shape) != expected:
        shapes = ", ".join(str(a.shape) for a in (x, y, x_query, mask))
        raise UsageError(f"x, y, x_query and mask must be [k, d], [k], [q, d], [k]; not {shapes}")
    return x, y, x_query, mask


def _over_tasks(score: Any, x: Any, y: Any, x_query: Any, y_query: Any) -> np.ndarray:
    x, y, x_query, y_query = tasks = _arrays(x=x, y=y, x_query=x_query, y_query=y_query)
    expected = (x.shape[:2], x.shape[::2], x.shape[:1])
    if x.ndim != 3 or not len(x) or (y.shape, x_query.shape, y_query.shape) != expected:
        shapes = ", ".join(str(a.shape) for a in tasks)
        raise UsageError(f"calibration needs shapes [m, k, d], [m, k], [m, d], [m]; not {shapes}")
    if not all(np.isfinite(a).all() for a in tasks):
        raise UsageError("a calibration task has a value that is not finite")
    return np.asarray(in_parts(score, tasks, TASKS_PER_CALL))


def _arrays(**arguments: Any) -> tuple[Array, ...]:
    return tuple(jnp.asarray(as_array(name, value)) for name, value in arguments.items())


def _check_level(level: float) -> None:
    if not 0 < level < 1:
        raise UsageError(f"level must be between 0 and 1, not {level}")


def _check_calibration(**values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not value >= 0:
            raise UsageError(f"{name} must be at least 0, not {value}")
