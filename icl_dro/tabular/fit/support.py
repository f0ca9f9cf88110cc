"""The values that a target can take: its floor and its ceiling, or a single value."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool
from scipy.special import erfcx, ndtr, softmax, xlogy

from icl_dro.tabular.arrays import Matrix, Vector
from icl_dro.tabular.fit.planes import Plane, Ridge

# Rows pile up at an end if so many, and such a share, have it, and twice as many as its neighbour.
FEWEST_PILED, LEAST_PILED = 3, 0.03
ROWS_BEHIND_A_GAIN_OF_ONE = 3
NEWTON_STEPS, PENALTY = 20, 0.5
MOST_OFF_A_CONSTANT = 0.1
NO_LIMITS = (-np.inf, np.inf)


class Excess(NamedTuple):
    """A model of how far the target lies from a limit at which its rows pile up.

    The excess is either proportional to the network's, or is a plane with normal noise that is cut
    off at the limit (a Tobit model). The two are weighed by how well they predict held-out rows.
    """

    limit: float
    unit: float
    """The mean excess of the rows off the limit. It is negative under a ceiling."""
    gain: float
    plane: Plane
    noise: float
    planes_share: float

    @classmethod
    def of(cls, limit: float, x: Matrix, y: Vector, held_out: Vector, trust: Vector) -> "Excess":
        unit = float(np.average(y - limit, weights=trust * (y != limit)))
        y, network = (((part - limit) / unit).clip(0) for part in (y, held_out))
        seen, fitted = (trust @ part + ROWS_BEHIND_A_GAIN_OF_ONE for part in (y, network))
        plane, noise = _tobit(x, y, trust)
        # By Poisson's quasi-likelihood, since an excess varies more where it is larger.
        means = 0.02 * np.average(y, weights=trust) + np.stack(
            [network * seen / fitted, _cut_off_mean(plane.held_out, noise)]
        )
        dispersion = np.average((means - y) ** 2 / means, 1, trust).min()
        share = softmax((xlogy(y, means) - means) @ trust / dispersion)[1]
        return cls(limit, unit, float(seen / fitted), plane, noise, float(share))

    def mean(self, network: Vector, plane: Vector) -> Vector:
        """The target's mean, from the network's prediction and the plane's."""
        own = self.gain * ((network - self.limit) / self.unit).clip(0)
        excess = own + self.planes_share * (_cut_off_mean(plane, self.noise) - own)
        return self.limit + self.unit * excess


def _tobit(x: Matrix, y: Vector, trust: Vector) -> tuple[Plane, float]:
    """The plane and the noise's sd for a target that is cut off at zero, by Newton's method."""
    latent, noise = np.zeros(len(y)), 1.0
    for _ in range(NEWTON_STEPS):
        z = (-latent / noise).clip(-30, 8)
        hazard = (2 / np.pi) ** 0.5 / erfcx(-z / 2**0.5)
        weights = np.where(y > 0, 1, hazard * (hazard + z))
        working = np.where(y > 0, y, latent - noise / (hazard + z))
        squares = np.where(y > 0, (y - latent) ** 2, noise**2 * (1 - z * hazard))
        noise = float(np.average(squares, weights=trust) ** 0.5)
        plane, residual = Ridge(x, trust * weights).fit(working, PENALTY)
        latent = working - residual
    return plane, noise


def _cut_off_mean(mean: Vector, sd: float) -> Vector:
    """E max(0, Y) for a normal Y."""
    return mean * ndtr(mean / sd) + sd * np.exp(-((mean / sd) ** 2) / 2) / (2 * np.pi) ** 0.5


def limits_of(y: Vector, crosses_zero: bool) -> tuple[tuple[float, float], list[float]]:
    """The floor and the ceiling of these targets, and those of the two at which rows pile up.

    Zero limits a count. It also limits a target that keeps its sign where its noise would not,
    which `crosses_zero` says.
    """
    values, counts = np.unique(y, return_counts=True)
    if len(values) < 3:
        return (float(values[0]), float(values[1])) if len(values) == 2 else NO_LIMITS, []
    fewest = np.maximum(2 * counts[[1, -2]], max(FEWEST_PILED, LEAST_PILED * len(y)))
    piled, ends = counts[[0, -1]] >= fewest, values[[0, -1]]
    signed = (crosses_zero or not (y % 1).any()) & (ends * [1, -1] >= 0)
    floor, ceiling = np.select([piled, signed], [ends, 0.0], NO_LIMITS).tolist()
    return (floor, ceiling), ends[piled].tolist()


def off_a_constant(y: Vector) -> Bool[np.ndarray, " n"]:
    """The few rows in which a target that is otherwise constant has a value of its own.

    Rows that agree are a class, and several on one side are an excess over a floor. Beside zeros,
    two rows are such an excess, and a 1 is a flag.
    """
    off = y != (usual := np.median(y))
    others = y[off]
    few = len(np.unique(others)) == len(others) <= MOST_OFF_A_CONSTANT * len(y)
    unlike_a_floor = len(others) <= 1 + bool(usual) or others.min() < usual < others.max()
    return off & (few and unlike_a_floor and not np.isin(y, (0, 1)).all())
