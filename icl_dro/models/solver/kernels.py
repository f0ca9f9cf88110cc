"""Kernels for the synthetic function classes. Labels are divided by sqrt(d), their usual size."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float

from icl_dro.models.solver.arrays import inverse, squash
from icl_dro.models.solver.solve import Answer, Context, Fit, Settings, Widths, jitter, solve
from icl_dro.predictor import Inputs, Labels, Mask, Queries, clear_masked

# The log of the prior variance that an offset, or any other minor part of a kernel, starts from.
MINOR = -4.0


@dataclasses.dataclass(frozen=True)
class Linear:
    """a x.x' / d + c, solved in d x d form. Settings: log a, log c, and the offset's gain.

    Fitting an offset and then leaving it out of the prediction undoes a shift of the labels.
    """

    widths = Widths(kernel=3)

    def prepare(self, x: Inputs, y: Labels, mask: Mask) -> Context:
        return _context(x, y, mask, _with_offset)

    def fit(self, context: Context, settings: Settings) -> Fit:
        design, y = context.own, context.y[None]
        slope, offset = jnp.exp(settings.kernel[:, :1]), jnp.exp(settings.kernel[:, 1:2] + MINOR)
        prior = jnp.concatenate([jnp.tile(slope, (1, design.shape[1] - 1)), offset], 1)
        small = jitter(context.kept)
        weights = context.kept[None] / (settings.noise + small * prior @ (design**2).T)
        weighted = weights[:, None] * design.T[None]
        shift = 1 / prior + small * weights @ design**2
        covariance = inverse(weighted @ design + shift[:, None] * jnp.eye(prior.shape[1])[None])
        w = (covariance * ((weights * y) @ design)[:, None]).sum(-1)
        variance = _variance(covariance, design)
        free = jnp.maximum(1 - weights * variance, 1e-4)
        residual = (y - w @ design.T) / free
        return _fit(context, residual, variance / free, (w, covariance))

    def answer(self, context: Context, settings: Settings, fit: Fit, x_query: Queries) -> Answer:
        (w, covariance), design = fit.own, _with_offset(x_query)
        mean = w[:, :-1] @ design[:, :-1].T + settings.kernel[:, 2:] * w[:, -1:]
        variance = _variance(covariance, design) + settings.level[:, None]
        return Answer(mean, variance, x_query[:, :0])


@dataclasses.dataclass(frozen=True)
class Mixture:
    """A class's own kernel, plus a linear and a constant one.

    The settings are each part's log variance, and then each part's gain in the prediction.
    """

    kernel: Callable[[Array, Array], Array]
    """Of two points."""
    widths = Widths(kernel=6)

    def prepare(self, x: Inputs, y: Labels, mask: Mask) -> Context:
        return _context(x, y, mask, lambda x: (x, self._parts(x[:, None], x[None])))

    def fit(self, context: Context, settings: Settings) -> Fit:
        (x, parts), sizes = context.own, self._sizes(settings)
        gram = (sizes[:, :, None, None] * parts[None]).sum(1)
        y = jnp.broadcast_to(context.y, settings.noise.shape)
        solution = solve(gram, sizes @ self._parts(x, x), y, settings.noise, context.kept)
        return _fit(context, solution.residual, solution.variance, solution)

    def answer(self, context: Context, settings: Settings, fit: Fit, x_query: Queries) -> Answer:
        sizes, parts = self._sizes(settings), self._parts(x_query[:, None], context.own[0][None])
        across = sizes[:, :, None, None] * parts[None]
        _, variance = fit.own.at(across.sum(1), sizes @ self._parts(x_query, x_query))
        means = (across * fit.own.dual[:, None, None]).sum(-1)
        mean = ((1 + settings.kernel[:, 3:, None]) * means).sum(1)
        return Answer(mean, variance + settings.level[:, None], x_query[:, :0])

    def _sizes(self, settings: Settings) -> Float[Array, "heads parts"]:
        return jnp.exp(settings.kernel[:, :3] + jnp.array([[0, MINOR, MINOR]]))

    def _parts(self, a: Array, b: Array) -> Array:
        linear = (a * b).mean(-1)
        return jnp.stack([self.kernel(a, b), linear, jnp.ones_like(linear)])


def gaussian(a: Array, b: Array) -> Array:
    """The RBF class's covariance over d."""
    return jnp.exp(-((a - b) ** 2).mean(-1) / 2)


def arc_cosine(a: Array, b: Array) -> Array:
    """The ReLU class's covariance over d (Cho and Saul 2009)."""
    norms = jnp.sqrt(1 + (a**2).sum(-1)) * jnp.sqrt(1 + (b**2).sum(-1))
    cosine = jnp.clip((1 + (a * b).sum(-1)) / norms, -1 + 1e-6, 1 - 1e-6)
    shape = jnp.sqrt(1 - cosine**2) + (jnp.pi - jnp.arccos(cosine)) * cosine
    return norms * shape / (jnp.pi * a.shape[-1])


def _context(x: Inputs, y: Labels, mask: Mask, own: Callable[[Array], Any]) -> Context:
    x, y, kept = clear_masked(x, y, mask)
    unit = x.shape[1] ** 0.5
    points = 8 * squash(x / 8) / unit
    return Context(
        points, y / unit, kept, jnp.ones(x.shape[1]), x[:, :0], x.T[:, :0], 0, unit, own(x)
    )


def _fit(context: Context, residual: Array, variance: Array, own: Any) -> Fit:
    nothing = jnp.zeros((len(residual), len(context.active), 0))
    return Fit(residual, variance, residual[:, :0], nothing, own)


def _with_offset(x: Float[Array, "n d"]) -> Float[Array, "n d+1"]:
    return jnp.pad(x / x.shape[1] ** 0.5, ((0, 0), (0, 1)), constant_values=1)


def _variance(
    covariance: Float[Array, "heads m m"], design: Float[Array, "n m"]
) -> Float[Array, "heads n"]:
    return jnp.maximum(((design @ covariance) * design[None]).sum(-1), 0)
