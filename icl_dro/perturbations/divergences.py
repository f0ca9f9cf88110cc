"""Sinkhorn and MMD balls: move along the W2 path until the chosen distance equals rho."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from icl_dro.core.predictor import Scalar
from icl_dro.perturbations.tvw import TVW
from icl_dro.perturbations.wasserstein import Points

Kept = Bool[Array, " n"]
Distance = Callable[[Points], Float[Array, ""]]

BISECTIONS = 7
MEDIAN_BISECTIONS = 20
SINKHORN_SHARE = 0.1
KERNEL_FLOOR = 1e-30
SINKHORN_ITERATIONS, SYMMETRIC_ITERATIONS = 20, 6
MOST_MISPLACED_MASS, MOST_SINKHORN_ITERATIONS = 0.05, 5000


class Sinkhorn(TVW):
    """`TVW` with the move measured by a Sinkhorn divergence.

    Args:
        epsilon: The share of the rows that is replaced.
        rho: The root of the Sinkhorn divergence between the clean rows and the moved ones.

    The keywords are those of `TotalVariation` and `Wasserstein`.
    """

    @property
    def title(self) -> str:
        return self.titled("Sinkhorn")

    def delta(self, z: Points, move: Points, rows: Kept, rho: Scalar) -> Float[Array, ""]:
        return to_radius(sinkhorn_distance(z, rows), z, move, rho)


class MMD(TVW):
    """`TVW` with the move measured by a maximum mean discrepancy.

    Args:
        epsilon: The share of the rows that is replaced.
        rho: The maximum mean discrepancy between the clean rows and the moved ones.

    The keywords are those of `TotalVariation` and `Wasserstein`.
    """

    @property
    def title(self) -> str:
        return self.titled("MMD")

    def delta(self, z: Points, move: Points, rows: Kept, rho: Scalar) -> Float[Array, ""]:
        return to_radius(mmd_distance(z, rows), z, move, rho)


def sinkhorn_distance(clean: Points, rows: Kept) -> Distance:
    """The root of the debiased Sinkhorn divergence from `clean`, for the squared distance.

    The regularisation is a tenth of the mean squared distance between two of the clean rows.
    A general solver would take most of a training step. Here the clouds are centred, which takes
    |mean - mean'|^2 out exactly, and each solve starts from a cloud's potential against itself.
    The distance is NaN if the solve does not converge.
    """
    mass = rows / rows.sum()
    regularisation = SINKHORN_SHARE * _squared(clean, clean).mean(where=_pairs(rows)) + 1e-12

    def centred(points: Points) -> Points:
        return points - (mass @ points)[None]

    def cost(a: Points, b: Points) -> Float[Array, "n n"]:
        return _squared(centred(a), centred(b)) / regularisation

    def kernel(a: Points, b: Points) -> Float[Array, "n n"]:
        return jnp.exp(-cost(a, b)) + KERNEL_FLOOR

    def against_itself(points: Points) -> Float[Array, " n"]:
        gibbs, scaling = kernel(points, points) * mass[:, None], jnp.ones_like(mass)
        for _ in range(SYMMETRIC_ITERATIONS):
            # A masked row's scaling would overflow if no other row were near it.
            scaling = jnp.where(rows, jnp.sqrt(scaling / (gibbs * scaling[:, None]).sum(0)), 1)
        return scaling

    own = against_itself(clean)

    def solved(moved: Points) -> tuple[Float[Array, ""], Array, Array]:
        """The divergence between the centred clouds, and the plans to `moved` from both."""
        gibbs, theirs = kernel(clean, moved), against_itself(moved)
        forward, backward = gibbs * mass[:, None], gibbs.T * mass[:, None]

        def balance(_: Array, scalings: tuple[Array, Array]) -> tuple[Array, Array]:
            v = 1 / (forward * scalings[0][:, None]).sum(0)
            return 1 / (backward * v[:, None]).sum(0), v

        u, v = jax.lax.fori_loop(0, SINKHORN_ITERATIONS, balance, (own, theirs))
        # Mass that misses its column, or that only the kernel's floor lets through.
        misplaced = mass @ abs(v * (forward * u[:, None]).sum(0) - 1)
        misplaced += KERNEL_FLOOR * (mass @ u) * (mass @ v)
        gain = _further_gain(cost(clean, moved), mass, jnp.log(u), jnp.log(v), misplaced)
        shape = regularisation * ((jnp.log(u / own) + jnp.log(v / theirs)).mean(where=rows) + gain)
        within = jnp.outer(mass * theirs, mass * theirs) * kernel(moved, moved)
        return shape, jnp.outer(mass * u, mass * v) * gibbs, within

    def distance(moved: Points) -> Float[Array, ""]:
        # By Danskin's theorem, the gradient is that of the costs under fixed plans.
        shape, across, within = solved(jax.lax.stop_gradient(moved))
        costs = (across * cost(clean, moved) - within * cost(moved, moved) / 2).sum()
        shape += regularisation * (costs - jax.lax.stop_gradient(costs))
        return jnp.sqrt(jnp.maximum(shape, 0) + ((mass @ (moved - clean)) ** 2).sum())

    return distance


def mmd_distance(clean: Points, rows: Kept) -> Distance:
    """MMD from `clean` in the kernel exp(-|z - z'|^2 / 2 h^2), at its rows' median distance h."""
    mass, squared, pairs = rows / rows.sum(), _squared(clean, clean), _pairs(rows)

    def quantile(rank: Array) -> Array:
        """By bisection, since sorting every pair is slow."""

        def halve(done: Array, level: Array) -> Array:
            enough = (pairs & (squared <= level)).sum() >= rank
            return level + jnp.where(enough, -0.25, 0.25) * squared.max() * 0.5**done

        return jnp.sqrt(jax.lax.fori_loop(0, MEDIAN_BISECTIONS, halve, squared.max() / 2))

    width = jax.vmap(quantile)(pairs.sum() / 2 + jnp.array([0, 1])).mean() + 1e-12

    def mean_kernel(a: Points, b: Points) -> Float[Array, ""]:
        return mass @ jnp.expm1(-_squared(a, b) / (2 * width**2)) @ mass

    own = mean_kernel(clean, clean)
    return lambda z: jnp.sqrt(jnp.maximum(own + mean_kernel(z, z) - 2 * mean_kernel(clean, z), 0))


def to_radius(distance: Distance, z: Points, move: Points, rho: Scalar) -> Float[Array, ""]:
    """By bisection. It is 1 if the end of the path is nearer than rho."""

    def halve(done: Array, ends: Float[Array, "2 2"]) -> Float[Array, "2 2"]:
        """Each end is a delta and its distance. The first turn measures the end of the path."""
        delta = jnp.where(done == 0, 1, ends[:, 0].mean())
        point = jnp.stack([delta, distance(z + delta * move)])
        over = ~(point[1] <= rho)  # A solve fails far out, if at all.
        return jnp.where(jnp.stack([~over, over | (done == 0)])[:, None], point[None], ends)

    (near, low), (far, high) = jax.lax.fori_loop(0, 1 + BISECTIONS, halve, jnp.zeros((2, 2)))
    return near + (far - near) * (rho - low) / jnp.maximum(high - low, 1e-12)


def _further_gain(
    cost: Float[Array, "n n"], mass: Array, f: Array, g: Array, misplaced: Array
) -> Float[Array, ""]:
    """How far the dual value rises from potentials f and g as they converge; NaN if they do not.

    This iterates in logarithms, which is slower than with a kernel but works for any costs.
    """

    def unfinished(state: tuple[Array, ...]) -> Array:
        return (state[2] > MOST_MISPLACED_MASS) & (state[3] < MOST_SINKHORN_ITERATIONS)

    def balance(state: tuple[Array, ...]) -> tuple[Array, ...]:
        g = -jax.nn.logsumexp(state[0][:, None] - cost, 0, mass[:, None])
        f = -jax.nn.logsumexp(g[None] - cost, 1, mass[None])
        return f, g, abs(jnp.expm1(state[0] - f)).mean(where=mass > 0), state[3] + 1

    start: tuple[Array, ...] = (f, g, misplaced, jnp.int32(0))
    new_f, new_g, left, _ = jax.lax.while_loop(unfinished, balance, start)
    return jnp.where(left <= MOST_MISPLACED_MASS, mass @ (new_f - f + (new_g - g)), jnp.nan)


def _squared(a: Points, b: Points) -> Float[Array, "n n"]:
    return jnp.maximum((a**2).sum(1)[:, None] + (b**2).sum(1)[None] - 2 * a @ b.T, 0)


def _pairs(rows: Kept) -> Bool[Array, "n n"]:
    return rows[:, None] & rows[None] & ~jnp.eye(len(rows), dtype=bool)
