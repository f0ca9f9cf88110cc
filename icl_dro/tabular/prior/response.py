"""A table's target: a signal, noise, and a link to amounts, counts, flags or mostly zeros."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from icl_dro.core.draws import Draws
from icl_dro.tabular.prior.columns import FACTORS, Columns, standardised
from icl_dro.tabular.prior.shares import Shares, Style

UNITS = 6
ByRow = Float[Array, " n"]

# The noise is integrated out on this grid of normal scores.
_GRID = np.linspace(-4, 4, 25)
_MASS = np.exp(-(_GRID**2) / 2) / np.exp(-(_GRID**2) / 2).sum()


class Response(NamedTuple):
    y: ByRow
    mean: ByRow
    sd: ByRow
    """The standard deviation of y, given the row."""
    slopes: Float[Array, " d"]
    """Roughly, in x."""
    is_flag: Bool[Array, ""]


def sample_response(
    draws: Draws,
    shares: Shares,
    style: Style,
    columns: Columns,
    usual: Bool[Array, " n"],
    source: Array,
) -> Response:
    """Row i has the noise of row source[i]."""
    # Curves cannot be found among very many columns.
    rows, straight = len(usual), draws.chance(jnp.clip(columns.dims.sum() / 60, 0.1, 0.6))
    kind = draws.index([0.39, 0.28, 0.07, shares.floor, shares.flag, 0.04])
    kind = jnp.where(straight & draws.chance(0.6), 0, kind)
    kind = jnp.where(columns.of_sizes & draws.chance(0.55), 1, kind)
    # Some designed tables are power laws, and a few of the most precise ones have any curve.
    fine = style.precise | style.exact
    kind = jnp.where(style.designed, (kind == 1) & draws.chance(0.6) & ~style.exact, kind)
    straight = jnp.where(style.designed, ~(fine & draws.chance(0.25)), straight)
    gentle = style.designed * ~style.exact * draws.chance(0.4) * draws.log_uniform(0.02, 0.3)
    signal, slopes = _signal(draws, columns, usual, straight, gentle, kind == 1)
    ratio = draws.pick(
        [
            (0.05, draws.log_uniform(0.02, 0.12)),
            (0.87, draws.log_uniform(0.12, 1.8)),
            (0.08, draws.log_uniform(1.8, 8)),
        ]
    )
    ratio *= jnp.where((kind == 1) & ~columns.of_sizes & draws.chance(0.4), 2.5, 1)
    ratio = jnp.where(style.precise, draws.log_uniform(0.002, 0.1), ratio) * ~style.exact
    link, plain, wild = _link(draws, kind, fine), kind == 0, ~style.designed

    driver = draws.pick([(2, signal), (1, columns.scores[:, 0])])
    unevenness = wild * draws.chance(0.6) * draws.uniform(-0.3, 0.45)
    sd = ratio * jnp.exp(unevenness * jnp.clip(driver, -2.5, 2.5) - unevenness**2)
    tails = wild * draws.chance(0.65) * draws.uniform(0, jnp.where(plain, 0.25, 0.14))
    skew = (wild & plain & draws.chance(0.4)) * draws.uniform(0, 0.18)
    scores = jnp.concatenate([draws.normal(rows)[source][:, None], jnp.tile(_GRID, (rows, 1))], 1)
    noise = (scores * (1 + tails * abs(scores) ** 1.5) + skew * (scores**2 - 1)) / (1 + 1.8 * tails)
    outcomes = link((signal[:, None] + sd[:, None] * noise) / jnp.sqrt(1 + ratio**2))

    y, mean = outcomes[:, 0], outcomes[:, 1:] @ _MASS
    variance = (outcomes[:, 1:] - mean[:, None]) ** 2 @ _MASS
    # An amount may also be zero in many rows, by a chance of its own.
    odds = draws.uniform(-2.2, 0.7) + draws.uniform(-1, 1.5).clip(0) * signal
    present = jnp.where(wild & (kind == 1) & draws.chance(0.1), jax.nn.sigmoid(odds), 1)
    y *= draws.chance(present, rows)[source]
    mean, variance = present * mean, present * (variance + (1 - present) * mean**2)
    centre = mean.mean(where=usual)
    scale = jnp.sqrt(((mean - centre) ** 2 + variance).mean(where=usual) + 1e-4)
    unit = draws.sign() / scale * ~style.constant
    slopes *= unit * scale / jnp.sqrt(1 + ratio**2)
    sd = abs(unit) * jnp.sqrt(variance)
    return Response(unit * (y - centre), unit * (mean - centre), sd, slopes, kind == 4)


def _signal(
    draws: Draws,
    columns: Columns,
    usual: Bool[Array, " n"],
    straight: Bool[Array, ""],
    gentle: Float[Array, ""],
    in_logs: Bool[Array, ""],
) -> tuple[ByRow, Float[Array, " d"]]:
    """A signal of unit variance: a plane, a curve in each column, and interactions.

    A straight one has only the share `gentle` of the last two.
    """
    x, scores, loadings, dims, of_sizes, _ = columns
    dim = len(dims)
    sparse = draws.chance(jnp.clip(dims.sum() / 60, 0.15, 0.6))
    few = draws.chance(draws.uniform(1, 5) / dims.sum(), dim) | (jnp.arange(dim) == 0)
    sizes = jnp.where(sparse, few, jnp.exp(draws.uniform(0, 1) * draws.normal(dim))) * dims
    own = sizes * draws.pick([(3, draws.normal(dim)), (1, draws.sign(dim))])
    own = jnp.where(of_sizes & draws.chance(0.6, dim), abs(own), own)
    causes = draws.normal(FACTORS) + 2 * of_sizes * (jnp.arange(FACTORS) == 0)
    # Where columns measure the same cause, each has a like share of its effect.
    shared = (causes @ loadings) * jnp.sqrt(sizes) * jnp.linalg.norm(loadings, axis=0)
    slopes = _unit(own) + (of_sizes | draws.chance(0.5)) * draws.log_uniform(0.4, 3) * _unit(shared)

    # A skewed column acts as it is shown or by its log. Under a log link that makes a power law.
    by_column = draws.uniform(-0.3, 1.2, 1, dim).clip(max=1)
    as_shown = draws.pick([(0.15, 1.0), (0.4, 0.0), (0.45, by_column)])
    as_shown = jnp.where(
        in_logs, as_shown * draws.uniform(-0.3, 0.4), jnp.where(straight, 1, as_shown)
    )
    inputs = scores + as_shown * jnp.where(as_shown < 0, (x - scores).clip(-2, 2), x - scores)
    # Many effects level off.
    levelled = jnp.tanh(draws.uniform(0.4, 1.3, 1, dim) * (scores + 0.8 * draws.normal(1, dim)))
    levels_off = ~straight & draws.chance(0.7 * draws.uniform(), 1, dim)
    inputs = jnp.where(levels_off, 1.6 * levelled, inputs)
    plane = inputs @ slopes
    spread = plane.std(where=usual) + 1e-3

    tame = 4 * jnp.tanh(scores / 4)
    u = (tame - 0.7 * draws.normal(1, dim)) * draws.sign(1, dim)
    sharp = draws.log_uniform(0.8, 5, 1, dim)
    shapes = [
        (0.35, jnp.sqrt(u**2 + 1 / sharp**2) - 0.8),
        (0.25, jnp.tanh(sharp * u) / 1.5 - 0.3 * u),
        (0.25, u**2 / 2.5),
        (0.15, jnp.sin(jnp.sqrt(2 * sharp) * u + sharp * 7) / 1.2),
    ]
    strengths = (abs(slopes) + 0.15 * sizes / sizes.max()) * draws.normal(dim)
    curves = draws.pick(shapes, 1, dim) @ strengths

    mixing = draws.normal(dim, UNITS) ** 3 * (abs(slopes) + 0.1 * dims)[:, None]
    hidden = standardised(tame @ mixing, usual) + 0.7 * draws.normal(1, UNITS)
    partner = jnp.roll(hidden, 1, axis=1)
    corners = jax.nn.sigmoid(5 * hidden) * jax.nn.sigmoid(5 * partner)
    units = draws.pick([(2, jax.nn.relu(hidden)), (2, hidden * partner), (1, corners)])
    interactions = units @ draws.normal(UNITS) ** 3

    amounts = [
        draws.chance(0.9) * draws.log_uniform(0.15, 1.0),
        draws.chance(0.85) * draws.log_uniform(0.15, 0.8),
    ]
    boost = jnp.where(straight, gentle, jnp.where(draws.chance(0.1), 3.0, 1.0))
    bent = standardised(jnp.stack([curves, interactions], 1), usual) @ (boost * jnp.stack(amounts))
    signal = plane / spread + bent
    return standardised(signal, usual), slopes / spread / (signal.std(where=usual) + 0.01)


def _link(draws: Draws, kind: Array, unrounded: Array) -> Callable[[Array], Array]:
    """From a score to the target: itself, log-normal, capped, mostly zero, flag, count."""
    growth, edge = draws.uniform(0.1, 1.2) ** 1.4 + 0.1, draws.uniform(-0.8, 1.3)
    steep, rate, jump = draws.uniform(0.7, 2), draws.log_uniform(0.7, 10), draws.uniform(-1, 1)
    top = draws.uniform(1.5, 4.5).clip(max=3)
    step, rounded = draws.log_uniform(0.1, 0.8), draws.chance(0.12) & ~unrounded

    def link(s: Array) -> Array:
        inner = jnp.clip(s, -3, top)
        grown = jnp.exp(growth * inner) * (1 + growth * jnp.maximum(s - inner, -0.5))
        kinds = [
            jnp.where(rounded, step * jnp.round(s / step), s),
            grown / growth,
            jax.nn.sigmoid(steep * (s - edge)),
            (s > edge) * (s - edge + jnp.maximum(jump, 0)),
            1.0 * (s > edge),
            jnp.floor(rate * grown),
        ]
        return jnp.select([kind == index for index in range(len(kinds))], kinds)

    return link


def _unit(vector: Float[Array, " d"]) -> Float[Array, " d"]:
    return vector / (jnp.linalg.norm(vector) + 1e-9)
