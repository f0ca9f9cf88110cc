"""The network around the solves. It only has to learn which rows to trust, and the kernel's size.

There is a state for each row and one for the whole context. A layer solves, reads the leave-one-out
residuals into the states, and chooses the next solve's settings. Those choices start at zero, so an
untrained model is a mildly robust ridge regression. A last solve answers the queries, which affect
neither the context nor one another.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from icl_dro.core.arrays import bounded, mean, norm, squash
from icl_dro.core.blocks import NEIGHBOUR_HEADS, Blocks
from icl_dro.core.predictor import Inputs, Labels, Mask, Predictions, Queries
from icl_dro.models.solver import features
from icl_dro.models.solver.features import Context
from icl_dro.models.solver.kernels import ByQuery, ByRow, Fit, Kernel, Settings

FIRST_LOG_LEVEL = -3.0
# On the logs of variances, which keeps every solve within float32.
SETTING_LIMIT, DOUBT_LIMIT = 12.0, 20.0


class State(NamedTuple):
    rows: Float[Array, "k width"]
    summary: Float[Array, " width"]
    doubt: ByRow
    """A row's noise variance is the head's level times 1 + exp(doubt)."""
    settings: Settings
    """The log of the level, and then the kernel's settings."""

    def solve(self, kernel: Kernel, context: Context) -> tuple[Array, ByRow, Array, Fit]:
        settings = bounded(self.settings, SETTING_LIMIT)
        level = jnp.exp(settings[:, :1] + FIRST_LOG_LEVEL)
        noise = level * (1 + jnp.exp(bounded(self.doubt, DOUBT_LIMIT)))
        fit = kernel.fit(context.prepared, context.y, context.kept, noise, settings[:, 1:])
        return level, noise, settings[:, 1:], fit


def network(
    blocks: Blocks,
    kernel: Kernel,
    x: Inputs,
    y: Labels,
    x_query: Queries,
    mask: Mask,
    prepare: Callable[[Context, State], State] = lambda context, state: state,
) -> tuple[Predictions, dict[str, Array]]:
    """`spread` is the heads' sd of a new label, and no loss is put on it.

    `prepare` may change the states before the first layer.
    """
    context, heads, width = features.context_of(kernel, x, y, mask), blocks.heads, (blocks.width,)
    by_row, overall = features.first_features(context)
    state = State(
        rows=blocks.dense("rows", by_row) + blocks.array("rows/bias", width, 0.2)[None],
        summary=blocks.dense("summary", overall) + blocks.array("summary/bias", width, 0.0),
        doubt=blocks.readout("doubt", by_row, heads).T + jnp.log1p(context.y**2)[None] - 2,
        settings=jnp.asarray(blocks.array("settings", (heads, 1 + kernel.settings), 0.2)),
    )
    block = functools.partial(_block, kernel, context)
    state, hidden = blocks.through(block, prepare(context, state))

    level, _, settings, fit = state.solve(kernel, context)
    means, variances = kernel.predict(context.prepared, fit, settings, x_query)
    prediction, sd = _blend(blocks, means, variances + level, level, state.summary)
    logits, unit = _by_row(blocks, "corruption", state.rows, state.summary, 1), x.shape[1] ** 0.5
    shown = {"spread": unit * sd, "corruption_logit": logits[:, 0], "hidden": hidden}
    return jnp.where(mask.any(), unit * prediction, 0), shown


def _block(kernel: Kernel, context: Context, blocks: Blocks, state: State) -> State:
    (level, noise, _, fit), kept = state.solve(kernel, context), context.kept
    by_row, overall = features.fit_features(context, level, noise, fit)
    overall = jnp.concatenate([overall, state.settings.ravel() / 3])
    rows = state.rows + blocks.dense("row_features", by_row)
    summary = state.summary + blocks.dense("features", overall)

    sharpness = jnp.asarray(blocks.array("neighbours/sharpness", (NEIGHBOUR_HEADS, 1, 1), 0.2))
    logits = (2 + bounded(4 * sharpness, 3.0)) * jnp.minimum(context.nearness, 8)[None]
    others = kept[None] * (1 - jnp.eye(len(kept))) / (kept.sum() + 1)
    rows += blocks.from_neighbours(rows, jnp.exp(logits) * others[None], crowding=1 / 2)
    rows = blocks.with_summary("rows", "told", rows, summary)
    summary += blocks.swiglu("summary", jnp.concatenate([norm(summary), mean(norm(rows).T, kept)]))

    doubt = state.doubt / 2 + _by_row(blocks, "doubt", rows, summary, blocks.heads).T
    step = blocks.readout("settings", norm(summary), state.settings.size)
    return State(rows, summary, doubt, state.settings + step.reshape(blocks.heads, -1) / 4)


def _blend(
    blocks: Blocks, means: ByQuery, variances: ByQuery, level: Array, summary: Array
) -> tuple[Predictions, Predictions]:
    """For each query: a softmax over the heads' predictions, with a gain and a small correction."""
    heads, sd = blocks.heads, jnp.sqrt(variances.mean(0))
    dissent = (means - means.mean(0)[None]) / sd[None]
    seen = jnp.concatenate([squash(means), jnp.log(variances / level) / 2, squash(dissent)])
    h = blocks.dense("blend/features", seen.T) + blocks.dense("blend/told", norm(summary))[None]
    outputs = blocks.readout(
        "blend/outputs", h + blocks.swiglu("blend/queries", norm(h)), heads + 2
    )
    gain, nudge = bounded(outputs[:, heads:], 3.0).T / 4
    return (jax.nn.softmax(outputs[:, :heads]) * means.T).sum(1) * (1 + gain) + nudge * sd, sd


def _by_row(blocks: Blocks, name: str, rows: Array, summary: Array, outputs: int) -> Array:
    shared = blocks.readout(f"{name}/summary", norm(summary), outputs)
    return blocks.readout(f"{name}/rows", rows, outputs) + shared[None]
