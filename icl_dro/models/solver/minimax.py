"""Solver attention that is given the attacker's radii, as a tuned baseline is."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from icl_dro.core.blocks import Blocks
from icl_dro.core.episode import Lesson
from icl_dro.core.predictor import share_of
from icl_dro.models.architecture import RADII, Architecture, Params
from icl_dro.models.solver import groups
from icl_dro.models.solver.features import Context
from icl_dro.models.solver.kernels import KERNELS
from icl_dro.models.solver.model import Solver
from icl_dro.models.solver.network import State, network

Radii = Float[Array, " 2"]
MOST_RHO = 2.0
"""The largest that the stock configs train for."""


class Minimax(Solver):
    title = "Minimax solver"
    takes_radii = True

    def network(self, blocks: Blocks, *prompt: Any) -> tuple[Array, dict[str, Array]]:
        x, y, x_query, mask = prompt
        radii = jnp.asarray(blocks.params.get(RADII, np.zeros(2)))
        prepare = functools.partial(self.prepared, blocks, radii)
        return network(blocks, KERNELS[self.kernel], x, y, x_query, mask, prepare=prepare)

    def prepared(self, blocks: Blocks, radii: Radii, context: Context, state: State) -> State:
        return _with_radii(blocks, _features(radii, context), state)

    def in_units(self, params: Params, x_factors: Array, y_factor: Array) -> Params:
        """rho is a distance, so it grows with the largest of the factors."""
        epsilon, rho = jnp.asarray(params[RADII])
        rho = jnp.minimum(rho * jnp.maximum(x_factors.max(), y_factor), jnp.maximum(rho, MOST_RHO))
        return params | {RADII: jnp.stack([epsilon, rho])}

    def learn(
        self, params: Params, lesson: Lesson, key: PRNGKeyArray
    ) -> tuple[Array, Float[Array, ""]]:
        return super().learn(params | {RADII: jnp.asarray(lesson.radii, float)}, lesson, key)

    def grown_from(self, smaller: Architecture, params: Params) -> Params:
        """A solver's weights, with new ones that at first change nothing."""
        if not isinstance(smaller, Solver):
            return params
        return jax.device_get(jax.jit(self.init)(jax.random.key(0))) | params


class GroupMinimax(Minimax):
    """It also sees how well the other rows agree when a row is left out with one or two more."""

    def prepared(self, blocks: Blocks, radii: Radii, context: Context, state: State) -> State:
        state, kept = super().prepared(blocks, radii, context, state), context.kept
        level = jnp.exp(blocks.array("groups/level", (), 0.0)) / (4 * context.points.shape[1])
        absences = groups.absences(context.points, context.y, kept, level)
        by_size = [groups.features_of(absence, kept) for absence in absences]
        # The size that the attacker can reach comes twice, so that it always has the same place.
        replaceable = share_of(radii[0], kept.sum())
        reached = jax.nn.one_hot(jnp.minimum(replaceable, groups.LARGEST) - 1, groups.LARGEST)
        by_row, overall = (
            jnp.concatenate([jnp.tensordot(reached, jnp.stack(parts), 1), *parts], -1)
            for parts in zip(*by_size, strict=True)
        )
        whole = blocks.dense("groups/whole", jnp.concatenate([overall, _features(radii, context)]))
        seen = blocks.dense("groups/rows", by_row) + whole[None] / 2
        h = jnp.concatenate([by_row, jax.nn.silu(seen)], 1)
        return state._replace(
            rows=state.rows + blocks.dense("groups/to_rows", h, gain=0.0),
            summary=state.summary + blocks.dense("groups/to_summary", jax.nn.silu(whole), gain=0.0),
            doubt=state.doubt + blocks.readout("groups/doubt", h, blocks.heads).T,
        )


def _features(radii: Radii, context: Context) -> Float[Array, " _"]:
    """Epsilon matters only through the whole number of rows that it lets the attacker replace."""
    rows, dim, rho = context.kept.sum(), context.points.shape[1], radii[1]
    replaceable = share_of(radii[0], rows)
    share, crowding = replaceable / (rows + 1), dim / (rows + dim)
    budget = [jnp.minimum(replaceable, 1), jnp.log1p(replaceable), 8 * share, 16 * share * crowding]
    moves = [rho, jnp.tanh(4 * rho), jnp.log1p(rows * rho**2) / 2, 3 * rho / dim**0.5]
    return jnp.array([*budget, *moves, 6 * crowding - 1.5, 1])


def _with_radii(blocks: Blocks, features: Float[Array, " _"], state: State) -> State:
    h = jnp.concatenate([features, jax.nn.silu(blocks.dense("radii/hidden", features))])
    settings = blocks.readout("radii/settings", h, state.settings.size).reshape(blocks.heads, -1)
    return State(
        state.rows + blocks.readout("radii/rows", h, blocks.width)[None],
        state.summary + blocks.readout("radii/summary", h, blocks.width),
        state.doubt + blocks.readout("radii/doubt", h, blocks.heads)[:, None],
        state.settings + settings,
    )
