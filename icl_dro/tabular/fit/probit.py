"""Bayesian probit regression in which a label may have been flipped, by expectation propagation."""

import itertools
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.special import ndtr, softmax

from icl_dro.tabular.arrays import Matrix, Vector

VARIANCES = (0.5, 2.0, 8.0, 64.0)
"""The variances of a row's score under the priors that are tried."""
FLIPS = {0.002: 0.6, 0.1: 0.4}
"""Shares of the labels that are flipped, each with its prior chance."""
ROUNDS, DAMPING = 12, 0.7


class Posterior(NamedTuple):
    mean: Float[np.ndarray, " weights"]
    covariance: Float[np.ndarray, "weights weights"]

    def scores(self, design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the variance of each row's score."""
        return design @ self.mean, ((design @ self.covariance) * design).sum(1)


class Probit(NamedTuple):
    """The mean of several fits, weighted by how well each foresees the rows."""

    fits: list[Posterior]
    shares: Float[np.ndarray, " fits"]
    held_out: Vector
    """Each row's chance of the second class, from the other rows."""

    def at(self, x: Matrix) -> Float[np.ndarray, " m"]:
        return self.shares @ [_chance(*fit.scores(_design(x))) for fit in self.fits]


def probit(x: Matrix, y: Vector, weights: Vector) -> Probit:
    """Fit a probit under each prior, to columns of unit scale and labels y of 0 or 1."""
    design, fits, chances, logs = _design(x), [], [], []
    for variance, flip in itertools.product(VARIANCES, FLIPS):
        prior = np.append(2.0, np.full(x.shape[1], variance / x.shape[1]))
        fit, chance = _propagated(design, 2 * y - 1, weights, prior, flip)
        fits.append(fit)
        chances.append(chance)
        logs.append(weights @ np.log(likelihood(chance, y, flip)) + np.log(FLIPS[flip]))
    return Probit(fits, shares := softmax(logs), shares @ chances)


def likelihood(chance: np.ndarray, y: Vector, flip: float | np.ndarray) -> np.ndarray:
    """The probability of each recorded label, if a share `flip` of the labels were flipped."""
    return flip + (1 - 2 * flip) * np.where(y > 0, chance, 1 - chance)


def _propagated(
    design: np.ndarray, signs: Vector, weights: Vector, prior: np.ndarray, flip: float
) -> tuple[Posterior, Vector]:
    """Each row is stood in for by a Gaussian factor, and all are improved at once."""
    precisions, shifts = np.zeros((2, len(signs)))
    for _ in range(ROUNDS):
        gram = (design.T * (weights * precisions)) @ design
        covariance = np.linalg.inv(gram + np.diag(1 / prior))
        fit = Posterior(covariance @ ((weights * shifts) @ design), covariance)
        mean, variance = fit.scores(design)
        # Without the row's own factor.
        left = 1 - variance * np.minimum(weights, 1) * precisions
        mean, variance = (mean - variance * np.minimum(weights, 1) * shifts) / left, variance / left
        z = signs * mean / np.sqrt(1 + variance)
        slope = (1 - 2 * flip) * np.exp(-(z**2) / 2) / (2 * np.pi) ** 0.5
        slope /= flip + (1 - 2 * flip) * ndtr(z)
        bend = np.maximum(slope * (slope + z), 0) / (1 + variance)
        new = bend / (1 - bend * variance)
        pull = signs * slope / np.sqrt(1 + variance) * (1 + new * variance)
        precisions += DAMPING * (new - precisions)
        shifts += DAMPING * (new * mean + pull - shifts)
    return fit, _chance(mean, variance)


def _chance(mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    return ndtr(mean / np.sqrt(1 + variance))


def _design(x: Matrix) -> np.ndarray:
    return np.column_stack([np.ones(len(x)), x])
