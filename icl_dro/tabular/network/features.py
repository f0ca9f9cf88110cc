"""A table's features before any solve, and how its rows lie to one another.

As everywhere in the solver, no feature depends on the order of rows or columns, and none grows
faster than a log.
"""

from typing import NamedTuple

from jaxtyping import Float

from icl_dro.core.arrays import Tensor, bounded, constant, inverse, mean, namespace, squash
from icl_dro.tabular.network.context import Context


class Features(NamedTuple):
    rows: Float[Tensor, "_ k"]
    columns: Float[Tensor, "_ d"]
    overall: Float[Tensor, " _"]

    def pooled(self, context: Context) -> Float[Tensor, " _"]:
        means = [mean(self.rows, context.kept), mean(self.columns, context.varies)]
        return namespace(self.rows).concatenate([self.overall, *means])


def affinities(context: Context) -> Float[Tensor, "2 k k"]:
    """Between different rows, by x and by (x, y): large for rows much nearer than is usual."""
    xp, kept, place = namespace(context.y), context.kept, context.points.place.T
    lengths, y = (place**2).sum(1), 2 * squash(context.y / 2)
    in_x = xp.maximum(lengths[:, None] + lengths[None] - 2 * place @ place.T, 0)
    in_x = in_x / (context.varies.sum() + 0.5)
    distances = 0.02 + xp.stack([in_x, in_x / 2 + (y[:, None] - y[None]) ** 2 / 2])
    others = kept[None] * (1 - xp.eye(len(kept)))
    return others[None] / distances**2 / (kept.sum() + 1)


def first_features(context: Context, affinity: Float[Tensor, "2 k k"]) -> Features:
    xp, y, kept = namespace(context.y), context.y, context.kept
    points, frame, target = context.points, context.frame, context.target
    columns, rows, dims = frame.columns, kept.sum(), context.varies.sum()
    same = xp.where(y[:, None] == y[None], kept[None], 0).sum(1)
    rarity = (points.raw != 0) / (1 + rows * (1 - columns.tied))[None] ** 0.5
    by_row = [
        xp.ones_like(y),
        squash(y),
        xp.log1p(y**2) / 2,
        3 * (1 - 1 / xp.maximum(same, 1)) * xp.sqrt(same / (rows + 1)),
        2 - 2 / xp.maximum(same, 1),
        xp.log(0.1 + (points.tamed**2).sum(1) / (dims + 0.5)) / 2,
        xp.log1p(abs(points.raw).max(1)),
        xp.log1p(abs(points.tamed).max(1)),
        2 * xp.sqrt(points.unknown.sum(1) / (dims + 0.5)),
        3 * rarity.max(1),
        *xp.log(1e-3 + affinity.sum(2)) / 3,
        *xp.log(1e-2 + (rows + 1) * affinity.max(2)) / 4,
    ]

    sd = xp.sqrt(xp.diagonal(frame.covariance) + 1e-3)
    correlation = frame.covariance / sd[:, None] / sd[None]
    by_column = [
        xp.ones_like(sd),
        squash(2 * abs(columns.bend)),
        2 * columns.tied,
        3 / columns.distinct,
        2 * xp.minimum(columns.distinct / (rows + 1), 0.7),
        3 * mean((points.unknown > 0).T * 1.0, kept),
        xp.log(0.1 + mean(bounded(points.raw, 20.0).T ** 2, kept)),
        xp.log(sd),
        xp.log(0.3 + (correlation**2).sum(1)),
        xp.log(0.3 + sd**2 * xp.diagonal(frame.precision)),
    ]
    sizes = [10 / xp.sqrt(rows + 4), 3 / xp.sqrt(dims + 1), 3 * dims / (rows + dims + 1)]
    shape = [squash(2 * context.sign * target.bend), 2 * target.tied, 3 / target.distinct]
    shape += [2 * context.sign * (target.above - target.below), target.above + target.below - 2]
    return Features(
        xp.stack(by_row), xp.stack(by_column), xp.concatenate([xp.stack(sizes), *shape])
    )


def cloud_features(context: Context, trust: Float[Tensor, " k"]) -> Features:
    """The trusted rows as one Gaussian cloud in (x, y), which no curve can bend towards a cluster.

    That gives each row's leave-one-out Mahalanobis distance in x and its residual from a plane, and
    each column's correlation and partial correlation with the target.
    """
    xp, weights, dims = namespace(trust), constant(trust), context.varies.sum()
    joint = bounded(xp.concatenate([context.points.tamed, context.y[:, None]], axis=1), 50.0)
    offsets, total = joint - mean(joint.T, weights)[None], weights.sum() + 1
    covariance = (weights[None] * offsets.T) @ offsets / total
    variances = xp.diagonal(covariance) + 0.01
    ridge = variances * (2e-4 + 0.3 * ((dims + 1) / total) ** 3)
    precision = inverse((covariance + xp.diag(ridge))[None])[0]
    pulls, own = offsets @ precision, xp.diagonal(precision)
    residual = pulls[:, -1] / xp.sqrt(own[-1])
    distance = xp.maximum((pulls * offsets).sum(1) - residual**2, 0)
    free = xp.maximum(1 - weights * (1 + distance) / total, 0.02)
    z = residual / free / xp.sqrt(1 + distance / free / total)
    far = xp.log(0.2 + distance / free / (dims + 0.5))
    plain = xp.log(0.2 + offsets[:, :-1] ** 2 @ (1 / variances[:-1]) / (dims + 0.5))
    by_row = [squash(z), xp.log(0.3 + z**2) / 2, far - mean(far, weights), plain / 2]

    marginal = covariance[-1, :-1] / xp.sqrt(variances[-1] * variances[:-1])
    partial = -precision[-1, :-1] / xp.sqrt(own[-1] * own[:-1])
    by_column = [
        2 * abs(marginal),
        xp.log(0.5 + total * marginal**2) / 2,
        xp.log(0.5 + total * partial**2) / 2,
        squash(6 * marginal * partial),
        squash(4 * marginal * context.frame.columns.bend),
    ]
    overall = xp.stack([xp.log(own[-1]) / 3, xp.log(variances[-1]) / 2])
    return Features(xp.stack(by_row), xp.stack(by_column), overall)
