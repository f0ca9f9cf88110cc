"""The cheapest assignment by shortest augmenting paths, as one loop that suits an accelerator.

The usual form nests a search, and a walk back along its path, in a loop over the rows. The host
waits at every turn of those, and a batch waits at every row for its slowest search. Here a turn is
one step of whatever each problem has reached, and the host is asked only after many turns.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

TURNS_PER_WAIT = 64
NONE = -1


class Search(NamedTuple):
    """Dijkstra's search from one unassigned row. Each vector has an entry for each column."""

    row: Int[Array, ""]
    owner: Int[Array, " n"]
    price: Float[Array, " n"]
    distance: Float[Array, " n"]
    settled: Bool[Array, " n"]
    previous: Int[Array, " n"]
    """The column before this one on its shortest path."""
    walker: Int[Array, ""]
    """Once a free column is found: the column that the walk back has reached."""


def cheapest_columns(cost: Float[Array, "n n"]) -> Int[Array, " n"]:
    """The column of each row. Every turn makes progress, so it ends whatever the costs are."""
    size, columns = len(cost), jnp.arange(len(cost))

    def begun(row: Array, owner: Array, price: Array) -> Search:
        unknown = jnp.full(size, NONE)
        return Search(row, owner, price, cost[row] - price, unknown > 0, unknown, unknown[0])

    def searched(now: Search) -> Search:
        # Even a distance that is not finite must come before those of the settled columns.
        open_distance = jnp.where(now.settled, jnp.inf, jnp.nan_to_num(now.distance, posinf=1e38))
        nearest = open_distance.argmin()
        least, holder = open_distance[nearest], now.owner[nearest]
        reduced = cost[holder] - now.price
        further = least + reduced - reduced[nearest]
        settled = now.settled | (columns == nearest)
        shorter = ~settled & (further < now.distance) & (holder != NONE)
        return now._replace(
            price=now.price + jnp.where(now.settled & (holder == NONE), now.distance - least, 0),
            distance=jnp.where(shorter, further, now.distance),
            settled=settled,
            previous=jnp.where(shorter, nearest, now.previous),
            walker=jnp.where(holder == NONE, nearest, NONE),
        )

    def walked(now: Search) -> Search:
        before = now.previous[now.walker]
        taker = jnp.where(before == NONE, now.row, now.owner[before])
        owner = jnp.where(columns == now.walker, taker, now.owner)
        further = now._replace(owner=owner, walker=before)
        return _either(before == NONE, begun(now.row + 1, owner, now.price), further)

    def turn(_: Array, now: Search) -> Search:
        return _either(
            now.row == size, now, _either(now.walker == NONE, searched(now), walked(now))
        )

    last = jax.lax.while_loop(
        lambda now: now.row < size,
        lambda now: jax.lax.fori_loop(0, TURNS_PER_WAIT, turn, now),
        begun(jnp.zeros((), int), jnp.full(size, NONE), jnp.zeros(size, cost.dtype)),
    )
    return (last.owner[None] == columns[:, None]).argmax(1)


def _either(condition: Array, first: Search, second: Search) -> Search:
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), first, second)
