"""The network around the solves, with a state for each row, for each column and for the whole.

A layer solves, reads the evidence into the states, and chooses the next solve: which rows to doubt,
which columns matter and in what shape, how noisy the target is and how skewed. A last solve answers
the queries, which affect neither the context nor one another.
"""

import functools
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from icl_dro.core.arrays import (
    Tensor,
    bounded,
    constant,
    mean,
    namespace,
    norm,
    soft_step,
    squash,
)
from icl_dro.core.blocks import Blocks
from icl_dro.tabular.network import features
from icl_dro.tabular.network.context import Context
from icl_dro.tabular.network.evidence import bias_features, evidence_of, row_features
from icl_dro.tabular.network.solve import BY_COLUMN, SETTINGS, ByPoint, Choices, Solve, solve

# Float64 still tells the probabilities of such logits apart.
LOGIT_LIMIT = 30.0
KNOTS = np.array([-2.576, -1.645, -0.674, 0.0, 0.674, 1.645, 2.576])
"""The normal scores of the quantiles that are predicted."""


class State(NamedTuple):
    rows: Float[Tensor, "k width"]
    columns: Float[Tensor, "d width"]
    summary: Float[Tensor, " width"]
    choices: Choices


class Answers(NamedTuple):
    """Predictions for some rows, in the target's units."""

    mean: Float[Tensor, " n"]
    quantiles: Float[Tensor, "n knots"]
    """The quantiles of a new, uncorrupted target, at the normal scores `KNOTS`."""

    def moved_to(self, mean: Float[Tensor, " n"], stretch: float = 1.0) -> "Answers":
        return Answers(mean, mean[:, None] + stretch * (self.quantiles - self.mean[:, None]))


class Fitted(NamedTuple):
    context: Context
    last: Solve
    summary: Float[Tensor, " width"]
    logits: Float[Tensor, " k"]
    """The log odds that each row is wrong."""
    landmarks: Float[Tensor, " 3"]
    """The least, the mean and the largest of the targets that seem right."""
    inexact: Float[Tensor, ""]
    """1, unless the first head fits those rows far more closely than its noise can express."""
    hidden: Float[Tensor, "stages k width"]
    choices: Choices

    def weighted(self, weights: Float[Tensor, " k"]) -> "Fitted":
        """The weights bear on the last solve alone, and not on which rows are trusted."""
        return self._replace(last=solve(self.context, self.choices, weights[None]))

    def answer(self, blocks: Blocks, x_query: Float[Tensor, "n d"]) -> Answers:
        queries = self.context.frame.points(x_query)
        return _blend(blocks, self, *self.last.at(self.context, queries))

    def left_out(self, blocks: Blocks) -> Answers:
        """Each row's answer from the others, with the kernel and trust that all rows chose."""
        return _blend(blocks, self, self.last.y - self.last.residual, self.last.variance)


def fit(blocks: Blocks, context: Context) -> Fitted:
    xp, heads, affinity = namespace(context.y), blocks.heads, features.affinities(context)
    first = features.first_features(context, affinity)
    choices = Choices(
        doubt=blocks.readout("doubt", first.rows.T, heads).T
        + 2 * (first.rows[2] + first.rows[5])[None]
        - 2,
        settings=blocks.array("settings", (heads, SETTINGS), 0.2),
        relevance=xp.zeros((heads, BY_COLUMN, len(context.varies))),
    )
    summary = blocks.dense("summary", first.pooled(context))
    state = State(
        blocks.dense("rows", first.rows.T),
        blocks.dense("columns", first.columns.T),
        summary,
        choices,
    )
    block = functools.partial(_block, context, affinity, first.overall)
    state, hidden = blocks.through(block, state)

    last = solve(context, state.choices)
    by_row, overall = row_features(context, last)
    overall = xp.concatenate([overall, mean(by_row, last.trust.mean(0)), first.overall])
    summary = state.summary + blocks.dense("last/features", overall)
    rows = state.rows + blocks.dense("last/row_features", by_row.T)
    rows = blocks.with_summary("last/rows", "last/told", rows, summary)
    logits = blocks.readout("corruption", xp.concatenate([rows, by_row.T], axis=1), 1)[:, 0]
    logits = bounded(logits - 3, LOGIT_LIMIT)

    right = context.kept / (1 + xp.exp(constant(logits)))
    summary = summary + blocks.dense("last/bias", bias_features(context, last, right))
    summary = summary + blocks.swiglu("last/summary", norm(summary))
    ends = xp.stack([(right * context.y).min(), mean(context.y, right), (right * context.y).max()])
    misses = last.residual[0] ** 2 / (last.variance[0] + last.kernel.level[0])
    inexact = xp.tanh(4 * xp.sqrt(constant(mean(xp.minimum(misses, 4), right**2)) + 1e-12))
    return Fitted(context, last, norm(summary), logits, ends, inexact, hidden, state.choices)


def _block(
    context: Context, affinity: Tensor, sizes: Tensor, blocks: Blocks, state: State
) -> State:
    xp, heads, old = namespace(context.y), blocks.heads, state.choices
    solved = solve(context, old)
    trust, evidence = solved.trust.mean(0), evidence_of(context, solved)
    solved_features, cloud = evidence.features, features.cloud_features(context, trust)
    by_row = xp.concatenate([solved_features.rows, cloud.rows])
    relevance = old.relevance.reshape(-1, len(context.varies))
    by_column = xp.concatenate([solved_features.columns, cloud.columns, relevance / 3]).T
    overall = [
        solved_features.overall,
        cloud.overall,
        sizes,
        old.settings.ravel() / 3,
        mean(by_row, trust),
    ]

    summary = state.summary + blocks.dense("features", xp.concatenate(overall))
    rows = state.rows + blocks.dense("row_features", by_row.T)
    rows = rows + blocks.from_neighbours(rows, affinity, crowding=1 / 3)
    rows = blocks.with_summary("rows", "told_rows", rows, summary)
    columns = state.columns + blocks.dense("column_features", by_column)

    pooled = [mean(norm(rows).T, context.kept), mean(norm(columns).T, context.varies)]
    summary = summary + blocks.swiglu("summary", xp.concatenate([norm(summary), *pooled]))
    whole, columns = norm(summary), blocks.with_summary("columns", "told_columns", columns, summary)

    doubt = (
        blocks.readout("doubt", rows, heads) + blocks.readout("shared_doubt", whole, heads)[None]
    )
    settings = blocks.readout("settings", whole, 2 * old.settings.size)
    by_relevance = blocks.readout("relevance", norm(columns), 2 * len(relevance)).T
    choices = Choices(
        doubt=old.doubt / 2 + doubt.T - 1,
        settings=_stepped(old.settings, settings, evidence.settings_step),
        relevance=_stepped(old.relevance, by_relevance, evidence.relevance_step),
    )
    return State(rows, columns, summary, choices)


def _stepped(logs: Tensor, outputs: Tensor, step: Tensor) -> Tensor:
    """A learned multiple of the evidence's step, and a learned step beside it."""
    gate, own = outputs.reshape(2, *logs.shape) / 4
    return logs + 2 * soft_step(gate - 1) * step + own


def _blend(blocks: Blocks, fitted: Fitted, latent: ByPoint, variance: ByPoint) -> Answers:
    """A softmax over the heads' means with a correction, and quantiles around it."""
    xp, context, heads = namespace(latent), fitted.context, len(latent)
    means, sds = fitted.last.unwarped(latent, variance)
    sd, middle = xp.exp(xp.log(sds).mean(0)), means.mean(0)
    room = (middle[None] - fitted.landmarks[:, None]) / sd[None]
    seen = [
        squash(means),
        xp.log1p(variance / fitted.last.kernel.level) / 2,
        xp.log(sds) / 2,
        squash(2 * (means - middle[None]) / sd[None]),
        squash(room),
    ]
    h = blocks.dense("queries/features", xp.concatenate(seen).T)
    h = h + blocks.dense("queries/told", fitted.summary)[None]
    h = h + blocks.swiglu("queries/first", norm(h))
    h = h + blocks.swiglu("queries/second", norm(h))
    outputs = bounded(blocks.readout("queries/outputs", norm(h), heads + 1 + len(KNOTS)), 8.0)
    shares, (nudge, shift), logs = (
        xp.exp(outputs[:, :heads]),
        outputs.T[heads : heads + 2],
        outputs[:, heads + 2 :],
    )
    prediction = mean(means.T, shares) + fitted.inexact * nudge * sd / 4
    steps = xp.cumsum(xp.asarray(np.diff(KNOTS))[None] * xp.exp(logs / 3), axis=1)
    offsets = xp.concatenate([0 * steps[:, :1], steps], axis=1)
    offsets = offsets - offsets[:, len(KNOTS) // 2, None] + shift[:, None] / 4
    quantiles = prediction[:, None] + sd[:, None] * offsets
    quantiles = xp.where(context.sign[None] > 0, quantiles, quantiles[:, ::-1])
    return Answers(context.in_units(prediction), context.in_units(quantiles))
