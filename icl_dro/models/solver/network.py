"""The network around the solves. It only has to learn which rows to trust, and the kernel's size.

There is a state for each row, one for the whole context and, if the kernel asks, one for each
column. No weight belongs to a row or a column, so their order and number are free. A layer solves,
reads the leave-one-out residuals into the states, and chooses the next solve's settings.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from jaxtyping import Bool, Float

from icl_dro.models.solver.arrays import Tensor, bounded, fold, mean, namespace, squash
from icl_dro.models.solver.solve import Context, Fit, Kernel, Settings

Weights = Mapping[str, Any]

ROW_FEATURES, SIZE_FEATURES = 3, 4
RESIDUAL_FEATURES, FIT_FEATURES, QUERY_FEATURES = 9, 4, 3
NEIGHBOUR_HEADS, NEIGHBOUR_SIZE = 2, 7
SPREADS = 5

FIRST_LOG_LEVEL = -3.0
# On the logs of variances, which keeps every solve within float32.
SETTING_LIMIT, DOUBT_LIMIT = 12.0, 20.0


class State(NamedTuple):
    rows: Float[Tensor, "k width"]
    summary: Float[Tensor, " width"]
    columns: Float[Tensor, "d _"]
    doubt: Float[Tensor, "heads k"]
    """A row's noise variance is the head's level times 1 + exp(doubt)."""
    kernel: Float[Tensor, "heads _"]
    """The log of the level, then the kernel's settings. Each layer adds to them."""
    by_column: Float[Tensor, "heads d _"]


class Reading(NamedTuple):
    """All that queries need of a context."""

    context: Context
    settings: Settings
    fit: Fit
    summary: Float[Tensor, " width"]
    logits: Float[Tensor, " k"]
    """Of each row's being corrupted."""


def read(
    weights: Weights,
    kernel: Kernel,
    x: Float[Tensor, "k d"],
    y: Float[Tensor, " k"],
    mask: Bool[Tensor, " k"],
    unroll: bool = False,
) -> Reading:
    context = kernel.prepare(x, y, mask)
    nearness = _nearness(context)

    def layer(state: State, block: Weights) -> State:
        settings = _settings(state)
        state = _absorb(block, state, context, settings, kernel.fit(context, settings))
        return _choose(block, _think(block, state, context, nearness))

    blocks = {n.removeprefix("blocks/"): w for n, w in weights.items() if n.startswith("blocks/")}
    state = fold(layer, _start(weights, context), blocks, unroll)
    logits = _row_readout(weights, "corruption", state)[:, 0]
    settings = _settings(state)
    return Reading(context, settings, kernel.fit(context, settings), state.summary, logits)


def answer(
    weights: Weights, kernel: Kernel, reading: Reading, x_query: Float[Tensor, "q d"]
) -> tuple[Float[Tensor, " q"], Float[Tensor, " q"], Float[Tensor, "q spreads"]]:
    """`blend` of the heads' predictions at the queries."""
    return blend(weights, reading, *kernel.answer(*reading[:3], x_query))


def blend(
    weights: Weights,
    reading: Reading,
    means: Float[Tensor, "heads q"],
    variances: Float[Tensor, "heads q"],
    own_features: Float[Tensor, "q _"],
) -> tuple[Float[Tensor, " q"], Float[Tensor, " q"], Float[Tensor, "q spreads"]]:
    """A prediction, its rough sd and the shape of its interval, in the context's own units."""
    xp, heads = namespace(means), len(means)
    sd = xp.sqrt(variances.mean(0))
    features = [
        squash(means),
        xp.log(variances / reading.settings.level[:, None]) / 2,
        squash((means - means.mean(0)[None]) / sd[None]),
    ]
    h = xp.concatenate([*features, own_features.T]).T @ weights["query/features"]
    h = h + (_norm(reading.summary) @ weights["query/summary"])[None]
    outputs = (h + _swiglu(weights, "query", _norm(h))) @ weights["query/readout"]
    shares = xp.exp(bounded(outputs[:, :heads], SETTING_LIMIT))
    gain, nudge = bounded(outputs[:, heads : heads + 2], 3.0).T / 4
    prediction = mean(means.T, shares) * (1 + gain) + nudge * sd
    return prediction, sd, bounded(outputs[:, heads + 2 :], 4.0)


def _start(weights: Weights, context: Context) -> State:
    xp, y = namespace(context.y), context.y
    rows, dims = context.kept.sum(), context.active.sum()
    sizes = xp.stack([4 / xp.sqrt(rows + 4), 2 / xp.sqrt(dims + 1), dims / (rows + dims + 1e-3)])
    generic = xp.stack([squash(y), xp.log1p(y**2), xp.log(0.05 + (context.points**2).sum(1))], 1)
    features = xp.concatenate([generic, context.row_features], 1)
    summary = xp.concatenate([3 * sizes, xp.ones_like(sizes[:1]), mean(features.T, context.kept)])
    heads = len(weights["start/kernel"])
    by_column = weights["start/by_column"]
    return State(
        rows=features @ weights["start/rows"] + weights["start/row"][None],
        summary=summary @ weights["start/summary"],
        columns=context.column_features @ weights["start/columns"],
        doubt=(features @ weights["start/doubt"]).T + generic[None, :, 1] - 2,
        kernel=xp.asarray(weights["start/kernel"]),
        by_column=xp.broadcast_to(by_column, (heads, len(context.active), by_column.shape[-1])),
    )


def _settings(state: State) -> Settings:
    xp, kernel = namespace(state.rows), bounded(state.kernel, SETTING_LIMIT)
    level = xp.exp(kernel[:, 0] + FIRST_LOG_LEVEL)
    noise = level[:, None] * (1 + xp.exp(bounded(state.doubt, DOUBT_LIMIT)))
    return Settings(level, noise, kernel[:, 1:], bounded(state.by_column, SETTING_LIMIT))


def _absorb(block: Weights, state: State, context: Context, settings: Settings, fit: Fit) -> State:
    """Add what a solve has shown to the states."""
    xp, level, points = namespace(context.y), settings.level[:, None], context.points
    trust = context.kept[None] * level / settings.noise

    def centred(values: Tensor) -> Tensor:
        return values - mean(values, trust)[:, None]

    spread = xp.log1p(fit.variance / level)
    z = fit.residual / xp.sqrt(fit.variance + level)
    surprise = xp.log(0.3 + z**2)
    middle = trust @ points / (trust.sum(1, keepdims=True) + 1e-6)
    apart = (points**2).sum(1)[None] - 2 * middle @ points.T + (middle**2).sum(1)[:, None]
    features = xp.stack(
        [
            squash(z),
            surprise / 2,
            centred(surprise) / 2,
            3 * z**2 / (16 + z**2),
            spread / 2,
            centred(spread),
            2 * trust - 1,
            squash(context.y[None] - fit.residual),
            2 * centred(xp.log(0.02 + xp.maximum(apart, 0))),
        ]
    )
    freedom = (context.kept[None] * fit.variance / (fit.variance + settings.noise)).sum(1)
    overall = [
        mean(features, trust).reshape(-1),
        mean(surprise, context.kept),
        mean(trust, context.kept),
        xp.log(settings.level) / 4,
        xp.log((freedom + 0.5) / (context.active.sum() + 1)),
        settings.kernel.reshape(-1) / 2,
        fit.evidence.reshape(-1),
    ]
    by_column = xp.concatenate([fit.column_evidence, settings.columns / 2], 2).transpose(1, 0, 2)
    return state._replace(
        rows=state.rows + features.reshape(-1, len(points)).T @ block["absorb/rows"],
        summary=state.summary + xp.concatenate(overall) @ block["absorb/summary"],
        columns=state.columns + _flat(by_column) @ block["absorb/columns"],
    )


def _think(block: Weights, state: State, context: Context, nearness: Tensor) -> State:
    xp, told = namespace(context.y), _norm(state.summary)
    rows = state.rows + _neighbours(block, _norm(state.rows), context.kept, nearness)
    rows = rows + _swiglu(block, "rows", _norm(rows) + (told @ block["tell/rows/kernel"])[None])
    pooled, columns = [told, mean(_norm(rows).T, context.kept)], state.columns
    if columns.shape[1]:
        news = xp.concatenate([told, mean(_norm(columns).T, context.active)])
        heard = _norm(columns) + (news @ block["tell/columns/kernel"])[None]
        columns = columns + _swiglu(block, "columns", heard)
        pooled.append(mean(_norm(columns).T, context.active))
    summary = state.summary + _swiglu(block, "summary", xp.concatenate(pooled))
    return state._replace(rows=rows, summary=summary, columns=columns)


def _choose(block: Weights, state: State) -> State:
    heads, dims, each = state.by_column.shape
    step = _norm(state.summary) @ block["choose/kernel_settings"]
    column_step = (state.columns @ block["choose/columns"]).reshape(dims, heads, each)
    return state._replace(
        doubt=state.doubt / 2 + _row_readout(block, "choose/doubt", state).T,
        kernel=state.kernel + step.reshape(heads, -1) / 4,
        by_column=state.by_column + column_step.transpose(1, 0, 2) / 4,
    )


def _nearness(context: Context) -> Float[Tensor, "k k"]:
    """Minus the log of the squared distance between rows, relative to its usual size."""
    xp, points = namespace(context.y), context.points
    lengths = (points**2).sum(1)
    squared = xp.maximum(lengths[:, None] + lengths[None] - 2 * points @ points.T, 0)
    logs = xp.log(0.02 + squared)
    return mean(mean(logs, context.kept), context.kept) - logs


def _neighbours(
    block: Weights,
    rows: Float[Tensor, "k width"],
    kept: Float[Tensor, " k"],
    nearness: Float[Tensor, "k k"],
) -> Float[Tensor, "k width"]:
    """Softmax attention to the other rows, by their nearness and by how much each asks for it."""
    xp, count = namespace(rows), len(rows)
    offered = (rows @ block["neighbours/value/kernel"]).reshape(count, NEIGHBOUR_HEADS, -1)
    offered = offered.transpose(1, 0, 2)
    appeal = kept[None, :, None] * xp.exp(bounded(offered[..., :1], 5.0))
    sharpness = 2 + bounded(4 * block["neighbours/sharpness"], 3.0)
    others = 1 - xp.eye(count, dtype=rows.dtype)
    affinity = xp.exp(sharpness[:, None, None] * xp.minimum(nearness, 8)[None]) * others[None]
    sums = affinity @ xp.concatenate([appeal, appeal * offered[..., 1:]], 2) / (kept.sum() + 1)
    mass = sums[..., :1] + 1e-3
    heard = xp.concatenate([xp.log(mass) / 2, sums[..., 1:] / mass], 2)
    return _flat(heard.transpose(1, 0, 2)) @ block["neighbours/output/kernel"]


def _row_readout(weights: Weights, name: str, state: State) -> Float[Tensor, "k _"]:
    shared = _norm(state.summary) @ weights[f"{name}/summary"]
    return state.rows @ weights[f"{name}/rows"] + shared[None]


def _swiglu(weights: Weights, name: str, h: Tensor) -> Tensor:
    gate = h @ weights[f"{name}/gate/kernel"]
    inner = (h @ weights[f"{name}/up/kernel"]) * gate * (1 + namespace(h).tanh(gate / 2)) / 2
    return inner @ weights[f"{name}/down/kernel"]


def _norm(h: Tensor) -> Tensor:
    return h / namespace(h).sqrt((h**2).mean(-1, keepdims=True) + 1e-2)


def _flat(array: Float[Tensor, "n a b"]) -> Float[Tensor, "n a*b"]:
    return array.reshape(len(array), array.shape[1] * array.shape[2])
