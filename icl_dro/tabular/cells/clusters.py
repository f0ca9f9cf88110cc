"""A mixture of multivariate Student distributions, which judges each row as if it had not seen it.

Leaving a row out changes each cluster's scatter matrix by one rank, and leaving cells out takes a
Schur complement, so neither needs a new fit.
"""

import dataclasses
import itertools
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy.special import gammaln, logsumexp, softmax

Rows = Float[np.ndarray, "m d"]
Index = Int[np.ndarray, " m"]
ByCluster = Float[np.ndarray, "m clusters"]
ByCell = Float[np.ndarray, "m clusters d"]

ROUNDS = 8
FITTING_FREEDOM = 5.0
# The grids on which the rows that are left out choose the tails, the width and the shrinkage.
FREEDOMS, WIDTHS = (4.0, 8.0, 25.0), (0.8, 1.0, 1.3, 1.7, 2.4, 4.0)
SHRINKAGES = (1e-4, 1e-2, 0.3, 3.0, 30.0)


class Judged(NamedTuple):
    """Each row under each cluster. Densities are logs, and include the cluster's share."""

    whole: ByCluster
    """The density of the cells that are kept."""
    without: ByCell
    """The same without one more cell."""
    location: ByCell
    variance: ByCell
    """The location and the variance are those of each cell, given the other cells that are kept."""


@dataclasses.dataclass(frozen=True)
class Clusters:
    fitted: Float[np.ndarray, "n d"]
    shares: Float[np.ndarray, "n clusters"]
    pulls: Float[np.ndarray, "n clusters"]
    """A row's share, less for a row that lies far out."""
    centres: Float[np.ndarray, "clusters d"]
    inverses: Float[np.ndarray, "clusters d d"]
    """The inverses of the scatter matrices."""
    log_sizes: Float[np.ndarray, " clusters"]
    """The logs of their determinants."""
    strength: float
    """The rows that the prior's scatter stands for."""
    freedom: float = FITTING_FREEDOM
    width: float = 1.0

    @classmethod
    def of(cls, z: Rows, shares: ByCluster, prior: np.ndarray, strength: float) -> "Clusters":
        """Fit by EM. The prior holds one row at the origin, so that no cluster is ever empty."""
        pulls, dim = shares, z.shape[1]
        for done in range(ROUNDS + 1):
            centres = pulls.T @ z / (pulls.sum(0) + 1)[:, None]
            apart = z - centres[:, None]
            scatters = (pulls.T[..., None] * apart).swapaxes(1, 2) @ apart + prior
            scatters += centres[:, None] * centres[..., None]
            inverses, log_sizes = np.linalg.inv(scatters), np.linalg.slogdet(scatters)[1]
            if done < ROUNDS:
                counts = shares.sum(0) + strength
                squares = counts * ((apart @ inverses) * apart).sum(2).T
                logs = _student(squares, log_sizes - dim * np.log(counts), dim, FITTING_FREEDOM)
                shares = softmax(logs + np.log(shares.sum(0) + 0.1), 1)
                pulls = shares * (FITTING_FREEDOM + dim) / (FITTING_FREEDOM + squares)
        return cls(z, shares, pulls, centres, inverses, log_sizes, strength)

    def tuned(self) -> tuple["Clusters", float]:
        """A copy with the tails and width that best predict its rows, and their log density."""
        left, dim = self._left_out(np.arange(len(self.fitted))), self.fitted.shape[1]
        apart = self.fitted[:, None] - left.centres
        squares = (apart * self._times(left, apart)).sum(2)

        def foresight(choice: tuple[float, float]) -> float:
            freedom, width = choice
            logs = _student(squares / width, left.log_sizes + dim * np.log(width), dim, freedom)
            return float(np.logaddexp.reduce(logs + left.log_shares, 1).sum())

        best = max(itertools.product(FREEDOMS, WIDTHS), key=foresight)
        return dataclasses.replace(self, freedom=best[0], width=best[1]), foresight(best)

    def judge(self, rows: Index, z: Rows, removed: Bool[np.ndarray, "m d"]) -> Judged:
        """Judge each cell by its row's others. All rows must have as many cells removed."""
        left, gone = self._left_out(rows), removed[:, None]
        apart = np.where(gone, 0, z[:, None] - left.centres)
        pull = self._times(left, apart)
        own = (np.einsum("kii->ki", self.inverses) + left.spikes**2) * left.counts[..., None]
        squares, log_sizes = (apart * pull).sum(2), left.log_sizes
        location, variance = left.centres.copy(), np.zeros_like(apart)
        if count := removed[0].sum():
            cells = np.nonzero(removed)[1].reshape(len(z), 1, count)
            spikes = np.take_along_axis(left.spikes, cells, 2)[..., None]
            across = self.inverses[:, cells[:, 0]].swapaxes(0, 1) + spikes * left.spikes[:, :, None]
            across *= left.counts[..., None, None]
            block = np.take_along_axis(across, cells[:, :, None], 3)
            spread, theirs = np.linalg.inv(block), np.take_along_axis(pull, cells, 2)
            step = (spread @ theirs[..., None])[..., 0]
            pull = pull - (step[:, :, None] @ across)[:, :, 0]
            squares = squares - (step * theirs).sum(2)
            own = own - (across * (spread @ across)).sum(2)
            log_sizes = log_sizes + np.linalg.slogdet(block)[1]
            np.put_along_axis(location, cells, np.take_along_axis(location, cells, 2) - step, 2)
            np.put_along_axis(variance, cells, np.einsum("mkii->mki", spread), 2)
        own, pull = np.where(gone, 1, np.maximum(own, 1e-12)), np.where(gone, 0, pull)
        kept, squares = z.shape[1] - count, np.maximum(squares, 0)
        rest, others = np.maximum(squares[..., None] - pull**2 / own, 0), kept - ~gone
        whole = left.log_shares + _student(squares, log_sizes, kept, self.freedom)
        without = _student(rest, log_sizes[..., None] + np.log(own), others, self.freedom)
        return Judged(
            whole,
            without + left.log_shares[..., None],
            np.where(gone, location, z[:, None] - pull / own),
            np.where(gone, variance, 1 / own) * (self.freedom + rest) / (self.freedom + others),
        )

    def _left_out(self, rows: Index) -> "_LeftOut":
        pulls, masses = self.pulls[rows], self.pulls.sum(0) + 1
        apart, gains = self.fitted[rows, None] - self.centres, pulls / (masses - pulls)
        along = (apart.swapaxes(0, 1) @ self.inverses).swapaxes(0, 1)
        remains = np.maximum(1 - gains * masses * (along * apart).sum(2), 1e-9)
        members = self.shares.sum(0) - self.shares[rows] + 0.1
        counts = (members + self.strength) / self.width
        return _LeftOut(
            centres=self.centres - gains[..., None] * apart,
            spikes=along * np.sqrt(gains * masses / remains)[..., None],
            counts=counts,
            log_sizes=self.log_sizes + np.log(remains) - apart.shape[2] * np.log(counts),
            log_shares=np.log(members) - logsumexp(np.log(members), 1, keepdims=True),
        )

    def _times(self, left: "_LeftOut", apart: ByCell) -> ByCell:
        shared = (apart.swapaxes(0, 1) @ self.inverses).swapaxes(0, 1)
        own = left.spikes * (left.spikes * apart).sum(2, keepdims=True)
        return left.counts[..., None] * (shared + own)


class _LeftOut(NamedTuple):
    """Without a row, a cluster's precision is count (inverse + spike spike')."""

    centres: ByCell
    spikes: ByCell
    counts: ByCluster
    log_sizes: ByCluster
    log_shares: ByCluster


def fit(z: Rows, noise: Rows, splits: tuple[int, ...]) -> list[Clusters]:
    """One cluster, and then 2^s of them for each s in `splits`. `noise` is each cell's variance."""
    (rows, dim), floor = z.shape, np.diag(noise.mean(0))
    everyone = np.ones((rows, 1))
    priors = [rows * floor + shrinkage * np.eye(dim) for shrinkage in SHRINKAGES]
    tried = (Clusters.of(z, everyone, prior, 1.0).tuned() for prior in priors)
    mixtures = [max(tried, key=lambda pair: pair[1])[0]]
    covariance, strength = np.linalg.inv(mixtures[0].inverses[0]) / rows, dim + 2.0
    for depth in splits:
        prior = strength * covariance / 2 + rows / 2**depth * floor
        mixtures.append(Clusters.of(z, _halved(z, depth), prior, strength).tuned()[0])
    return mixtures


def _halved(z: Rows, depth: int) -> ByCluster:
    """Each part is cut across its longest axis, so the order of rows and columns has no effect."""
    tame, parts = np.clip(z, -3, 3), np.zeros(len(z), int)
    for _ in range(depth):
        sides = np.zeros(len(z), int)
        for part in np.unique(parts):
            centred = tame[parts == part] - tame[parts == part].mean(0)
            sides[parts == part] = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1] > 0
        parts = 2 * parts + sides
    return 1.0 * (parts[:, None] == np.unique(parts))


def _student(squares: np.ndarray, log_size: np.ndarray, dim: object, freedom: float) -> np.ndarray:
    half = np.asarray(dim) / 2
    constant = gammaln(freedom / 2 + half) - gammaln(freedom / 2) - half * np.log(freedom * np.pi)
    return constant - log_size / 2 - (freedom / 2 + half) * np.log1p(squares / freedom)
