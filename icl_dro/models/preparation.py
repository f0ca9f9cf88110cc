"""Bring a prompt into the units that a model was trained in, and leave out its absurd rows.

A prompt is judged by a few medians, which some bad cells do not move. If they all lie within the
ranges that training showed, the prompt is left exactly as it is. Otherwise x, a column or y is
scaled so that its spread becomes the usual one. Just outside a range it goes part of the way, so
that predictions stay continuous. All the medians are logarithms.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from icl_dro.core.predictor import Inputs, Labels, Mask, Queries, clear_masked
from icl_dro.tasks import TaskClass

RAMP = 0.15
"""How far outside its range a median must be for the prompt to be scaled all the way."""
X_SLACK, Y_SLACK = 0.25, 1.25
"""How far above their usual size x and y may end, where that gives them the usual spread."""
MARGIN = 1.5
"""A cell is absurd at this multiple of the largest that training showed."""
WIDEST, BISECTIONS, UNLIMITED = 64.0, 18, 1e30
_ANYTHING = np.array([[-2 * WIDEST], [0], [2 * WIDEST]])


class Medians(NamedTuple):
    """Of the absolute values that are not zero, or NaN where there are none."""

    x: Any
    x_spread: Any
    """About the column means."""
    columns: Any
    """Of each column, over that of x."""
    y: Any
    y_spread: Any
    """Both are over the square root of the number of columns."""


RARE = Medians(x=0.004, x_spread=0.004, columns=0.0, y=0.001, y_spread=0.002)
"""The share of training that lies beyond each end of a range.

Scaling y also scales its noise, which costs a model more than a change in x does.
"""
GENTLER = Medians(x=0.0, x_spread=0.35, columns=0.3, y=0.0, y_spread=0.0)
"""These ramps take this share of their range's width, if that is more. Where d is small, training
itself has such prompts, and scaling them all the way would spoil them."""
VARIED_FACTOR = 15
"""Multiplies those shares where tasks differ in their noise. Such a model loses little when its
prompt is scaled, and it meets the far ends of its wide ranges too seldom to be good there."""


class Ranges(NamedTuple):
    """What training's prompts were like."""

    lengths: Any
    medians: Any
    """[5, 3, lengths]: the low end, usual value and high end of each median, at so many rows."""
    largest: Any
    """The largest absolute values that x, y and a query may have."""

    @classmethod
    def of(cls, lengths: Any, seen: Medians, largest: Any, task: TaskClass) -> Any:
        """From the medians [episodes, lengths, ...] and the largest x and y of some episodes."""
        factor = VARIED_FACTOR if getattr(task, "most_noise", 0) else 1

        def ends(values: np.ndarray, rare: float) -> np.ndarray:
            values = np.moveaxis(values, 1, 0).reshape(len(lengths), -1)
            unknown = np.isnan(values).all(1)
            values = np.where(unknown[:, None], 0, values)
            return (
                np.nanquantile(values, [factor * rare, 0.5, 1 - factor * rare], axis=1)
                + _ANYTHING * unknown
            )

        ranges = np.array(list(map(ends, seen, RARE)), float)
        if not task.y_has_units:
            ranges[-2:] = _ANYTHING
        x, y = (MARGIN * float(value) for value in largest)
        return cls(
            list(lengths),
            ranges.round(3).tolist(),
            [x, y, x if task.kernel == "linear" else UNLIMITED],
        )


class Prepared(NamedTuple):
    x: Inputs
    y: Labels
    x_query: Queries
    mask: Mask
    x_factors: Float[Array, " d"]
    y_factor: Float[Array, ""]
    answer_factors: Float[Array, " q"]
    """What takes the predictions back to the prompt's own units."""


def medians(x: Inputs, y: Labels, mask: Mask) -> Medians:
    x, y, kept = clear_masked(x, y, mask)
    cells = jnp.column_stack([x, y])
    by_column = _median(cells)
    sizes = jnp.nan_to_num(jnp.exp(by_column))[None]
    centre = kept @ jnp.clip(cells, -4 * sizes, 4 * sizes) / jnp.maximum(kept.sum(), 1)
    deviations = (cells - centre[None]) * (kept * (kept.sum() > 2))[:, None]
    whole, x_spread, y_spread = (
        _median(a.reshape(-1, 1))[0] for a in (sizes[:, :-1], deviations[:, :-1], deviations[:, -1])
    )
    root = jnp.log(jnp.maximum((sizes[:, :-1] > 0).sum(), 1)) / 2
    return Medians(whole, x_spread, by_column[:-1] - whole, by_column[-1] - root, y_spread - root)


def prepared(ranges: Ranges, x: Inputs, y: Labels, x_query: Queries, mask: Mask) -> Prepared:
    def judged(value: Array, known: Array, gentler: float) -> tuple[Array, Array]:
        """How much of the way to go to its usual value, and how far that is."""
        low, usual, high = (jnp.interp(mask.sum(), ranges.lengths, end) for end in known)
        outside = jnp.nan_to_num(jnp.maximum(low - value, value - high))
        return jnp.clip(outside / jnp.maximum(RAMP, gentler * (high - low)), 0, 1), usual - value

    def factor(size: tuple, spread: tuple, slack: float) -> Array:
        shift = jnp.where(jnp.isnan(spread[1]), size[1], jnp.minimum(spread[1], size[1] + slack))
        return jnp.exp(jnp.nan_to_num(jnp.maximum(size[0], spread[0]) * shift))

    ranges = jax.lax.stop_gradient(ranges)
    given = medians(*jax.lax.stop_gradient((x, y)), mask)
    each = Medians(*map(judged, given, ranges.medians, GENTLER))
    x_factors = factor(each.x, each.x_spread, X_SLACK) * factor(each.columns, each.columns, 0)
    y_factor = factor(each.y, each.y_spread, Y_SLACK)
    x, y, x_query = x * x_factors[None], y * y_factor, x_query * x_factors[None]
    absurd = (abs(x) > ranges.largest[0]).any(1) | (abs(y) > ranges.largest[1])
    # A linear function's value at a far query is a multiple of that at a nearer one.
    far = abs(jax.lax.stop_gradient(x_query)).max(1) / ranges.largest[2]
    shrink = jnp.where(far > 1, far * 2 * MARGIN, 1)
    x_query /= shrink[:, None]
    return Prepared(x, y, x_query, mask & ~absurd, x_factors, y_factor, shrink / y_factor)


def _median(values: Float[Array, "n m"]) -> Float[Array, " m"]:
    """For each column, by bisection, which on a CPU is much faster than a sort."""
    sizes, counted = jnp.log(abs(values)), values != 0

    def halve(done: Array, middle: Array) -> Array:
        enough = 2 * (counted & (sizes <= middle[None])).sum(0) >= counted.sum(0)
        return middle + jnp.where(enough, -WIDEST, WIDEST) * 0.5 ** (done + 1)

    middle = jax.lax.fori_loop(0, BISECTIONS, halve, jnp.zeros(values.shape[1]))
    return jnp.where(counted.any(0), middle, jnp.nan)
