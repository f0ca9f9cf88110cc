"""Exact Wasserstein distances between sets of rows, and between sets of tasks."""

import math
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy.spatial.distance import cdist

from icl_dro.core import transport
from icl_dro.core.errors import UsageError
from icl_dro.theory.samples import Sample, points, same_dimension

Matrix = Float[np.ndarray, "m n"]


def wasserstein(a: Any, b: Any, p: float = 1) -> Any:
    """W_p between the uniform laws on the rows of a [..., n, D] and b [..., m, D].

    Leading axes are broadcast; without any, the result is a float.

    Args:
        a: The first set of rows.
        b: The second.
        p: The order of the distance.
    """
    a, b = points("a", a, None), points("b", b, None)
    same_dimension(a=a, b=b)
    if not 1 <= p < np.inf:
        raise UsageError(f"p must be at least 1, and finite, not {p}")
    try:
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    except ValueError:
        raise UsageError(f"the leading axes do not agree: {a.shape} and {b.shape}") from None
    a, b = (np.broadcast_to(rows, batch + rows.shape[-2:]) for rows in (a, b))
    distances = [transport.exact_distance(between(a[i], b[i]), p) for i in np.ndindex(batch)]
    return np.reshape(distances, batch) if batch else distances[0]


def batched_wasserstein(batches_a: Any, batches_b: Any) -> float:
    """Equation 9: the mean W1 over all pairs of batches [B, k1, D] and [B', k2, D].

    Args:
        batches_a: Contexts of one task.
        batches_b: Contexts of another.
    """
    a, b = points("batches_a", batches_a, 3), points("batches_b", batches_b, 3)
    return float(wasserstein(a[:, None], b[None]).mean())


def lifted_wasserstein(tasks_a: Any, tasks_b: Any) -> float:
    """Equation 6: transport between tasks [m, n, D] and [m', n', D], at the cost of their W1.

    Args:
        tasks_a: The rows of some tasks, as [m, n, D].
        tasks_b: The rows of some others.
    """
    return cheapest(task_costs(tasks_a, tasks_b))


def few_shot_wasserstein(a: Sample, b: Sample) -> float:
    """The lifted distance at the cost of Theorems 3 and 4: W1 of queries plus batched W1.

    Args:
        a: A `Sample`.
        b: Another.
    """
    return cheapest(task_costs(a.queries, b.queries) + context_costs(a, b).mean((2, 3)))


def task_costs(tasks_a: Any, tasks_b: Any) -> Matrix:
    a, b = points("tasks_a", tasks_a, 3), points("tasks_b", tasks_b, 3)
    same_dimension(tasks_a=a, tasks_b=b)
    return wasserstein(a[:, None], b[None])


def context_costs(a: Sample, b: Sample) -> Float[np.ndarray, "m m_b batches batches_b"]:
    return wasserstein(a.contexts[:, None, :, None], b.contexts[None, :, None])


def cheapest(costs: Float[np.ndarray, "*batch n m"]) -> Any:
    """The cost of the best plan between uniform laws, for each matrix."""
    batch = costs.shape[:-2]
    distances = [transport.exact_distance(costs[i]) for i in np.ndindex(batch)]
    return np.reshape(distances, batch) if batch else distances[0]


def between(a: Float[np.ndarray, "m D"], b: Float[np.ndarray, "n D"]) -> Matrix:
    """The Euclidean distance from each row of a to each row of b."""
    # With the largest coordinate near 2^500, no square overflows and the fewest vanish.
    shift = 500 - math.frexp(max(abs(a).max(), abs(b).max()))[1]
    return np.ldexp(cdist(np.ldexp(a, shift), np.ldexp(b, shift)), -shift)
