"""Optimal transport between sets of points. Unless a cost is given, it is the squared distance.

This is the only module that imports ott. It does so on first use, because the import is slow and
TV runs never need it. `exact_distance` runs on the host in float64, and the rest on the device.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from icl_dro.core.augmenting import cheapest_columns
from icl_dro.core.errors import UsageError

# Only a limit: at the default regularisation, most plans converge within a hundred.
SINKHORN_ITERATIONS = 20_000
PRICE_ITERATIONS = 40
SMALLEST_TRUSTED_COST = 1e-3


class Plan(NamedTuple):
    logits: Float[Array, "n n"]
    """Row i, through a softmax, says where source point i sends its mass. NaN unless converged."""
    converged: Bool[Array, ""]


def assignment(
    source: Float[Array, "n D"], target: Float[Array, "n D"], rows: Bool[Array, " n"]
) -> Int[Array, " n"]:
    """The target of each source point under the cheapest matching of the unmasked rows.

    If one of those rows is not finite, every target is n, as in `matching`.
    """
    cost = _centred_cost(source, target, rows)
    # Masked points pair off among themselves for nothing, and with others at the highest price.
    padding = jnp.where(rows[:, None] == rows[None], 0, cost.max() - cost.min())
    cost = jnp.where(rows[:, None] & rows[None], cost - cost.min(), padding)
    return matching(cost)


def matching(cost: Float[Array, "n n"]) -> Int[Array, " n"]:
    """The column of each row under the cheapest assignment, to the rounding of the largest cost.

    If a cost is not finite, every column is n, which `.at[].get(mode="fill")` reads as NaN.
    """
    priced = _priced(_at_unit_size(jax.lax.stop_gradient(cost)))
    columns = jax.lax.platform_dependent(priced, cpu=_hungarian, default=cheapest_columns)
    return jnp.where(jnp.isfinite(priced).all(), columns, len(cost))


def _hungarian(cost: Float[Array, "n n"]) -> Int[Array, " n"]:
    from ott.geometry.geometry import Geometry
    from ott.tools.unreg import hungarian

    sources, targets = hungarian(Geometry(cost_matrix=cost))[1].paired_indices
    return targets[jnp.argsort(sources)]


def exact_distance(distances: Float[np.ndarray, "n m"], p: float = 1) -> float:
    """W_p between uniform laws of any two sizes, given the distances between their points.

    Beside a far point or at a high power, the costs that decide the plan are lost in the rounding
    of the largest. So while a plan's cost is small in the current unit, its longest move becomes
    the unit and the problem is solved again.
    """
    unit = distances.max()
    if not np.isfinite(unit):
        raise UsageError(f"a distance or a cost is {unit}: rescale the data")
    while unit > 0:
        # The last plan costs at most 1, and any move carries at least 1 / nm of the mass. So the
        # best plan has no move that costs more than nm, and a cap above that changes nothing.
        with np.errstate(over="ignore"):
            cost = np.minimum((distances / unit) ** p, 2 * distances.size)
        moves, masses = _cheapest_plan(cost)
        total, longest = masses @ cost[moves], distances[moves].max()
        if total > SMALLEST_TRUSTED_COST or longest >= unit:
            return float(unit * total ** (1 / p))
        unit = longest
    return 0.0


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
    converged = jnp.asarray(solution.converged)
    return Plan(jnp.where(converged, logits, jnp.nan), converged)


def _cheapest_plan(
    cost: Float[np.ndarray, "n m"],
) -> tuple[tuple[np.ndarray, ...], Float[np.ndarray, " moves"]]:
    """The rows and columns of the best plan's moves, and the mass that each one carries."""
    from scipy import optimize, sparse

    (n, m), size = cost.shape, max(cost.shape)
    if size % n == size % m == 0:
        rows, columns = optimize.linear_sum_assignment(
            cost.repeat(size // n, 0).repeat(size // m, 1)
        )
        return (rows // (size // n), columns // (size // m)), np.full(size, 1 / size)
    sums = [
        sparse.kron(sparse.eye(n), np.ones((1, m))),
        sparse.kron(np.ones((1, n)), sparse.eye(m)),
    ]
    # In whole numbers of 1 / nm, the masses are exact.
    solution = optimize.linprog(
        cost.ravel(),
        A_eq=sparse.vstack(sums),
        b_eq=np.r_[np.full(n, m), np.full(m, n)],
        options={"dual_feasibility_tolerance": 1e-10},
    )
    if not solution.success:
        raise RuntimeError(f"transport between {n} and {m} points failed: {solution.message}")
    plan = solution.x.round().reshape(n, m) / (n * m)
    return plan.nonzero(), plan[plan.nonzero()]


def _centred_cost(
    source: Float[Array, "n D"], target: Float[Array, "n D"], rows: Bool[Array, " n"]
) -> Float[Array, "n n"]:
    """-s.t between the centred sets, which has the same optimal plans as |s - t|^2.

    The two differ by a factor and by terms that depend on one point, which no plan can change.
    """

    def centre(points: Array) -> Array:
        middle = points.mean(0, where=rows[:, None])
        return _at_unit_size(jnp.where(rows[:, None], points - middle[None], 0))

    return -jnp.matmul(centre(source), centre(target).T, precision="highest")


def _at_unit_size(values: Float[Array, "n m"]) -> Float[Array, "n m"]:
    """Scaled so that products neither overflow nor vanish, by a power of two, which is exact."""
    return values * jnp.ldexp(1.0, -jnp.frexp(abs(values).max())[1].clip(max=126))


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
