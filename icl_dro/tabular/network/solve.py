"""Each head's exact solve: a Gaussian process on the target, or on a logarithm of it.

    K = 1 + sum over columns j and basis functions b of s_bj b(x_j) b(x'_j) + A / (1 + r / 4)^2

where r is the squared distance between rows, with a weight for each column. With C = K +
diag(noise) and a = C^-1 y, row i's leave-one-out residual is a_i / C^-1_ii.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from icl_dro.core.arrays import Tensor, bounded, constant, inverse, namespace
from icl_dro.tabular.network.context import GROUP_OF_BASIS, Context, Points
from icl_dro.tabular.network.scaling import KNEE, NO_BEND, warp

ByHead = Float[Tensor, "heads 1"]
ByRow = Float[Tensor, "heads k"]
ByPoint = Float[Tensor, "heads n"]

# The logs that an untrained network starts from: the three groups' variances and the distance's
# weights, each summed over the columns; then the noise, A and the bend.
FIRST_SETTINGS = (-2.0, -1.0, -2.0, -0.5, -1.5, -2.5, 0.0)
BY_COLUMN, SETTINGS = 4, len(FIRST_SETTINGS)
SETTING_LIMIT, DOUBT_LIMIT = 14.0, 18.0
# The share of a diagonal that outweighs float32's rounding. Float64 keeps it, to act as trained.
JITTER = 3e-5
# Without these, float32 would hide from training every error below 1% of the target's scale.
REFINEMENTS = 2


class Choices(NamedTuple):
    """What the network sets, all as logs."""

    doubt: ByRow
    """A row's noise variance is the head's level times 1 + exp(doubt)."""
    settings: Float[Tensor, "heads settings"]
    relevance: Float[Tensor, "heads by_column d"]
    """Each column's departure from the first four settings."""


class Kernel(NamedTuple):
    groups: Float[Tensor, "heads groups d"]
    sharpness: Float[Tensor, "heads d"]
    level: ByHead
    """The noise variance of a row that is trusted."""
    amplitude: ByHead
    bend: ByHead

    @property
    def variances(self) -> Float[Tensor, "heads features"]:
        return self.groups[:, GROUP_OF_BASIS].reshape(len(self.groups), -1)

    def between(self, a: Points, b: Points) -> tuple[Float[Tensor, "heads m n"], Tensor]:
        """K, and the square root of its last term without A."""
        xp, sharpness = namespace(a.place), self.sharpness
        cross = a.place.T[None] @ (sharpness[..., None] / 2 * b.place[None])
        norms = [sharpness @ p.place**2 / 4 for p in (a, b)]
        near = 1 / (1 + xp.maximum(norms[0][:, :, None] + norms[1][:, None] - cross, 0))
        additive = a.design.T[None] @ (self.variances[..., None] * b.design[None])
        return 1 + additive + self.amplitude[..., None] * near**2, near

    def own(self, points: Points) -> ByPoint:
        return 1 + self.variances @ points.design**2 + self.amplitude

    def unknown(self, points: Points) -> ByPoint:
        """The variance that missing cells add."""
        return (self.groups.sum(1) + self.amplitude * self.sharpness / 2) @ points.unknown.T


class Solve(NamedTuple):
    kernel: Kernel
    trust: ByRow
    noise: ByRow
    y: ByRow
    """The targets, on each head's own scale."""
    top: ByHead
    """About the largest target that is trusted."""
    near: Float[Tensor, "heads k k"]
    precision: Float[Tensor, "heads k k"]
    dual: ByRow
    residual: ByRow
    variance: ByRow
    """The variance of the prediction from the other rows, with missing cells but no noise."""

    def at(self, context: Context, queries: Points) -> tuple[ByPoint, ByPoint]:
        """The posterior mean and variance, on each head's own scale."""
        cross = self.kernel.between(queries, context.points)[0] * context.kept[None, None]
        left = self.kernel.own(queries) - ((cross @ self.precision) * cross).sum(-1)
        variance = namespace(left).maximum(left, 0) + self.kernel.unknown(queries)
        return (cross * self.dual[:, None]).sum(-1), variance

    def unwarped(self, mean: ByPoint, variance: ByPoint) -> tuple[ByPoint, ByPoint]:
        """A new target's mean and sd. Past the trusted targets, the exponential becomes a line."""
        xp, bend, total = namespace(mean), self.kernel.bend, variance + self.kernel.level
        power = bend * mean + bounded(bend**2 * total / 2, 1.0)
        inside = xp.clip(power, float(np.log1p(KNEE)), xp.log1p(bend * self.top) + 0.2)
        slope = xp.exp(inside)
        return (xp.expm1(inside) + slope * (power - inside)) / bend, slope * xp.sqrt(total)


def solve(context: Context, choices: Choices, weights: ByRow | float = 1.0) -> Solve:
    xp, points, kept = namespace(context.y), context.points, context.kept
    kernel = _kernel(context, choices)
    trust = 1 / (1 + xp.exp(bounded(choices.doubt, DOUBT_LIMIT)))
    rounding = kernel.own(points) + kernel.amplitude * (kernel.sharpness @ points.place**2) / 20
    unknown = kernel.unknown(points)
    noise = (kernel.level / weights + JITTER * rounding) / trust + unknown

    gram, near = kernel.between(points, points)
    pairs, identity = (kept[:, None] * kept[None])[None], xp.eye(len(kept))[None]
    precision = inverse(covariance := gram * pairs + identity * noise[:, None])
    y, own = warp(context.y[None], kernel.bend), xp.diagonal(precision, axis1=1, axis2=2)
    dual, trust = _times(precision, y), kept[None] * trust
    for _ in range(REFINEMENTS):
        dual = dual + constant(_times(precision, y - _times(covariance, dual)))
    top = (xp.minimum(3 * trust, 1) * abs(context.y)[None]).max(1, keepdims=True)
    variance = xp.maximum(1 / own - noise, 0) + unknown
    return Solve(kernel, trust, noise, y, top, near, precision, dual, dual / own, variance)


def _times(matrices: Float[Tensor, "heads k k"], vectors: ByRow) -> ByRow:
    return (matrices @ vectors[..., None])[..., 0]


def _kernel(context: Context, choices: Choices) -> Kernel:
    """The first head takes the target as it is."""
    xp, varies = namespace(context.y), context.varies
    logs = choices.settings + xp.asarray([FIRST_SETTINGS])
    by_column = logs[:, :BY_COLUMN, None] + choices.relevance - xp.log(varies.sum() + 0.5)
    groups = xp.exp(bounded(by_column[:, :-1] + 4, 10.0) - 4) * varies[None, None]
    sharpness = xp.exp(bounded(by_column[:, -1] + 4, 8.0) - 4) * varies[None]
    level, amplitude = xp.exp(bounded(logs[:, BY_COLUMN:-1] + 4, SETTING_LIMIT) - 4).T[..., None]
    usual = 0.2 + xp.maximum(context.sign * context.target.bend, 0)
    bend = bounded(usual[None] * xp.exp(bounded(logs[:, -1:], 3.0)), 5.0)
    bend = xp.where(xp.arange(len(logs))[:, None] > 0, bend, NO_BEND)
    return Kernel(groups, sharpness, level, amplitude, bend)
