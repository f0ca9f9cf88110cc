"""The exact posterior mean over all trees that split on the signs of the inputs."""

import functools
import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_batching import sequential_vmap
from jaxtyping import Array, Float, Int

from icl_dro.baselines.screening import GAIN, screen
from icl_dro.core.errors import UsageError
from icl_dro.core.predictor import Inputs, Labels, Mask, Predictions, Queries, Scalar, clear_masked

MOST_LEAVES = 1_000_000


def tree_average(
    depth: int,
    x: Inputs,
    y: Labels,
    x_query: Queries,
    mask: Mask | None = None,
    cut: Scalar = 3.0,
    noise: Scalar = 0.5,
    gain: Scalar = GAIN,
) -> Predictions:
    """Fitted to the screened rows, with uniform splits and leaves that hold N(0, d)."""
    x, y, kept = clear_masked(x, y, screen(x, mask, cut))
    dim = x.shape[1]
    if 2 * dim * math.comb(2 * dim + depth - 2, depth - 1) > MOST_LEAVES:
        raise UsageError(f"depth {depth} on {dim} coordinates gives over {MOST_LEAVES:,} leaves")
    rows, queries = (jnp.concatenate([z.T > 0, z.T <= 0]).astype(y.dtype) for z in (x, x_query))

    # The leaves of a whole batch would not fit in memory. `sequential_vmap` has no derivative.
    mean = functools.partial(_posterior_mean, depth)
    in_turn = jax.custom_jvp(lambda *arrays: sequential_vmap(mean)(*arrays))
    in_turn.defjvp(functools.partial(jax.jvp, mean))
    return gain * in_turn(rows * kept[None], y, queries, jnp.asarray(noise, y.dtype) ** 2)


def _posterior_mean(
    depth: int,
    rows: Float[Array, "answers k"],
    y: Labels,
    queries: Float[Array, "answers q"],
    variance: Float[Array, ""],
) -> Predictions:
    """`rows` and `queries` hold a 1 where a point gives an answer, such as "x_3 is positive".

    Subtrees are independent given their paths, so the sum over trees goes from the leaves upwards.
    """
    (parents, children), penalty = _paths(len(rows), depth), variance / (len(rows) // 2)
    inside = math.prod((rows[answer] for answer in parents.T), start=jnp.ones_like(y)[None])
    counts, sums = inside @ rows.T + penalty, inside @ (rows * y[None]).T
    # The terms that every tree shares are left out. An empty leaf has a log evidence of zero.
    evidence, chances = _split((sums**2 / counts / variance - jnp.log(counts / penalty)) / 2)
    means = chances * sums / counts @ queries
    for below in reversed(children):
        evidence, chances = _split(evidence[below])
        means = jnp.einsum("na,naq,aq->nq", chances, means[below], queries)
    return means[0]


def _split(
    evidence: Float[Array, "nodes answers"],
) -> tuple[Float[Array, " nodes"], Float[Array, "nodes answers"]]:
    """From the children's log evidence: each node's, and the chance that it has each child."""
    by_question = jnp.add(*jnp.split(evidence, 2, axis=1))
    return jax.nn.logsumexp(by_question, 1), jnp.tile(jax.nn.softmax(by_question), 2)


@functools.cache
def _paths(
    answers: int, depth: int
) -> tuple[Int[np.ndarray, "nodes levels"], list[Int[np.ndarray, "_ answers"]]]:
    """The paths to the leaves' parents, and for each level above them, each answer's child.

    The order of a path's answers does not matter, so only sorted paths are kept.
    """
    levels = [[*itertools.combinations_with_replacement(range(answers), n)] for n in range(depth)]
    index = {path: i for level in levels for i, path in enumerate(level)}
    children = [
        np.array([[index[tuple(sorted((*path, a)))] for a in range(answers)] for path in level])
        for level in levels[:-1]
    ]
    return np.array(levels[-1], int), children
