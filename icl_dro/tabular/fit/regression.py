"""A fit to a matrix of numbers: the contexts' answers, with a stack or a plane where that helps."""

import dataclasses
import functools
from contextlib import AbstractContextManager
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.special import expit
from threadpoolctl import ThreadpoolController

from icl_dro.tabular.arrays import Matrix, Vector
from icl_dro.tabular.encode.codes import target_codes
from icl_dro.tabular.fit import planes
from icl_dro.tabular.fit.contexts import Contexts, contexts_of
from icl_dro.tabular.fit.copies import distinct_rows
from icl_dro.tabular.fit.planes import Plane, trust_of
from icl_dro.tabular.fit.stacking import Stack, stacked, trial_rows
from icl_dro.tabular.fit.support import NO_LIMITS, Excess, limits_of, off_a_constant
from icl_dro.tabular.network.context import WILDEST_CELL, Frame, frame_of
from icl_dro.tabular.network.layers import Answers
from icl_dro.tabular.network.scaling import scaling_of

WILDEST_TARGET = 1e9
# Real tables stray a little from the synthetic ones that the quantiles fit. A table's own held-out
# rows say by how much, once they outweigh this many rows' worth of the usual factor.
USUAL_STRETCH, ROWS_BEHIND_THE_USUAL_STRETCH = 1.03, 60


class ExactPlane(NamedTuple):
    """A plane that most rows lie on exactly. It answers the rows that have no missing cell."""

    probability: float
    plane: Plane
    narrowing: float
    """The factor by which the plane narrows the network's intervals."""

    def apply(self, answers: Answers, raw: Matrix, complete: np.ndarray) -> Answers:
        mean = answers.mean + self.probability * (self.plane.at(raw) - answers.mean)
        mean, quantiles = answers.moved_to(mean, self.narrowing)
        return Answers(
            np.where(complete, mean, answers.mean),
            np.where(complete[:, None], quantiles, answers.quantiles),
        )


@dataclasses.dataclass(frozen=True)
class Fit:
    centre: float
    scale: float
    frame: Frame
    contexts: Contexts
    stack: Stack | None
    exact: ExactPlane | None
    stretch: float
    """The factor by which the network's intervals are widened."""
    limits: tuple[float, float]
    """The least and the largest value that the target can take."""
    excess: Excess | None
    probability: Vector
    held_out: Vector

    def answer(self, x: Matrix) -> Answers:
        with one_thread():
            return self._finished(self.contexts.answer(x), x)

    def mean(self, x: Matrix) -> Float[np.ndarray, " m"]:
        """The predicted mean for each row. It skips the network where that has no share."""
        if self.stack and not self.stack.network_share:
            return self._finished(Answers(np.zeros(len(x)), np.zeros((len(x), 1))), x).mean
        return self.answer(x).mean

    def _finished(self, answers: Answers, x: Matrix) -> Answers:
        raw = self.frame.filled(x)[0]
        mean = self.stack.mean(answers.mean, raw) if self.stack else answers.mean
        answers = answers.moved_to(mean, self.stretch)
        if self.exact:
            answers = self.exact.apply(answers, raw, ~np.isnan(x).any(1))
        mean, quantiles = (self.centre + self.scale * part for part in answers)
        if self.excess:
            mean = self.excess.mean(mean, self.excess.plane.at(raw))
        return Answers(mean.clip(*self.limits), quantiles)


def fit(x: Matrix, y: Vector, weights: Vector | None = None) -> Fit:
    """Fit y to x, with positive weights. Rows whose target is plainly wrong take no part."""
    coded, weights = plainly_wrong(y), np.ones(len(y)) if weights is None else weights
    first, copy_of = distinct_rows(x[~coded], _standardised(y[~coded])[2])
    with one_thread():
        distinct = _fit(x[~coded][first], y[~coded][first], np.bincount(copy_of, weights[~coded]))
    probability, held_out = np.empty((2, len(y)))
    probability[~coded], held_out[~coded] = (
        distinct.probability[copy_of],
        distinct.held_out[copy_of],
    )
    if coded.any():
        held_out[coded] = distinct.mean(x[coded])
        probability[coded] = 1
    return dataclasses.replace(distinct, probability=probability, held_out=held_out)


def plainly_wrong(y: Vector) -> np.ndarray:
    """The rows whose target is a code for a missing value, or strays from a constant."""
    return np.isin(y, target_codes(y)) | off_a_constant(y)


def one_thread() -> AbstractContextManager:
    """Keep BLAS to one thread, since more cost more than they give on matrices this small."""
    return _blas().limit(limits=1)


@functools.cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _standardised(y: Vector) -> tuple[float, float, Vector]:
    target = scaling_of(y[:, None], np.ones((len(y), 1), bool))
    centre, scale = float(target.centre[0]), float(target.scale[0])
    with np.errstate(over="ignore"):
        return centre, scale, np.clip((y - centre) / scale, -WILDEST_TARGET, WILDEST_TARGET)


def _fit(x: Matrix, target: Vector, weights: Vector) -> Fit:
    (centre, scale, y), weights = _standardised(target), weights / weights.mean()
    contexts = contexts_of(x, y, weights if np.ptp(weights) else None)
    frame, own, stack = contexts.members[0][1].context.frame, contexts.own, None
    probability = expit(contexts.logits) * y.any()
    trust = trust_of(probability)
    frame = frame_of(x, np.ones(len(y), bool)) if contexts.several else frame
    raw = frame.filled(x, WILDEST_CELL)[0]
    if contexts.several:
        stack, own = stacked(contexts, x, raw, y, weights, trust)
    stretch = _stretch(y, own, trust * trial_rows(len(y)))
    held_out, exact = own.mean.copy(), None

    rows = ~np.isnan(x).any(1)
    if exact_fit := planes.exact_plane(raw[rows], y[rows], held_out[rows], probability[rows] < 0.5):
        weight, plane, logits = exact_fit
        held_out[rows] += weight * (plane.held_out - held_out[rows])
        probability[rows] += weight * (expit(logits) - probability[rows])
        old, new = (trust_of(probability[rows]) @ abs(y - p)[rows] for p in (own.mean, held_out))
        exact = ExactPlane(weight, plane, float(new / (old + 1e-300)))

    held_out, ends = centre + scale * held_out, np.sign(centre + scale * own.quantiles[trust > 0])
    limits, piled = limits_of(target[trust > 0], bool((ends[:, 0] != ends[:, -1]).any()))
    if exact and exact.probability > 0.5:  # A plane that holds exactly holds beyond zero too.
        limits, piled = NO_LIMITS, []
    excess = None
    if len(piled) == 1:
        excess = Excess.of(piled[0], raw, target, held_out, weights * trust)
        held_out = excess.mean(held_out, excess.plane.held_out)
    parts = (frame, contexts, stack, exact, stretch, limits, excess)
    return Fit(centre, scale, *parts, probability, held_out.clip(*limits))


def _stretch(y: Vector, own: Answers, trust: Vector) -> float:
    """The factor with which the 90% intervals hold nine in ten of the trusted rows."""
    error, ends = y - own.mean, own.quantiles[:, [1, -2]] - own.mean[:, None]
    misses = abs(error) / (abs(np.where(error < 0, ends[:, 0], ends[:, 1])) + 1e-12)
    needed = np.quantile(misses, 0.9, weights=trust, method="inverted_cdf")
    weights = (trust.sum(), ROWS_BEHIND_THE_USUAL_STRETCH)
    return float(np.average([needed, USUAL_STRETCH], weights=weights))
