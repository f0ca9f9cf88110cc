"""How rows become tokens, and which tokens each one may attend to."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from icl_dro.core.predictor import Inputs, Labels, Mask, Queries, clear_masked


class Sequence(NamedTuple):
    tokens: Float[Array, "t features"]
    visible: Bool[Array, "t t"]
    """Whether the token of this row may attend to the token of this column."""
    labels: Float[Array, " t"] | None = None
    positions: Int[Array, " t"] | None = None
    edits: Any = None
    """For experiments: a pytree with a leading axis of layers. Each slice is a function, which is
    applied to the states as they enter that layer.
    """


class Layout:
    def length(self, rows: int) -> int:
        return rows

    def prefixes(self, x: Inputs, y: Labels) -> tuple[Sequence, slice]:
        """The sequence that predicts each row from those before it, and where the answers are."""
        raise NotImplementedError

    def prompt(self, x: Inputs, y: Labels, x_query: Queries, mask: Mask) -> Sequence:
        """The context's tokens, then one for each query. No token sees another that is a query."""
        raise NotImplementedError

    def row_tokens(self, rows: int) -> tuple[Int[Array, " k"], Int[Array, " k"]]:
        """For each row of a prompt: the token that holds its label, and the first to read it."""
        return jnp.arange(rows), jnp.arange(rows)


class OnePerRow(Layout):
    """A token holds x alone and attends to earlier rows only. Its label enters keys and values.

    So one token is both the query for its own label and a row of context for later tokens, and what
    it has worked out about its row as a query, such as the label to expect, is there for them too.
    """

    def prefixes(self, x: Inputs, y: Labels) -> tuple[Sequence, slice]:
        return Sequence(x, jnp.tri(len(x), k=-1, dtype=bool), y / x.shape[1] ** 0.5), slice(None)

    def prompt(self, x: Inputs, y: Labels, x_query: Queries, mask: Mask) -> Sequence:
        x, y, _ = clear_masked(x, y, mask)
        padding = (0, len(x_query))
        visible = jnp.tri(len(x) + len(x_query), k=-1, dtype=bool) & jnp.pad(mask, padding)[None]
        labels = jnp.pad(y, padding) / x.shape[1] ** 0.5
        return Sequence(jnp.concatenate([x, x_query]), visible, labels)

    def row_tokens(self, rows: int) -> tuple[Int[Array, " k"], Int[Array, " k"]]:
        return jnp.arange(rows), jnp.arange(rows) + 1


class Together(Layout):
    """A token holds x, y and whether y is known. Every token attends to the whole context."""

    def rows(self, x: Inputs, y: Labels, known: Mask) -> Sequence:
        """The rows that are not `known` are queries."""
        labels = jnp.where(known, y, 0) / x.shape[1] ** 0.5
        visible = jnp.broadcast_to(known[None], (len(x), len(x)))
        return Sequence(jnp.column_stack([x, labels, ~known]), visible)

    def prefixes(self, x: Inputs, y: Labels) -> tuple[Sequence, slice]:
        """Only for the shapes: each prefix needs a pass of its own."""
        return self.rows(x, y, jnp.ones(len(y), bool)), slice(None)

    def prompt(self, x: Inputs, y: Labels, x_query: Queries, mask: Mask) -> Sequence:
        (x, y, _), padding = clear_masked(x, y, mask), (0, len(x_query))
        return self.rows(jnp.concatenate([x, x_query]), jnp.pad(y, padding), jnp.pad(mask, padding))


class Alternating(Layout):
    """x and (y, 0, ..., 0) are separate tokens with positions, as in Garg et al. (2022)."""

    def length(self, rows: int) -> int:
        return 2 * rows

    def prefixes(self, x: Inputs, y: Labels) -> tuple[Sequence, slice]:
        """Nothing reads the last label, but a GPU would pad an odd length in every product."""
        return _causal(self._tokens(x, y)), slice(None, None, 2)

    def prompt(self, x: Inputs, y: Labels, x_query: Queries, mask: Mask) -> Sequence:
        tokens = self._tokens(*clear_masked(x, y, mask)[:2])
        return _with_queries(tokens, jnp.repeat(mask, 2), x_query)

    def row_tokens(self, rows: int) -> tuple[Int[Array, " k"], Int[Array, " k"]]:
        return 2 * jnp.arange(rows) + 1, 2 * jnp.arange(rows) + 1

    def _tokens(self, x: Inputs, y: Labels) -> Float[Array, "2*k d"]:
        labels = jnp.pad(y[:, None], ((0, 0), (0, x.shape[1] - 1)))
        return jnp.stack([x, labels], axis=1).reshape(2 * len(x), x.shape[1])


class Unlabelled(Layout):
    """For moments: an empty token, then (x, 1) for each row. Each gives the estimate so far."""

    def prefixes(self, x: Inputs, y: Labels) -> tuple[Sequence, slice]:
        return _causal(self._tokens(x)[:-1]), slice(None)

    def prompt(self, x: Inputs, y: Labels, x_query: Queries, mask: Mask) -> Sequence:
        """There are no queries. The last token is that of the last unmasked row."""
        kept = jnp.pad(mask, (1, 0), constant_values=True)
        tokens = jnp.where(kept[:, None], self._tokens(x), 0)
        order = jnp.argsort(kept, stable=True)
        return _with_queries(tokens[order], kept[order], tokens[:0])

    def row_tokens(self, rows: int) -> tuple[Int[Array, " k"], Int[Array, " k"]]:
        return jnp.arange(rows) + 1, jnp.arange(rows) + 1

    def _tokens(self, x: Inputs) -> Float[Array, "k+1 d+1"]:
        return jnp.pad(jnp.pad(x, ((0, 0), (0, 1)), constant_values=1), ((1, 0), (0, 0)))


def _causal(tokens: Float[Array, "t features"]) -> Sequence:
    return Sequence(tokens, jnp.tri(len(tokens), dtype=bool), positions=jnp.arange(len(tokens)))


def _with_queries(
    tokens: Float[Array, "t features"], kept: Bool[Array, " t"], queries: Float[Array, "q features"]
) -> Sequence:
    """Masked tokens take no position, and every query stands where the next token would."""
    kept = jnp.pad(kept, (0, len(queries)))
    visible = (jnp.tri(len(kept), dtype=bool) & kept[None]) | jnp.eye(len(kept), dtype=bool)
    return Sequence(jnp.concatenate([tokens, queries]), visible, positions=kept.cumsum() - kept)
