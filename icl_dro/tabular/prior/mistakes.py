"""What goes wrong in real tables: slips in the target, rows from elsewhere, and wrong cells."""

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from icl_dro.core.draws import Draws
from icl_dro.tabular.prior.response import ByRow, Response
from icl_dro.tabular.prior.shares import Style

Cells = Float[Array, "n d"]

# A changed row counts as wrong if its target is this many noise sds from what its x would give.
WRONG = 2.0
# In sds of the target: mistakes are sized by the noise, but as if it were at least this.
LEAST_NOISE = 0.002


def with_mistakes(
    draws: Draws,
    style: Style,
    x: Cells,
    response: Response,
    exposed: Bool[Array, " n"],
    epsilon: float,
) -> tuple[Cells, ByRow, Bool[Array, " n"]]:
    """Change a share of the exposed rows, at most `epsilon` and mostly far less."""
    rows = len(x)
    share = ~style.clean * epsilon * (0.06 + 0.94 * draws.uniform() ** 2.5)
    # At times the bad rows are a run in one column, as when a method changed for some years.
    rank = (x[:, :1] > x[:, 0][None]).mean(1) - draws.uniform(0.05, 0.9 - share)
    run = draws.chance(0.08)
    chosen = exposed & jnp.where(run, (rank >= 0) & (rank < share), draws.chance(share, rows))

    # The first rows, so that a context of any length has them.
    few = exposed & (jnp.cumsum(exposed) <= 1 + (draws.chance(0.25) & ~style.constant))
    chosen = jnp.where(style.lone, few & (epsilon > 0), chosen)
    chosen &= ~(response.is_flag & draws.chance(0.7))

    weights = [0.52, 0.09, 0.04, 0.25, 0.10]
    kind = jnp.where(draws.chance(0.2), draws.index(weights, rows), draws.index(weights))
    kind = jnp.where(run | style.constant | (style.lone & draws.chance(0.75)), 0, kind)
    slipped = _slipped(draws, response.y)
    targets = [_shifted(draws, style, response), slipped, jnp.roll(response.y, 1)]
    far_x, far_y = _cluster(draws, x, response)
    new_y = jnp.select([kind == index for index in range(4)], [*targets, far_y], response.y)
    new_x = jnp.select([kind[:, None] == 3, kind[:, None] == 4], [far_x, _one_cell(draws, x)], x)
    new_x = jnp.where((x != 0).any(0)[None], new_x, 0)

    off = abs(new_y - response.mean - (new_x - x) @ response.slopes)
    wrong = chosen & (off > WRONG * response.sd + 1e-3)
    return jnp.where(chosen[:, None], new_x, x), jnp.where(chosen, new_y, response.y), wrong


def _shifted(draws: Draws, style: Style, response: Response) -> ByRow:
    """Targets moved by a multiple of their sd or of the noise, one way or both, alike or not."""
    rows, noise = len(response.y), jnp.sqrt((response.sd**2).mean()) + LEAST_NOISE
    large, by_noise = draws.log_uniform(1.8, 15), noise * draws.log_uniform(4, 60)
    between = 2 * (2 * noise) ** draws.uniform()
    size = draws.pick([(4, large), (1, by_noise)])
    size = jnp.where((style.precise | style.exact) & draws.chance(0.6), between, size)
    own = jnp.maximum(response.sd, noise / 2) * 3 * 6 ** (draws.uniform(0, 1, rows) ** 1.5)
    size = jnp.where(style.lone & ~style.constant & draws.chance(0.8), own, size)
    size *= jnp.exp(draws.uniform(-0.1, 0.5).clip(0) * draws.normal(rows))
    return response.y + size * draws.pick([(3, draws.sign(rows)), (2, draws.sign())])


def _slipped(draws: Draws, y: ByRow) -> ByRow:
    """A misplaced decimal point, or one code in place of the value."""
    zero = draws.sign() * draws.log_uniform(1, 10)
    factor = draws.pick([(2, 0.1), (3, 10.0), (1, 100.0), (1, 1000.0), (1, -1.0)], len(y))
    code = draws.sign() * draws.log_uniform(3, 3000)
    return draws.pick([(2, zero + factor * (y - zero)), (1, code)])


def _cluster(draws: Draws, x: Cells, response: Response) -> tuple[Cells, ByRow]:
    """Rows of another population, tight or wide, near or far."""
    rows, dim = x.shape
    some = draws.normal(1, dim) * (draws.chance(0.5, 1, dim) | (jnp.arange(dim) == 0)[None])
    direction = draws.pick([(1, draws.sign(1, dim)), (1, draws.sign()), (2, some)])
    spread = draws.pick([(1, 1.0), (1, draws.log_uniform(0.05, 1))])
    distance = draws.pick([(4, draws.log_uniform(1.2, 7)), (1, draws.log_uniform(7, 30))])
    level = draws.sign() * draws.pick([(2, draws.uniform(0, 3)), (3, draws.uniform(3, 12))])
    scatter = draws.pick(
        [(1, spread * response.y), (1, draws.uniform(-0.5, 2).clip(0) * draws.normal(rows))]
    )
    return spread * x + distance * direction, level + scatter


def _one_cell(draws: Draws, x: Cells) -> Cells:
    rows, dim = x.shape
    count = (x != 0).any(0).sum()
    column = jnp.floor(count * draws.pick([(1, draws.uniform(0, 1, rows)), (1, draws.uniform())]))
    size = draws.pick([(2, draws.log_uniform(3, 20, rows)), (1, draws.log_uniform(20, 1000))])
    size *= draws.pick([(1, draws.sign(rows)), (1, draws.sign())])
    return x + (column[:, None] == jnp.arange(dim)[None]) * size[:, None]
