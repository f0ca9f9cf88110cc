"""What a solve says of each row, each column and each setting.

A part s P of C has the marginal likelihood's optimum where s a'Pa, the size that the data give it,
equals s tr(C^-1 P), its degrees of freedom (MacKay 1992). The log of their ratio is a good step for
log s at any number of rows, so the network only has to say how much of it to take.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from icl_dro.core.arrays import Tensor, constant, mean, namespace, squash
from icl_dro.tabular.network.context import GROUP_OF_BASIS, Context
from icl_dro.tabular.network.features import Features
from icl_dro.tabular.network.scaling import KNEE
from icl_dro.tabular.network.solve import Solve

_MEMBERS = np.arange(GROUP_OF_BASIS.max() + 1)[:, None] == GROUP_OF_BASIS[None]


class Evidence(NamedTuple):
    features: Features
    settings_step: Float[Tensor, "heads settings"]
    relevance_step: Float[Tensor, "heads by_column d"]


def evidence_of(context: Context, fit: Solve) -> Evidence:
    xp, kernel, kept = namespace(context.y), fit.kernel, context.kept
    heads, dims = kernel.sharpness.shape

    def by_group(values: Tensor) -> Tensor:
        return xp.asarray(_MEMBERS, values.dtype)[None] @ values.reshape(heads, -1, dims)

    design = context.points.design * kept[None]
    size = by_group(kernel.variances * (fit.dual @ design.T) ** 2)
    freedom = by_group(
        xp.maximum(kernel.variances * ((design[None] @ fit.precision) * design[None]).sum(2), 0)
    )
    # About the squared t-statistic of a group, had it been left out.
    strength = (
        size / (freedom + 1e-5) / xp.maximum(1 - freedom / xp.asarray([[[1], [1], [3]]]), 1e-3)
    )

    smooth_size, smooth_freedom, sharper = _smooth_part(context, fit)
    noise_size = (fit.trust * fit.noise * fit.dual**2).sum(1, keepdims=True)
    left = fit.noise / (fit.noise + fit.variance)
    noise_freedom = (fit.trust * left).sum(1, keepdims=True)
    sizes = xp.concatenate([size.sum(2), noise_size, smooth_size], axis=1)
    freedoms = xp.concatenate([freedom.sum(2), noise_freedom, smooth_freedom], axis=1)
    ratios = xp.log((sizes + 0.1) / (freedoms + 0.1))
    sharper_all = squash(sharper.sum(1, keepdims=True)) / 2
    steps = [ratios[:, :3], sharper_all, ratios[:, 3:], _bend_slope(context, fit)]
    settings_step = xp.concatenate(steps, axis=1)
    own_ratios = xp.log((size + 0.3) / (freedom + 0.3))
    relevance_step = xp.concatenate([own_ratios, squash(sharper)[:, None] / 2], axis=1)

    by_column = [relevance_step, xp.log(0.5 + strength) / 2, xp.log(0.02 + freedom) / 2 + 1]
    by_row, fit_of_heads = row_features(context, fit)
    overall = [settings_step.ravel(), (xp.log(0.2 + freedoms) / 2).ravel(), fit_of_heads]
    columns = xp.concatenate(by_column, axis=1).reshape(-1, dims)
    features = Features(by_row, columns, xp.concatenate(overall))
    return Evidence(features, settings_step, relevance_step)


def row_features(context: Context, fit: Solve) -> tuple[Float[Tensor, "_ k"], Float[Tensor, " _"]]:
    """Each row's features, and how well each head predicts the trusted rows' own targets."""
    xp, level, trust = namespace(context.y), fit.kernel.level, fit.trust.mean(0)
    total = fit.variance + level
    z, expected = fit.residual / xp.sqrt(total), fit.y - fit.residual
    surprise, spread = xp.log(0.3 + z**2) / 2, xp.log(total / level) / 2
    by_row = [
        squash(z),
        surprise,
        surprise - mean(surprise, trust)[:, None],
        3 - 48 / (16 + z**2),
        spread,
        2 * fit.trust - 1,
        squash(expected),
    ]
    stretch = xp.log1p(xp.maximum(fit.kernel.bend * context.y[None], KNEE))
    misfit = mean(5.5 * xp.log1p(z**2 / 10) + xp.log(total) / 2 + stretch, trust)
    error = context.y[None] - fit.unwarped(expected, fit.variance)[0]
    squared = xp.log(1e-5 + mean(error**2, trust**2))
    lead = xp.stack([misfit - misfit.mean(), squared - squared.mean()]) * xp.sqrt(trust.sum() + 1)
    bias = squash(3 * mean(squash(error / xp.sqrt(total)), context.kept))
    overall = [squash(lead).ravel(), squared / 3, bias, xp.log(fit.kernel.bend[1:, 0]) / 2]
    return xp.concatenate(by_row), xp.concatenate(overall)


def bias_features(context: Context, fit: Solve, right: Float[Tensor, " k"]) -> Float[Tensor, " _"]:
    """How each head errs on the rows that seem right.

    A solve doubts a long tail's rows too, and so falls short of the mean by as much as they show.
    """
    xp = namespace(right)
    expected, sd = fit.unwarped(fit.y - fit.residual, fit.variance)
    error = (context.y[None] - expected) / mean(sd, right)[:, None].clip(1e-6)
    centred = squash(expected - mean(expected, right)[:, None])
    moments = [
        3 * error,
        error**2,
        error * abs(error),
        3 * error * centred,
        2 * abs(error) * centred,
    ]
    return constant(squash(mean(xp.concatenate(moments), right)))


def _smooth_part(context: Context, fit: Solve) -> tuple[Tensor, Tensor, Float[Tensor, "heads d"]]:
    """The smooth kernel's size and freedom, and the likelihood's slope in each log weight."""
    xp, kept, place = namespace(context.y), context.kept, context.points.place
    amplitude, near, dual = (constant(a) for a in (fit.kernel.amplitude, fit.near, fit.dual))
    part = near**2 * (kept[:, None] * kept[None])[None]
    wanted, allowed = dual[:, :, None] * dual[:, None] * part, constant(fit.precision) * part
    size, freedom = (amplitude * xp.maximum(a.sum((1, 2)), 0)[:, None] for a in (wanted, allowed))
    pull = (wanted - allowed) * near
    slope = ((place[None] @ pull) * place[None]).sum(2) - pull.sum(2) @ (place**2).T
    return size, freedom, amplitude * constant(fit.kernel.sharpness) * slope / 2


def _bend_slope(context: Context, fit: Solve) -> Float[Tensor, "heads 1"]:
    """The likelihood's slope in the log of the bend, for the trusted rows."""
    xp, bend, y = namespace(context.y), fit.kernel.bend, context.y[None]
    stretch = 1 + xp.maximum(bend * y, KNEE)
    slopes = fit.dual * (fit.y - y / stretch) - fit.trust * (1 - 1 / stretch)
    return constant(squash(3 * slopes.sum(1) / (fit.trust.sum(1) + 5))[:, None])
