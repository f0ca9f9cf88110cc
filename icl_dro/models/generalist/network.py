"""The generalist's layers. Each one adjusts its heads' settings, solves, and reads the result.

Beside the equivariant transformer's tokens there is a state for each column and one for the whole
prompt. Only known rows feed those, so queries affect neither the context nor one another.
"""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from icl_dro.core.arrays import bounded, norm, squash
from icl_dro.core.linalg import ROOT
from icl_dro.models.equivariant.layers import Block, Context, Mix, Tokens, soft_norm
from icl_dro.models.generalist.prompt import VIEWS, Prompt
from icl_dro.models.generalist.solve import Fit, Settings, solve

USUAL_COLUMNS, FEWEST_COLUMNS = 16, 4
FIRST_TAIL = 0.05

_ZEROS, _SMALL = nn.initializers.zeros, nn.initializers.variance_scaling(0.25, "fan_in", "normal")


class State(NamedTuple):
    tokens: Tokens
    columns: Float[Array, "d _"]
    summary: Float[Array, " width"]
    settings: Settings


class Answer(NamedTuple):
    """At every token but the origin, in the units of `Prompt`."""

    mean: Float[Array, " t"]
    law: Float[Array, "t 5"]
    log_expected_error: Float[Array, " t"]
    corruption_logit: Float[Array, " t"]
    hidden: Float[Array, "layers t width"]


def _dense(name: str, h: Array, features: int, init: Any = _SMALL) -> Array:
    return nn.Dense(features, False, kernel_init=init, name=name)(h)


def _swiglu(name: str, h: Array, features: int) -> Array:
    wide = _dense(f"{name}_up", h, 4 * features, nn.initializers.lecun_normal())
    up, gate = jnp.split(wide, 2, -1)
    return _dense(f"{name}_down", up * nn.silu(gate), features, _ZEROS)


def _context(prompt: Prompt) -> Context:
    return Context(prompt.known, jnp.maximum(prompt.dim, FEWEST_COLUMNS))


def _tame(prompt: Prompt) -> Float[Array, "views d t"]:
    return 3 * squash(prompt.views / 3)


def _ties(prompt: Prompt) -> Float[Array, "3 t"]:
    """How often a row's label repeats, that against the usual row's, and whether it is zero."""
    equal = prompt.y[:, None] == prompt.y[None]
    repeats = jnp.log(jnp.maximum(equal[:, 1:].sum(1, where=prompt.known[None, 1:]), 1))
    excess = repeats - prompt.over_rows(repeats)
    return prompt.padded(jnp.stack([squash(repeats), 2 * squash(excess), 2.0 * equal[0]]))


class Embedding(nn.Module):
    model: Any

    @nn.compact
    def __call__(self, prompt: Prompt) -> State:
        model, (_, dim, count), z = self.model, prompt.views.shape, _tame(prompt)[0]
        y, rows, columns = prompt.padded(prompt.y), prompt.known.sum(), prompt.dim
        is_origin = jnp.arange(count) == 0
        by_token = [squash(y), jnp.log1p(y**2), 1 - prompt.padded(jnp.ones_like(prompt.y))]
        by_token += [2.0 * is_origin, jnp.log(0.1 + prompt.over_columns(z.T**2))]
        by_token += [jnp.log1p((z**2).max(0)) - 1.5, *_ties(prompt), jnp.ones(count)]

        # Where the columns have one unit, their scales and centres tell of the function.
        scales = jnp.log(prompt.inputs.scale[:, 0])
        scales = bounded(scales - prompt.over_columns(scales), 3.0)
        by_column = [2 * scales, squash(z[:, 0] ** 2), prompt.over_rows(prompt.views[2] ** 2)]
        by_column += [jnp.log(0.3 + prompt.over_rows(z**4)), 3 * prompt.over_rows(abs(z)) - 2]
        by_column += [jnp.log(0.2 + rows * prompt.over_rows(z * squash(y)[None]) ** 2) / 2]
        tokens, of_columns = jnp.stack(by_token), jnp.stack([*by_column, jnp.ones(dim)])

        sizes = [4 / (rows + 3) ** 0.5, 2 / columns**0.5, 3 * columns / (rows + columns)]
        sizes += [jnp.log(rows) / 2 - 2, jnp.log(0.01 + prompt.over_columns(scales**2)) / 2 + 1]
        means = [prompt.over_rows(tokens), prompt.over_columns(of_columns), tokens[:2, 0]]
        overall = jnp.concatenate([jnp.stack(sizes), *means])

        first = nn.initializers.normal(0.5)
        weights = self.param("weights", first, (model.solves, 2, VIEWS, 1))
        doubt = jnp.log1p(prompt.y**2) - 2 + 4 * is_origin[: len(prompt.y)]
        settings = Settings(
            jnp.tile(weights, (1, 1, 1, dim)),
            self.param("sizes", first, (model.solves, 3)),
            jnp.tile(doubt[None], (model.solves, 1)),
        )
        vectors = Mix(model.vectors, nn.initializers.normal(0.6), name="views")(_tame(prompt))
        return State(
            Tokens(vectors, Mix(model.width, name="tokens")(tokens)),
            _dense("columns", of_columns.T, model.width // 2, nn.initializers.lecun_normal()),
            _dense("summary", overall, model.width, nn.initializers.lecun_normal()),
            settings,
        )


class Layer(nn.Module):
    """In the form that `nn.scan` takes."""

    model: Any

    @nn.compact
    def __call__(self, state: State, prompt: Prompt) -> tuple[State, tuple]:
        state = state._replace(settings=self.adjusted(state, prompt))
        fit = jax.vmap(solve, (None, 0))(prompt, state.settings)
        state, model = self.informed(state, fit, prompt), self.model
        block = Block(model.heads, model.hidden, True, USUAL_COLUMNS, name="tokens")
        tokens, _ = block(state.tokens, _context(prompt))
        return state._replace(tokens=tokens), (fit.mean, fit.variance, fit.level, tokens.scalars)

    @nn.nowrap
    def adjusted(self, state: State, prompt: Prompt) -> Settings:
        (weights, sizes, doubt), summary = state.settings, norm(state.summary)
        heads, count = len(sizes), weights[..., 0].size
        shared = _dense("settings", summary, count + sizes.size + heads, _ZEROS)
        for_weights, for_sizes, for_doubt = jnp.split(shared, [count, count + sizes.size])
        own = _dense("column_weights", norm(state.columns), count, _ZEROS).T
        scalars = soft_norm(state.tokens, _context(prompt)).scalars[:, : len(prompt.y)]
        return Settings(
            weights + (own + for_weights[:, None] / 2).reshape(weights.shape),
            sizes + for_sizes.reshape(sizes.shape) / 2,
            0.7 * doubt + 2 * Mix(heads, _ZEROS, name="tokens_doubt")(scalars) + for_doubt[:, None],
        )

    @nn.nowrap
    def informed(self, state: State, fit: Fit, prompt: Prompt) -> State:
        (vectors, scalars), (_, dim, count) = state.tokens, prompt.views.shape
        normed, channels, width = (
            soft_norm(state.tokens, _context(prompt)),
            len(vectors),
            len(scalars),
        )
        sd = jnp.sqrt(fit.variance + fit.level[:, None]).mean(0, keepdims=True)
        dissent = squash(2 * (fit.mean - fit.mean.mean(0, keepdims=True)) / sd)
        by_token = jnp.concatenate([fit.by_token.reshape(-1, count), dissent])
        by_column = jnp.concatenate(
            [fit.by_column.reshape(-1, dim), prompt.over_rows(normed.vectors**2)]
        )
        columns = state.columns + _dense("column_features", by_column.T, state.columns.shape[1])

        pooled = [prompt.over_rows(a) for a in (by_token, normed.scalars)]
        pooled += [by_token[:, 0], prompt.over_columns(norm(columns).T), fit.overall.ravel()]
        pooled += [squash((fit.evidence - fit.evidence.mean()) / 3)]
        summary = state.summary + _dense("features", jnp.concatenate(pooled), width)
        summary += _swiglu("summary", norm(summary), width)

        told = _dense("to_all", norm(summary), width + columns.shape[1])
        columns += _swiglu("columns", norm(columns) + told[None, width:], columns.shape[1])
        gates = _dense("column_gates", norm(columns), channels, _ZEROS).T[:, :, None]
        vectors += Mix(channels, name="views")(_tame(prompt)) * gates / 2
        vectors += Mix(channels, _ZEROS, name="slopes")(fit.slopes.reshape(-1, dim, 1))
        scalars += Mix(width, _SMALL, name="tokens_features")(by_token) + told[:width, None] / 2
        return State(Tokens(vectors, scalars), columns, summary, state.settings)


class Network(nn.Module):
    """The answer is a blend of the last solves, with a correction of the size of their sd."""

    model: Any

    @nn.compact
    def __call__(self, prompt: Prompt) -> Answer:
        model, first = self.model, Embedding(self.model, name="read_in")(prompt)
        # A loop would copy every small array that the gradient needs. Most are cheaper to redo.
        kept = jax.checkpoint_policies.save_only_these_names(ROOT)
        layers = nn.scan(
            nn.remat(Layer, prevent_cse=False, policy=kept),
            variable_axes={"params": 0},
            split_rngs={"params": True},
            in_axes=nn.broadcast,
            length=model.layers,
        )(model, name="blocks")
        last, (*fits, states) = layers(first, prompt)
        (means, variances, levels), scalars = (
            (a[-1] for a in fits),
            soft_norm(last.tokens, _context(prompt)).scalars,
        )
        outputs = Mix(model.solves + 9, _ZEROS, name="read_out")(scalars)
        shares, (gain, nudge, error, corruption, skew), widths = jnp.split(
            outputs, [model.solves, model.solves + 5]
        )
        shares = jax.nn.softmax(shares, 0)
        variance, level = (shares * variances).sum(0), levels @ shares
        sd, whole = jnp.sqrt(variance + 0.05 * level), jnp.sqrt(variance + level)
        mean = (shares * means).sum(0)
        mean += sd * (nudge + gain * squash(mean)) / 2
        widths = jnp.exp(bounded(widths / 2, 5.0)) * jnp.array([[1, FIRST_TAIL, 1, FIRST_TAIL]]).T
        law = jnp.concatenate([(mean + whole * skew / 4)[None], whole[None] * widths])
        expected = jax.lax.stop_gradient(2 * jnp.log(sd)) + error
        hidden = jnp.concatenate([first.tokens.scalars[None], states]).swapaxes(1, 2)
        return Answer(mean[1:], law.T[1:], expected[1:], 2 * corruption[1:] - 2, hidden[:, 1:])
