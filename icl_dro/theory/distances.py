"""Exact Wasserstein distances between sets of rows, and between sets of tasks."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from icl_dro import transport
from icl_dro.errors import UsageError
from icl_dro.theory.samples import Sample, points, same_dimension

# Of the cost matrices in one call. It bounds the memory, however many pairs there are.
ENTRIES_PER_CPU_CALL, ENTRIES_PER_ACCELERATOR_CALL = 2**16, 2**24

Matrix = Float[np.ndarray, "m n"]


def wasserstein(a: Any, b: Any, p: float = 1) -> Any:
    """W_p between the uniform laws on the rows of a [..., n, D] and b [..., m, D].

    It runs on the device if one size divides the other, and otherwise as a linear program on the
    host. Leading axes are broadcast; without any, the result is a float.
    """
    a, b = points("a", a, None), points("b", b, None)
    same_dimension(a=a, b=b)
    if not 1 <= p < np.inf:
        raise UsageError(f"p must be at least 1, and finite, not {p}")
    try:
        places = np.broadcast_arrays(*(_numbered(array.shape[:-2]) for array in (a, b)))
    except ValueError:
        raise UsageError(f"the leading axes do not agree: {a.shape} and {b.shape}") from None
    a, b = a.reshape(-1, *a.shape[-2:]), b.reshape(-1, *b.shape[-2:])
    first, second = (place.ravel() for place in places)
    found = over_pairs(
        lambda index: _between(a[first[index]], b[second[index]], p),
        len(first),
        max(a.shape[1], b.shape[1]) ** 2,
    )
    return found.reshape(places[0].shape) if places[0].ndim else float(found[0])


def batched_wasserstein(batches_a: Any, batches_b: Any) -> float:
    """Equation 9: the mean W1 over all pairs of batches [B, k1, D] and [B', k2, D]."""
    a, b = points("batches_a", batches_a, 3), points("batches_b", batches_b, 3)
    return float(wasserstein(a[:, None], b[None]).mean())


def lifted_wasserstein(tasks_a: Any, tasks_b: Any) -> float:
    """Equation 6: transport between tasks [m, n, D] and [m', n', D], at the cost of their W1."""
    return cheapest(task_costs(tasks_a, tasks_b))


def few_shot_wasserstein(a: Sample, b: Sample) -> float:
    """The lifted distance at the cost of Theorems 3 and 4: W1 of queries plus batched W1."""
    return cheapest(task_costs(a.queries, b.queries) + context_costs(a, b).mean((2, 3)))


def task_costs(tasks_a: Any, tasks_b: Any) -> Matrix:
    a, b = points("tasks_a", tasks_a, 3), points("tasks_b", tasks_b, 3)
    same_dimension(tasks_a=a, tasks_b=b)
    return wasserstein(a[:, None], b[None])


def context_costs(a: Sample, b: Sample) -> Float[np.ndarray, "m m_b batches batches_b"]:
    return wasserstein(a.contexts[:, None, :, None], b.contexts[None, :, None])


def cheapest(costs: Float[np.ndarray, "*batch n m"]) -> Any:
    """The cost of the best plan between uniform laws, for each matrix."""
    flat, (n, m) = costs.reshape(-1, *costs.shape[-2:]), costs.shape[-2:]

    def solve(index: np.ndarray) -> np.ndarray:
        if max(n, m) % min(n, m):
            return _on_host(flat, index)
        square = flat[index].repeat(max(m // n, 1), 1).repeat(max(n // m, 1), 2)
        unit = np.maximum(square.max((1, 2), keepdims=True), 1e-300)
        chosen = np.asarray(_matchings((square / unit).astype(np.float32)))
        return np.take_along_axis(square, chosen[..., None], 2).mean((1, 2))

    found = over_pairs(solve, len(flat), max(n, m) ** 2)
    return found.reshape(costs.shape[:-2]) if costs.ndim > 2 else float(found[0])


def over_pairs(
    solve: Callable[[np.ndarray], np.ndarray], pairs: int, entries: int
) -> Float[np.ndarray, " pairs"]:
    """`solve` on the indices of the pairs, in parts of one size so that it compiles once."""
    on_cpu = jax.default_backend() == "cpu"
    most = max(1, (ENTRIES_PER_CPU_CALL if on_cpu else ENTRIES_PER_ACCELERATOR_CALL) // entries)
    size = min(most, 1 << (pairs - 1).bit_length())
    parts = (np.minimum(start + np.arange(size), pairs - 1) for start in range(0, pairs, size))
    return np.concatenate([solve(part) for part in parts])[:pairs]


def _between(
    a: Float[np.ndarray, "pairs n D"], b: Float[np.ndarray, "pairs m D"], p: float
) -> Float[np.ndarray, " pairs"]:
    """The matching is found in float32, on centred points of unit size, and priced in float64."""
    n, m = a.shape[1], b.shape[1]
    a, b = a - a[:, :1], b - a[:, :1]
    unit = np.maximum(np.maximum(abs(a).max((1, 2)), abs(b).max((1, 2))), 1e-300)
    a, b = a / unit[:, None, None], b / unit[:, None, None]
    if max(n, m) % min(n, m):
        return unit * cheapest(np.linalg.norm(a[:, :, None] - b[:, None], axis=3) ** p) ** (1 / p)
    a, b = a.repeat(max(m // n, 1), 1), b.repeat(max(n // m, 1), 1)
    chosen = np.asarray(_matched_points(a.astype(np.float32), b.astype(np.float32), p))
    moves = a - b[np.arange(len(b))[:, None], chosen]
    return unit * (np.linalg.norm(moves, axis=2) ** p).mean(1) ** (1 / p)


def _on_host(costs: Float[np.ndarray, "all n m"], index: np.ndarray) -> np.ndarray:
    """The padding at the end of a part repeats one pair, which is solved once."""
    distinct, again = np.unique(index, return_inverse=True)
    return np.array([transport.cost_by_linear_program(costs[i]) for i in distinct])[again]


def _numbered(shape: tuple[int, ...]) -> np.ndarray:
    return np.arange(np.prod(shape, dtype=int)).reshape(shape)


_matchings = jax.jit(jax.vmap(transport.matching))


@functools.partial(jax.jit, static_argnums=2)
def _matched_points(
    a: Float[Array, "pairs n D"], b: Float[Array, "pairs n D"], p: float
) -> Int[Array, "pairs n"]:
    # Differences, since |u|^2 + |v|^2 - 2 u.v leaves a point 1e-3 away from itself in float32.
    by_axis = a.swapaxes(1, 2)[..., None] - b.swapaxes(1, 2)[..., None, :]
    return _matchings(jnp.sqrt((by_axis**2).sum(1)) ** p)
