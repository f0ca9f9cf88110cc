"""A fit to two classes: the network's mean of the label, blended with a probit and calibrated."""

import dataclasses

import numpy as np
from jaxtyping import Float
from scipy.special import expit, logit, softmax

from icl_dro.tabular.arrays import Matrix, Vector
from icl_dro.tabular.fit import regression
from icl_dro.tabular.fit.copies import distinct_rows
from icl_dro.tabular.fit.probit import Probit, likelihood, probit

# The calibration averages over these grids. Each value stands with its prior weight.
NETWORK_SHARES = {0.0: 1.0, 0.25: 4.0, 0.5: 6.0, 0.75: 2.0, 1.0: 0.5}
SHARPNESSES = {0.6: 0.2, 0.8: 1.0, 1.0: 6.0, 1.2: 4.0, 1.5: 1.0, 2.5: 0.2}
FLIPS = {0.002: 4.0, 0.02: 2.0, 0.05: 2.0, 0.1: 2.0, 0.2: 0.5}
SUREST = 1e-3


@dataclasses.dataclass(frozen=True)
class ClassFit:
    network: regression.Fit
    linear: Probit
    shares: Float[np.ndarray, " blends"]
    probability: Vector
    """The probability that each label was flipped."""
    held_out: Vector

    def mean(self, x: Matrix) -> Float[np.ndarray, " m"]:
        """The chance that a row truly belongs to the second class."""
        linear = self.linear.at(self.network.frame.filled(x)[1])
        return self.shares @ _blends(self.network.mean(x), linear)


def fit(x: Matrix, y: Vector, weights: Vector | None = None) -> ClassFit:
    """Fit the network and a probit to labels y of 0 or 1, and weigh their blends."""
    first, copy_of = distinct_rows(x, y)
    x, y, weights = x[first], y[first], np.bincount(copy_of, weights)
    network = regression.fit(x, y, weights := weights / weights.mean())
    with regression.one_thread():
        linear = probit(network.frame.filled(x)[1], y, weights)
    blends, flips = _blends(network.held_out, linear.held_out), np.array(list(FLIPS))[:, None, None]
    seen = likelihood(blends, y, flips)
    priors = (np.array(list(grid.values())) for grid in (FLIPS, NETWORK_SHARES, SHARPNESSES))
    prior = np.einsum("i,j,k->ijk", *priors).reshape(len(FLIPS), -1)
    posterior = softmax(np.log(seen) @ weights + np.log(prior))
    flipped = np.einsum("fb,fbn->n", posterior, flips * np.where(y > 0, 1 - blends, blends) / seen)
    shares = posterior.sum(0)
    return ClassFit(network, linear, shares, flipped[copy_of], (shares @ blends)[copy_of])


def _blends(network: np.ndarray, linear: np.ndarray) -> Float[np.ndarray, "blends m"]:
    shares, sharpnesses = np.array(list(NETWORK_SHARES))[:, None], np.array(list(SHARPNESSES))
    mixed = np.clip(linear + shares * (np.clip(network, 0, 1) - linear), SUREST, 1 - SUREST)
    chances = expit(sharpnesses[:, None] * logit(mixed)[:, None]).reshape(-1, len(linear))
    return np.clip(chances, SUREST, 1 - SUREST)
