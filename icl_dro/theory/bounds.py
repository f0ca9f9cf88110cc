"""The paper's bounds, each beside a sharper form, the measured gap and the trivial bound.

All the sharper forms follow from one step. With a loss of slope l and constants Lx and Lr, moving
a query by t and the context by W changes the loss by at most a t + b W, where a = l sqrt(1 + Lx^2)
and b = l Lr. The paper has L_V = sqrt(2) l and L_F = max(Lx, Lr) instead.

Theorems 2 and 4 and the corollaries bound a minimiser's excess risk, in expectation. The best risk
in a class is out of reach, so their `gap` is the one that the proofs control: that between this
predictor's risks on seen and on unseen tasks.
"""

import dataclasses
import math
from collections.abc import Iterable

import numpy as np

from icl_dro.core.errors import UsageError
from icl_dro.core.predictor import Predictor
from icl_dro.theory.distances import (
    cheapest,
    context_costs,
    few_shot_wasserstein,
    lifted_wasserstein,
    task_costs,
    wasserstein,
)
from icl_dro.theory.features import Features, feature_costs
from icl_dro.theory.lipschitz import Lipschitz
from icl_dro.theory.risks import Loss, Risk, empirical_risk, few_shot_risk, lifted_risk
from icl_dro.theory.samples import Sample

ROOT_2 = math.sqrt(2)


@dataclasses.dataclass(frozen=True)
class Bound:
    """A gap between two risks, beside what bounds it.

    Attributes:
        gap: The measured gap.
        printed: The bound as Mroueh (2023) prints it.
        sharper: The sharper form of that bound.
        trivial: The largest possible loss.
        distance: What the printed bound multiplies.
        constants: "proved", or "measured". With measured constants this is a diagnostic, and no
            guarantee.
    """

    gap: float
    printed: float
    sharper: float
    trivial: float
    distance: float
    constants: str

    @property
    def vacuous(self) -> bool:
        return min(self.printed, self.sharper) >= self.trivial


def theorem_1(predict: Predictor, constants: Lipschitz, loss: Loss, p: Sample, q: Sample) -> Bound:
    """Bound the gap between the ideal risks under two laws of tasks, by Theorem 1.

    |E_P - E_Q| <= (1 + sqrt 2) L_V (1 + L_F) LW(P, Q), for the tasks of the reference rows.

    Args:
        predict: A predictor: a function of x [k, d], y [k] and x_query [q, d] that gives [q].
        constants: Its `Lipschitz` constants, proved or measured.
        loss: A `Loss`.
        p: A `Sample` from the first law of tasks.
        q: A `Sample` from the second.
    """
    factors = _Factors(constants, loss)
    distance = lifted_wasserstein(p.reference, q.reference)
    risks = (empirical_risk(predict, sample.reference, loss) for sample in (p, q))
    sharper = (factors.a + factors.b) * distance
    return factors.bound(risks, distance, 1 + ROOT_2, sharper)


def theorem_2(
    predict: Predictor, constants: Lipschitz, loss: Loss, seen: Sample, unseen: Sample
) -> Bound:
    """Bound the gap between the risks on seen and on unseen tasks, by Theorem 2.

    Twice Theorem 1's constant times LW(P, P_m) + LW(P_m, P_m^n). The queries are P_m^n.

    The unseen tasks stand for P, which by convexity errs upward on average.

    Args:
        predict: A predictor: a function of x [k, d], y [k] and x_query [q, d] that gives [q].
        constants: Its `Lipschitz` constants, proved or measured.
        loss: A `Loss`.
        seen: A `Sample` of the training tasks.
        unseen: A `Sample` of other tasks from the same law.
    """
    factors = _Factors(constants, loss)
    distance = lifted_wasserstein(seen.reference, unseen.reference) + _query_error(seen)
    risks = (empirical_risk(predict, rows, loss) for rows in (seen.queries, unseen.reference))
    sharper = 2 * (factors.a + factors.b) * distance
    return factors.bound(risks, distance, 2 * (1 + ROOT_2), sharper)


def lemma_1(predict: Predictor, constants: Lipschitz, loss: Loss, sample: Sample) -> Bound:
    """Bound the gap between the k-shot risk and the risk with an endless context, by Lemma 1.

    |R_k - E| <= L_V (1 + L_F) E W1(rho_k, rho). Only the context moves, so b is enough.

    Args:
        predict: A predictor: a function of x [k, d], y [k] and x_query [q, d] that gives [q].
        constants: Its `Lipschitz` constants, proved or measured.
        loss: A `Loss`.
        sample: A `Sample` of tasks.
    """
    factors, distance = _Factors(constants, loss), _context_error(sample)
    risks = few_shot_risk(predict, sample, loss), lifted_risk(predict, sample, loss)
    return factors.bound(risks, distance, 1, factors.b * distance)


def theorem_3(predict: Predictor, constants: Lipschitz, loss: Loss, p: Sample, q: Sample) -> Bound:
    """Bound the gap between the few-shot risks under two laws of tasks, by Theorem 3.

    |R_{k1,P} - R_{k2,Q}| <= sqrt 2 L_V (1 + L_F) times the lifted distance with batches.

    Contexts of one length can be drawn row by row from the best coupling of two tasks, so the
    sharper form has no batched term: (a + b) LW(P, Q), plus b times the W1 between the longer
    contexts and their own first rows. It bounds the expected risks, not those of one sample.

    Args:
        predict: A predictor: a function of x [k, d], y [k] and x_query [q, d] that gives [q].
        constants: Its `Lipschitz` constants, proved or measured.
        loss: A `Loss`.
        p: A `Sample` from the first law of tasks.
        q: A `Sample` from the second.
    """
    factors = _Factors(constants, loss)
    distance = few_shot_wasserstein(p, q)
    sharper = (factors.a + factors.b) * lifted_wasserstein(p.reference, q.reference)
    short, long = sorted((p.contexts, q.contexts), key=lambda contexts: contexts.shape[2])
    if short.shape[2] < long.shape[2]:
        sharper += factors.b * wasserstein(long, long[:, :, : short.shape[2]]).mean()
    risks = (few_shot_risk(predict, sample, loss) for sample in (p, q))
    return factors.bound(risks, distance, ROOT_2, sharper)


def theorem_4(
    predict: Predictor, constants: Lipschitz, loss: Loss, seen: Sample, unseen: Sample
) -> Bound:
    """Bound the gap between the risks on seen and on unseen tasks, by Theorem 4.

    2 sqrt 2 L_V (1 + L_F) times `few_shot_wasserstein`.

    The sharper form drops the 2, because the predictor that it compares with is fixed and so has an
    unbiased empirical risk. It also matches the B contexts instead of averaging over their pairs.
    With proved constants it bounds the gap of every pair of samples.

    Args:
        predict: A predictor: a function of x [k, d], y [k] and x_query [q, d] that gives [q].
        constants: Its `Lipschitz` constants, proved or measured.
        loss: A `Loss`.
        seen: A `Sample` of the training tasks.
        unseen: A `Sample` of other tasks from the same law.
    """
    factors = _Factors(constants, loss)
    queries, contexts = task_costs(seen.queries, unseen.queries), context_costs(seen, unseen)
    sharper = cheapest(factors.a * queries + factors.b * cheapest(contexts))
    risks = (few_shot_risk(predict, sample, loss) for sample in (seen, unseen))
    return factors.bound(risks, cheapest(queries + contexts.mean((2, 3))), 2 * ROOT_2, sharper)


def corollary_1(
    predict: Predictor, constants: Lipschitz, loss: Loss, seen: Sample, unseen: Sample
) -> Bound:
    """Bound the gap between the risks on seen and on unseen tasks, by Corollary 1.

    Theorem 4 with the distance 2 E W1(rho, rho') + 2 E W1(rho_n, rho) + 2 E W1(rho_k, rho).

    Args:
        predict: A predictor: a function of x [k, d], y [k] and x_query [q, d] that gives [q].
        constants: Its `Lipschitz` constants, proved or measured.
        loss: A `Loss`.
        seen: A `Sample` of the training tasks.
        unseen: A `Sample` of other tasks from the same law.
    """
    factors, count = _Factors(constants, loss), min(len(seen.queries), len(unseen.queries))
    apart = wasserstein(seen.reference[:count], unseen.reference[:count]).mean()
    queries, contexts = (error(seen) + error(unseen) for error in (_query_error, _context_error))
    sharper = factors.a * (apart + queries) + factors.b * (apart + contexts)
    risks = (few_shot_risk(predict, sample, loss) for sample in (seen, unseen))
    return factors.bound(risks, 2 * apart + queries + contexts, 2 * ROOT_2, sharper)


def corollary_2(
    predict: Predictor, constants: Lipschitz, loss: Loss, seen: Sample, unseen: Sample
) -> Bound:
    """Bound the gap between the risks on seen and on unseen tasks, by Corollary 2.

    Theorem 4 plus twice Lemma 1. As printed, the second term lacks its constant, which is b. The
    paper's approximation term is not needed, and neither form includes it.

    Args:
        predict: A predictor: a function of x [k, d], y [k] and x_query [q, d] that gives [q].
        constants: Its `Lipschitz` constants, proved or measured.
        loss: A `Loss`.
        seen: A `Sample` of the training tasks.
        unseen: A `Sample` of other tasks from the same law.
    """
    first = theorem_4(predict, constants, loss, seen, unseen)
    second = lemma_1(predict, constants, loss, unseen)
    gap = few_shot_risk(predict, seen, loss).mean - lifted_risk(predict, unseen, loss).mean
    return dataclasses.replace(
        first,
        gap=abs(gap),
        printed=first.printed + 2 * second.distance,
        sharper=first.sharper + 2 * second.sharper,
    )


def proposition_3(
    predict: Predictor,
    head: Lipschitz,
    loss: Loss,
    seen: Sample,
    unseen: Sample,
    features: Features,
) -> Bound:
    """Bound the gap between the risks on seen and on unseen tasks, by Proposition 3.

    sqrt 2 L_V (1 + L_F) times `feature_wasserstein`, with the constants of the model's head.

    As a bound on the expected risk it needs features that were not trained on `seen`.

    Args:
        predict: A predictor: a function of x [k, d], y [k] and x_query [q, d] that gives [q].
        head: The `Lipschitz` constants of what turns the features into a prediction.
        loss: A `Loss`.
        seen: A `Sample` of the training tasks.
        unseen: A `Sample` of other tasks from the same law.
        features: As `layer_features` or `prediction_features` gives them.
    """
    factors = _Factors(head, loss)
    queries, contexts = feature_costs(features, seen, unseen)
    sharper = cheapest(factors.a * queries + factors.b * contexts)
    risks = (few_shot_risk(predict, sample, loss) for sample in (seen, unseen))
    return factors.bound(risks, cheapest(queries + contexts), ROOT_2, sharper)


class _Factors:
    def __init__(self, constants: Lipschitz, loss: Loss) -> None:
        if not np.isfinite(loss.slope):
            raise UsageError("squared loss has no Lipschitz constant unless it is given a limit")
        if not np.isfinite([constants.query, constants.context]).all():
            raise UsageError(f"an infinite Lipschitz constant bounds nothing: {constants}")
        self.kind, self.trivial = constants.kind, loss.largest
        self.a, self.b = loss.slope * math.hypot(1, constants.query), loss.slope * constants.context
        self.paper = ROOT_2 * loss.slope * (1 + max(constants.query, constants.context))

    def bound(self, risks: Iterable[Risk], distance: float, times: float, sharper: float) -> Bound:
        one, other = risks
        gap, printed = abs(one.mean - other.mean), float(times * self.paper * distance)
        return Bound(gap, printed, float(sharper), self.trivial, float(distance), self.kind)


def _query_error(sample: Sample) -> float:
    return float(wasserstein(sample.queries, sample.reference).mean())


def _context_error(sample: Sample) -> float:
    return float(wasserstein(sample.contexts, sample.reference[:, None]).mean())
