"""How likely a row's numbers are, given its categories: several mixtures, in several views."""

import dataclasses
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse
from scipy.special import softmax
from sklearn.linear_model import ridge_regression

from icl_dro.tabular.cells import clusters
from icl_dro.tabular.cells.clusters import Clusters, Index, Judged, Rows
from icl_dro.tabular.cells.views import View

Levels = Int[np.ndarray, "m categories"]
"""Each cell's place in one list of the levels of all the categories."""

LEVEL_PENALTY = 0.1
WEIGHING_ROUNDS, LEAST_WEIGHT = 20, 0.01


class Conditional(NamedTuple):
    """The distribution of each cell, given the other cells that are kept."""

    whole: Float[np.ndarray, " m"]
    """The log density of all the cells that are kept."""
    log_density: Rows
    location: Rows
    scale: Rows


class Member(NamedTuple):
    view: View
    offsets: Float[np.ndarray, "levels d"]
    """What each level adds to a row."""
    clusters: Clusters

    def judge(self, rows: Index, x: Rows, levels: Levels, removed: np.ndarray) -> Judged:
        """Judge the rows as `Clusters.judge` does, in the table's own units."""
        z, offsets = self.view.forward(x), self.offsets[levels].sum(1)
        judged = self.clusters.judge(rows, z - offsets, removed)
        stretches = np.where(removed, 0, np.log(self.view.back(z)[1]))[:, None]
        location, slope = self.view.back(judged.location + offsets[:, None])
        whole, without = judged.whole - stretches.sum(2), judged.without + stretches
        without -= stretches.sum(2)[..., None]
        return Judged(whole, without, location, judged.variance * slope**2)


@dataclasses.dataclass(frozen=True)
class Density:
    members: list[Member]
    log_weights: list[float]

    @classmethod
    def of(
        cls, views: list[View], x: Rows, noise: Rows, levels: Levels, splits: tuple[int, ...]
    ) -> "Density":
        """`noise` is each cell's sd. Members are weighed by how well they foresee the rows."""
        rows, members = np.arange(len(x)), []
        for view in views:
            z = view.forward(x)
            offsets = _offsets(z, levels)
            variance = (noise / view.back(z)[1]) ** 2
            mixtures = clusters.fit(z - offsets[levels].sum(1), variance, splits)
            members += [Member(view, offsets, each) for each in mixtures]
        nothing = np.zeros(x.shape, bool)
        wholes = [member.judge(rows, x, levels, nothing).whole for member in members]
        logs = np.column_stack([np.logaddexp.reduce(whole, 1) for whole in wholes])
        weights = np.ones(len(members))
        for _ in range(WEIGHING_ROUNDS):
            weights = softmax(logs + np.log(weights + 1e-12), 1).mean(0)
        used = np.flatnonzero(weights > LEAST_WEIGHT)
        return cls([members[i] for i in used], np.log(weights[used]).tolist())

    def given_the_rest(
        self, rows: Index, x: Rows, levels: Levels, removed: Bool[np.ndarray, "m d"]
    ) -> Conditional:
        """Judge each cell by its row's others. All rows must have as many cells removed."""
        judged = [member.judge(rows, x, levels, removed) for member in self.members]
        weights = np.repeat(self.log_weights, [each.whole.shape[1] for each in judged])
        wholes, without, locations, variances = (
            np.concatenate(p, 1) for p in zip(*judged, strict=True)
        )
        whole, without = np.logaddexp.reduce(wholes + weights, 1), without + weights[:, None]
        shares = np.exp(without - (top := without.max(1, keepdims=True)))
        shares /= (total := shares.sum(1, keepdims=True))
        location = (shares * locations).sum(1)
        # A mean of logs, since one unlikely cluster's variance may be vast.
        spread = (shares * np.log(variances + (locations - location[:, None]) ** 2)).sum(1)
        others = (top + np.log(total))[:, 0]
        return Conditional(whole, whole[:, None] - others, location, np.exp(spread / 2))

    def misfit(self, x: Rows, levels: Levels, category: int, choices: np.ndarray) -> np.ndarray:
        """Minus the log density of each row under each of a category's levels, roughly."""
        view, offsets, fitted = self.members[int(np.argmax(self.log_weights))]
        covariance = np.atleast_2d(np.cov(fitted.fitted.T)) + 1e-6 * np.eye(x.shape[1])
        apart = (
            view.forward(x) - fitted.fitted.mean(0) - offsets[np.delete(levels, category, 1)].sum(1)
        )
        along = np.linalg.solve(covariance, offsets[choices].T)
        return (offsets[choices].T * along).sum(0) / 2 - apart @ along


def _offsets(z: Rows, levels: Levels) -> Float[np.ndarray, "levels d"]:
    """What each level adds to a row, by ridge regression."""
    if not levels.size:
        return np.zeros((0, z.shape[1]))
    starts = levels.shape[1] * np.arange(len(z) + 1)
    design = sparse.csr_array((np.ones(levels.size), levels.ravel(), starts))
    return ridge_regression(design, z, LEVEL_PENALTY, solver="cholesky").reshape(z.shape[1], -1).T
