"""Linear fits on all the trusted rows, for what one context in float32 could not learn.

A table too long for one context gets a plane beside the contexts' mean. A table whose rows lie on
a plane more exactly than the model can tell gets that plane.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy.special import expit

from icl_dro.tabular.arrays import Matrix, Vector
from icl_dro.tabular.network.layers import LOGIT_LIMIT

PENALTIES = np.geomspace(1e-6, 1e6, 25)
# In units of the target's scale: residuals below this are rounding.
ROUNDING = 1e-6
OFF_THE_PLANE = 5.0
TRIMMING_STEPS = 6


class Plane(NamedTuple):
    coefficients: Float[np.ndarray, " features+1"]
    held_out: Vector
    """The plane's prediction for each row, from the other rows."""

    def at(self, x: Matrix) -> Float[np.ndarray, " m"]:
        return x @ self.coefficients[1:] + self.coefficients[0]


class Ridge:
    """Weighted ridge regression with a free offset, at any penalty from one decomposition."""

    def __init__(self, x: Matrix, weights: Vector) -> None:
        self.weights, self.centre = weights, weights @ x / weights.sum()
        centred = x - self.centre
        spectrum, self.axes = np.linalg.eigh((centred.T * weights) @ centred)
        self.spectrum, self.rotated = np.maximum(spectrum, 0), centred @ self.axes

    def leverage(self, penalty: float) -> Vector:
        spread = np.einsum("ij,ij,j->i", self.rotated, self.rotated, 1 / (self.spectrum + penalty))
        return self.weights * (spread + 1 / self.weights.sum())

    def fit(self, y: Vector, penalty: float) -> tuple[Plane, Vector]:
        """The plane, and the plain residuals."""
        mean = self.weights @ y / self.weights.sum()
        along = (self.weights * (y - mean)) @ self.rotated / (self.spectrum + penalty)
        slopes, residual = self.axes @ along, y - mean - self.rotated @ along
        held_out = y - residual / np.maximum(1 - self.leverage(penalty), 1e-12)
        return Plane(np.append(mean - self.centre @ slopes, slopes), held_out), residual

    def tuned(self, y: Vector) -> Plane:
        planes = (self.fit(y, float(penalty))[0] for penalty in PENALTIES)
        return min(planes, key=lambda plane: self.weights @ (y - plane.held_out) ** 2)


def trust_of(probability: Vector) -> Vector:
    """A sure outlier gets no weight at all, however wild its value."""
    some = (probability < 0.5).any()
    return np.clip(1.8 - 2 * probability, 0, 1) if some else np.ones_like(probability)


def exact_plane(
    x: Matrix, y: Vector, model: Vector, trusted: Bool[np.ndarray, " n"]
) -> tuple[float, Plane, Vector] | None:
    """The probability that a plane beats the model, the plane, and each row's logit of being off.

    The plane is found by trimming. Its odds are the ratio of the held-out likelihoods, against a
    prior that favours the model and charges for every further row that the plane gives up.
    """
    if trusted.sum() < x.shape[1] + 2:
        return None
    on, models_scale = trusted, 1.5 * np.median(abs(y - model)[trusted])
    for step in range(TRIMMING_STEPS):
        ridge = Ridge(x, 1.0 * on)
        penalty = 1e-12 * float(ridge.spectrum[-1]) + 1e-300
        plane, residual = ridge.fit(y, penalty)
        scale = 1.5 * np.median(abs(residual[trusted])) + ROUNDING
        if step and scale > 0.7 * models_scale:
            return None
        near = abs(residual) <= (OFF_THE_PLANE if step >= TRIMMING_STEPS - 3 else 2) * scale
        if step < TRIMMING_STEPS - 1:
            on = near & (trusted | (step >= TRIMMING_STEPS - 3))

    # A row that alone fixes a slope cannot be held out.
    tested = on & (ridge.leverage(penalty) < 1 - 1e-6)
    given_up = trusted & ~on
    # The model would not follow a wrong row, but it does follow a bend.
    followed = abs(y - model)[given_up] < abs(residual[given_up]) / 2
    if len(np.unique(y[tested])) < 3 or given_up.mean() > 0.3 or 2 * followed.sum() > len(followed):
        return None
    errors = [np.mean((y - p)[tested] ** 2) + ROUNDING**2 for p in (model, plane.held_out)]
    freedom = on.sum() - (ridge.spectrum > 1e3 * penalty).sum() - 1
    odds = freedom / 2 * np.log(errors[0] / errors[1]) - 6 - 6 * given_up.sum()
    distance = np.log(abs(residual) / np.sqrt(errors[1]) / OFF_THE_PLANE + 1e-3) / 2
    logits = LOGIT_LIMIT * distance / (1 + abs(distance))
    return (float(expit(odds)), plane, logits) if odds > -10 else None
