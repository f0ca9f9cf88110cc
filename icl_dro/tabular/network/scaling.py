"""Each column's place, size and skew, from quantiles, which wild cells do not move."""

from typing import NamedTuple

from jaxtyping import Bool, Float

from icl_dro.core.arrays import Tensor, namespace

ByColumn = Float[Tensor, " d"]

# Below this value of bend * z, the logarithm goes on as a line.
KNEE = -0.8
NO_BEND = 1e-9


class Scaling(NamedTuple):
    centre: ByColumn
    """The median."""
    scale: ByColumn
    """The 70% quantile of the deviations that are not zero, so that a rare value has size 1."""
    varies: ByColumn
    below: ByColumn
    above: ByColumn
    """How far the tails' quantiles lie on average from the centre, in units of the scale."""
    bend: ByColumn
    """That of the shifted logarithm which makes those two distances about equal."""
    tied: ByColumn
    """The share of the values that are at the centre."""
    distinct: ByColumn
    """The number of different values."""

    def standardise(self, values: Float[Tensor, "n d"]) -> Float[Tensor, "n d"]:
        return self.varies[None] * (values - self.centre[None]) / self.scale[None]


def scaling_of(
    values: Float[Tensor, "n d"], known: Bool[Tensor, "n d"], tails: tuple[float, ...] = (0.12, 0.2)
) -> Scaling:
    xp, count = namespace(values), known.sum(0)
    ordered = xp.sort(xp.where(known, values, xp.inf), axis=0)
    measured = _quantiles(ordered, count, (0.5, *tails, *(1 - share for share in tails)))
    centre = measured[0]
    gaps = abs(measured[1:] - centre[None]).reshape(2, len(tails), -1).mean(1)
    apart = known & (values != centre[None])
    deviations = xp.sort(xp.where(apart, abs(values - centre[None]), xp.inf), axis=0)
    varies = apart.any(0)
    scale = xp.where(varies, _quantiles(deviations, apart.sum(0), (0.7,))[0], 1)
    below, above = xp.minimum(gaps / scale[None], 5)

    # A sample's skew has a variance of about 1 / n, and less than that is mostly chance.
    evidence = 1.5 * count * ((above - below) / (above + below + 0.1)) ** 2
    product = (xp.maximum(above, below) + 0.1) * (xp.minimum(above, below) + 0.15)
    bend = (above - below) / product * evidence / (evidence + 1)
    steps = (ordered[1:] > ordered[:-1]) & xp.isfinite(ordered[1:])
    tied = 1 - apart.sum(0) / xp.maximum(count, 1)
    return Scaling(centre, scale, 1.0 * varies, below, above, bend, tied, 1.0 + steps.sum(0))


def warp(z: Float[Tensor, "*#shape"], bend: Float[Tensor, "*#shape"]) -> Float[Tensor, "*shape"]:
    """log(1 + bend z) / bend, which is z itself where the bend is zero."""
    xp = namespace(z)
    bend = xp.where(abs(bend) < NO_BEND, NO_BEND, bend)
    inside = xp.maximum(bend * z, KNEE)
    return (xp.log1p(inside) + (bend * z - inside) / (1 + KNEE)) / bend


def _quantiles(ordered: Float[Tensor, "n d"], count: Tensor, shares: tuple[float, ...]) -> Tensor:
    """The quantiles of each column's first `count` values, or zero where there are none."""
    xp, last = namespace(ordered), namespace(ordered).maximum(count - 1, 0)[None]
    place = xp.asarray(shares)[:, None] * last
    index = xp.floor(place).astype(int)
    pairs = xp.take_along_axis(
        ordered, xp.concatenate([index, xp.minimum(index + 1, last)]), axis=0
    )
    lower, upper = xp.where(count[None] > 0, pairs, 0).reshape(2, len(shares), -1)
    return lower + (place - index) * (upper - lower)
