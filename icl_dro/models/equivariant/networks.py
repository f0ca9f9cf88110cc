"""The equivariant transformer's network for each kind of action. They share their layers."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from icl_dro.core import actions
from icl_dro.core.arrays import squash
from icl_dro.models.equivariant.embedding import ColumnEmbedding, Embedding
from icl_dro.models.equivariant.layers import Block, Context, Mix, Tokens, soft_norm

Rows = Float[Array, "t d"]
"""The context's rows, and then the queries."""
Labels = Float[Array, " k"]
Mask = Bool[Array, " k"]
Shown = dict[str, Array]

FIRST_SHARPNESS, SHARPNESS_RATE, SHARE_GAIN = 4.0, 4.0, 4.0


class Network(nn.Module):
    """An action at every token. There is a `key` in training only, and `dims` may be given then."""

    model: Any

    @nn.nowrap
    def through_blocks(self, first: Tokens, context: Context, key: Any) -> tuple[Tokens, Shown]:
        model = self.model
        blocks = nn.scan(
            Block,
            variable_axes={"params": 0},
            split_rngs={"params": True},
            in_axes=(nn.broadcast, 0),
            length=model.layers,
            # A rolled loop compiles sooner, but copies every activation that a gradient needs.
            unroll=1 if key is None else model.layers,
        )(model.heads, model.hidden, model.by_column, model.dim, model.dropout, name="blocks")
        keys = None if key is None else jax.random.split(key, model.layers)
        last, (states, attention) = blocks(first, context, keys)
        hidden = jnp.concatenate([first.scalars[None], states]).swapaxes(1, 2)
        return soft_norm(last, context), {"hidden": hidden, "attention": attention.swapaxes(2, 3)}


class ForLabels(Network):
    """Every layer adds a bounded change, and the read-out sees a normed token. So an output lies
    within a fixed multiple of the labels' spread from their mean, whatever the prompt.
    """

    @nn.nowrap
    def outputs(
        self, x: Rows, y: Labels, mask: Mask, key: Any, count: int
    ) -> tuple[Float[Array, "t count"], Shown]:
        model = self.model
        embed = Embedding(model.vectors, model.width, model.by_column, model.dim, name="read_in")
        first, context, labels = embed(x, y, mask)
        last, shown = self.through_blocks(first, context, key)
        outputs = Mix(count + 1, nn.initializers.zeros, name="read_out")(last.scalars)
        spread = (mask & (y != 0)).any() * labels.spread
        shown |= {"log_expected_error": outputs[-1]}
        return labels.mean[0, 0] + spread * outputs[:-1].T, shown

    @nn.compact
    def __call__(self, x: Rows, y: Labels, mask: Mask, key: Any, dims: Any) -> tuple[Array, Shown]:
        outputs, shown = self.outputs(x, y, mask, key, self.model.action.size(x.shape[1]))
        return self.model.action.made_of(outputs), shown


class _ForOneArm(ForLabels):
    @nn.compact
    def __call__(self, x: Rows, y: Labels, mask: Mask, key: Any, dims: Any) -> tuple[Array, Shown]:
        scores, shown = self.outputs(x, y, mask, key, 1)
        growth = self.param("sharpness", nn.initializers.zeros, ())
        return FIRST_SHARPNESS * jnp.exp(SHARPNESS_RATE * growth) * scores[:, 0], shown


class ForArms(Network):
    """One network scores every arm, each from the rows in which it was taken."""

    def setup(self) -> None:
        each = nn.vmap(
            _ForOneArm,
            in_axes=(0, 0, 0, None, None),
            variable_axes={"params": None},
            split_rngs={"params": False},
        )
        self.arm = each(self.model)
        # The optimiser finds the blocks' matrices by the start of their names.
        nn.share_scope(self, self.arm)

    def __call__(self, x: Rows, y: Labels, mask: Mask, key: Any, dims: Any) -> tuple[Array, Shown]:
        arms, features, k = self.model.action, x[:, actions.Arms.LOGGED :], len(y)
        taken = (arms.taken(x[:k]) & mask[:, None]).T
        features, y = features / _size(features[:k], mask[:, None]), y / _size(y, mask)
        # Training gives an arm at most twice its even share of the rows, in a third of the time.
        room = k if key is None else 2 * k // arms.length + 1
        rows = jnp.argsort(~taken, axis=1, stable=True)[:, :room]
        own = jax.vmap(lambda places: jnp.concatenate([features[places], features[k:]]))(rows)
        logits, shown = self.arm(own, y[rows], jnp.take_along_axis(taken, rows, 1), key, None)
        logits = jnp.pad(logits[:, rows.shape[1] :], ((0, 0), (k, 0)))
        return arms.made_of(logits.T), shown


class ForShares(Network):
    """The answer depends on neither the unit of x nor a constant that is added to all of it."""

    @nn.compact
    def __call__(self, x: Rows, y: Labels, mask: Mask, key: Any, dims: Any) -> tuple[Array, Shown]:
        model = self.model
        first, context, _ = ColumnEmbedding(model.vectors, model.width, name="read_in")(
            x, mask, dims
        )
        last, shown = self.through_blocks(first, context, key)
        logits = SHARE_GAIN * Mix(1, nn.initializers.zeros, name="read_out")(last.vectors)[0].T
        return jax.nn.softmax(logits, where=dims[None]), shown


class ForMoments(Network):
    """It corrects the context's own means and standard deviations, whose units it is told."""

    @nn.compact
    def __call__(self, x: Rows, y: Labels, mask: Mask, key: Any, dims: Any) -> tuple[Array, Shown]:
        embed = ColumnEmbedding(self.model.vectors, self.model.width, name="read_in")
        first, context, (mean, sd) = embed(x, mask, dims)
        units = jnp.stack([2 * squash(mean / 2), squash(jnp.log(sd))]) * dims[None, :, None]
        vectors = first.vectors + Mix(self.model.vectors, name="units")(units) / 2
        last, shown = self.through_blocks(first._replace(vectors=vectors), context, key)
        shift, stretch = Mix(2, nn.initializers.zeros, name="read_out")(last.vectors) / 2
        return jnp.concatenate([mean + sd * shift, sd * jnp.exp(stretch)]).T, shown


NETWORKS: dict[type, type[Network]] = {
    actions.Arms: ForArms,
    actions.Shares: ForShares,
    actions.MeanAndSd: ForMoments,
}
"""Any other action takes `ForLabels`."""


def _size(values: Array, known: Array) -> Float[Array, ""]:
    size = jnp.nan_to_num(abs(values).mean(where=known))
    return jnp.where(size > 0, size, 1)
