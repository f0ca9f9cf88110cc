"""A table too long for one context: the network says which rows to trust, and others help to fit.

The prediction is a plane through all the trusted rows, plus as much of the contexts' answer, of
boosted trees and of a forest as clearly helps on rows that they did not see.
"""

import itertools
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy.optimize import nnls

from icl_dro.tabular.arrays import Matrix, Vector
from icl_dro.tabular.fit import trees
from icl_dro.tabular.fit.contexts import Contexts
from icl_dro.tabular.fit.planes import Plane, Ridge
from icl_dro.tabular.fit.trees import Trees
from icl_dro.tabular.network.layers import Answers

TRIAL_ROWS = 4096
# In units of a column's scale. One such row could turn a whole plane.
FAR_OUT = 6.0
# A part is used only beyond this squared t-statistic.
EVIDENCE = 9.0


class Stack(NamedTuple):
    plane: Plane
    boosted: Trees
    """Boosted trees, fitted to the plane's residuals."""
    forest: Trees
    """A forest fitted to the target itself, so that it carries no trend beyond the table."""
    network_share: float
    boosted_share: float
    forest_share: float

    def mean(self, network: Float[np.ndarray, " m"], raw: Matrix) -> Float[np.ndarray, " m"]:
        plane = self.plane.at(raw)
        boosted = self.boosted_share and self.boosted_share * self.boosted.at(raw)
        forest = self.forest_share and self.forest_share * (self.forest.at(raw) - plane)
        return plane + self.network_share * (network - plane) + boosted + forest


def trial_rows(count: int) -> Bool[np.ndarray, " n"]:
    """The rows that all contexts answer, as they would a new row. Others have only their own."""
    return np.arange(count) % -(-count // TRIAL_ROWS) == 0


def stacked(
    contexts: Contexts, x: Matrix, raw: Matrix, y: Vector, weights: Vector, trust: Vector
) -> tuple[Stack, Answers]:
    """The stack, and the answer for each row from other rows."""
    trial, network = trial_rows(len(y)), Answers(*map(np.copy, contexts.own))
    network.mean[trial], network.quantiles[trial] = contexts.held_out(x, np.flatnonzero(trial))
    trust = weights * _fit_to_use(raw, y, trust, network.mean)
    plane = Ridge(raw, trust).tuned(y)
    base = plane.held_out
    boosted, forest = trees.boosted(raw, y - base, trust), trees.forest(raw, y, trust)
    parts = np.column_stack([network.mean - base, boosted.held_out, forest.held_out - base])
    shares = _shares(parts, y - base, trust * trial)
    return Stack(plane, boosted, forest, *shares), network.moved_to(base + parts @ shares)


def _fit_to_use(raw: Matrix, y: Vector, trust: Vector, network: Vector) -> Vector:
    """Each row's weight in the stack.

    A context sees too few rows to learn a rare pattern, such as a rush hour, and doubts them. Those
    that trees on the whole table explain better are used after all, unless they lie far out.
    """
    trusted = y[trust > 0.5]
    possible = (abs(raw).max(1) < FAR_OUT) & (trusted.min() <= y) & (y <= trusted.max())
    if not (possible & (trust < 0.5)).any():
        return trust
    scout = trees.boosted(raw, y, 1.0 * (possible | (trust > 0.5)), share_of_columns=0.4).held_out
    return np.maximum(trust, possible & (abs(y - scout) < 0.75 * abs(y - network)))


def _shares(parts: Float[np.ndarray, "n parts"], left: Vector, trust: Vector) -> list[float]:
    """Each part's share, by non-negative least squares. One that helps by chance gets none."""
    root = np.sqrt(trust)

    def fitted(used: tuple[int, ...]) -> tuple[float, list[float]]:
        shares, miss = nnls(parts * root[:, None] * used, left * root)
        price = EVIDENCE * sum(used) * trust.sum() ** -2 * (trust @ trust)
        return np.log(miss**2 + 1e-300) + price, shares.tolist()

    return min(map(fitted, itertools.product([0, 1], repeat=parts.shape[1])))[1]
