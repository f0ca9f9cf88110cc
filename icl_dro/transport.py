"""Optimal transport between sets of points. Unless a cost is given, it is the squared distance.

This is the only module that imports ott. It does so on first use, because the import is slow and
TV runs never need it.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

SINKHORN_ITERATIONS = 100
PRICE_ITERATIONS = 40


class Plan(NamedTuple):
    logits: Float[Array, "n n"]
    """Row i, through a softmax, says where source point i sends its mass."""
    converged: Bool[Array, ""]


def assignment(
    source: Float[Array, "n D"], target: Float[Array, "n D"], rows: Bool[Array, " n"]
) -> Int[Array, " n"]:
    """The target of each source point under the cheapest matching of the unmasked rows."""
    cost = _centred_cost(source, target, rows)
    # Masked points pair off among themselves for nothing, and with others at the highest price.
    padding = jnp.where(rows[:, None] == rows[None], 0, cost.max() - cost.min())
    cost = jnp.where(rows[:, None] & rows[None], cost - cost.min(), padding)
    return matching(cost)


def matching(cost: Float[Array, "n n"]) -> Int[Array, " n"]:
    """The column of each row under the cheapest assignment."""
    from ott.geometry.geometry import Geometry
    from ott.tools.unreg import hungarian

    sources, targets = hungarian(Geometry(cost_matrix=_priced(cost)))[1].paired_indices
    return targets[jnp.argsort(sources)]


def cost_by_linear_program(cost: Float[np.ndarray, "n m"]) -> float:
    """The cheapest plan between uniform laws of any two sizes, on the host."""
    from scipy import optimize, sparse

    (n, m), unit = cost.shape, max(cost.max(), 1e-300)
    sums = [
        sparse.kron(sparse.eye(n), np.ones((1, m))),
        sparse.kron(np.ones((1, n)), sparse.eye(m)),
    ]
    # In whole numbers of 1 / nm, the masses are exact.
    masses = np.r_[np.full(n, m), np.full(m, n)]
    plan = optimize.linprog(cost.ravel() / unit, A_eq=sparse.vstack(sums), b_eq=masses)
    return float(unit * plan.fun / (n * m))


@jax.numpy_rank_promotion("allow")  # ott relies on it.
def sinkhorn_plan(
    source: Float[Array, "n D"],
    target: Float[Array, "n D"],
    rows: Bool[Array, " n"],
    regularisation: float,
) -> Plan:
    """The entropic plan. `regularisation` is relative to the spread of the costs."""
    from ott.geometry.geometry import Geometry
    from ott.solvers import linear

    cost = _centred_cost(source, target, rows)
    cost /= cost.std(where=rows[:, None] & rows[None]) + 1e-12
    weights = rows / rows.sum()
    solution = linear.solve(
        Geometry(cost_matrix=cost, epsilon=regularisation),
        weights,
        weights,
        threshold=1e-2,
        max_iterations=SINKHORN_ITERATIONS,
    )
    logits = jnp.where(rows[None], (solution.g[None] - cost) / regularisation, -jnp.inf)
    return Plan(logits, jnp.asarray(solution.converged))


def _centred_cost(
    source: Float[Array, "n D"], target: Float[Array, "n D"], rows: Bool[Array, " n"]
) -> Float[Array, "n n"]:
    """-s.t between the centred sets, which has the same optimal plans as |s - t|^2.

    The two differ by a factor and by terms that depend on one point, which no plan can change.
    """

    def centre(points: Array) -> Array:
        return jnp.where(rows[:, None], points - points.mean(0, where=rows[:, None])[None], 0)

    return -jnp.matmul(centre(source), centre(target).T, precision="highest")


def _priced(cost: Float[Array, "n n"]) -> Float[Array, "n n"]:
    """`cost` plus a rough dual price for each column, which leaves the best matching as it is.

    At these prices most rows prefer different columns. That shortens the Hungarian method's
    sequential searches, which are slow on any hardware, for a few parallel matrix scalings.
    """
    cost -= cost.min(1, keepdims=True)
    cost -= cost.min(0, keepdims=True)
    temperature = 0.03 * cost.std() + 1e-12
    kernel = jnp.exp(-cost / temperature) + 1e-20
    transposed = kernel.T

    def balance(_: Array, scaling: Array) -> Array:
        # Sums down columns, which XLA runs faster than a batch of small matrix products.
        return 1 / (kernel / (transposed * scaling[:, None]).sum(0)[:, None]).sum(0)

    scaling = jax.lax.fori_loop(0, PRICE_ITERATIONS, balance, jnp.ones(len(cost)))
    return cost - temperature * jnp.log(scaling)[None]
