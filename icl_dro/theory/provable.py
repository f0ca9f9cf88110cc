"""Predictors whose Lipschitz constants are proved. Both clip what they read, so any data will do.

In both proofs, f(rho) - f(rho') = integral of w (v - f(rho')) d(rho - rho'), over rho's total
weight, where w is a row's weight and v its value. Kantorovich duality bounds that by W1 times the
Lipschitz constant of the integrand.
"""

import dataclasses
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from icl_dro.core.episode import joint
from icl_dro.core.errors import UsageError
from icl_dro.core.predictor import Inputs, Labels, Mask, Predictions, Queries, clear_masked
from icl_dro.theory.lipschitz import Lipschitz


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class KernelSmoother:
    """A predictor whose Lipschitz constants can be proved.

    mean(K y) / (tau + mean K), with K = exp(-|x - x_i|^2 / 2 bandwidth^2) and |y| <= limit.

    Args:
        bandwidth: The kernel's width.
        tau: Keeps the denominator from zero.
        limit: Labels are clipped to this size.
    """

    bandwidth: float = 1.0
    tau: float = 0.05
    limit: float = 1.0

    def __post_init__(self) -> None:
        if not (self.bandwidth > 0 and self.tau >= 0 and self.limit > 0):
            raise UsageError(f"bandwidth and limit must be positive, and tau at least 0: {self}")

    def __call__(
        self, x: Inputs, y: Labels, x_query: Queries, mask: Mask | None = None
    ) -> Predictions:
        x, y, kept = clear_masked(x, y, mask)
        distances = ((x_query[:, None] - x[None]) ** 2).sum(-1)
        mass = kept[None] / jnp.maximum(kept.sum(), 1)
        weights = mass * jnp.exp(-distances / (2 * self.bandwidth**2))
        return weights @ jnp.clip(y, -self.limit, self.limit) / (self.tau + weights.sum(1))

    def lipschitz(self) -> Lipschitz:
        """K's slope is at most 1 / (bandwidth sqrt(e)), and |y - f| at most 2 limit."""
        if self.tau == 0:
            raise UsageError("the smoother has no Lipschitz constant unless tau is positive")
        slope = 2 * self.limit / (self.bandwidth * math.sqrt(math.e))
        return Lipschitz(slope / self.tau, math.hypot(1, slope) / self.tau, "proved")


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False)
class BoundedAttention:
    """One softmax head with scores x' A z and values u.z, on x and z drawn into a ball.

    Args:
        scores: The matrix A.
        values: The vector u.
        radius: That of the ball.
    """

    scores: Any
    """A, of shape [d, d + 1]."""
    values: Any
    """u, of shape [d + 1]."""
    radius: float = dataclasses.field(default=1.0, metadata={"static": True})

    def __post_init__(self) -> None:
        if not 0 < self.radius < math.inf:
            raise UsageError(f"radius must be positive and finite, not {self.radius}")

    def __call__(
        self, x: Inputs, y: Labels, x_query: Queries, mask: Mask | None = None
    ) -> Predictions:
        x, y, kept = clear_masked(x, y, mask)
        z = self._within(joint(x, y))
        logits = self._within(x_query) @ self.scores @ z.T
        return jax.nn.softmax(logits, where=kept[None] > 0) @ (z @ self.values)

    def lipschitz(self) -> Lipschitz:
        """In the context, exp(range s) (Lip v + range v Lip s). In the query, a covariance."""
        value, reach = np.linalg.norm(self.values), np.linalg.norm(self.scores, 2) * self.radius**2
        context = np.exp(2 * reach) * value * (1 + 2 * reach)
        return Lipschitz(float(value * reach), float(context), "proved")

    def _within(self, rows: Float[Array, "n D"]) -> Float[Array, "n D"]:
        # Into the ball's cube first, since the squares of a far row overflow.
        rows = rows / jnp.maximum(abs(rows).max(1, keepdims=True) / self.radius, 1)
        squared = jnp.maximum((rows**2).sum(1, keepdims=True), self.radius**2)
        return rows * self.radius / jnp.sqrt(squared)
