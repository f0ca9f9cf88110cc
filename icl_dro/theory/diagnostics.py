"""What Theorem 2 assumes: that tasks have few dimensions, and that rows fall into few clusters."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from icl_dro.core.errors import UsageError
from icl_dro.core.predictor import as_count
from icl_dro.theory.distances import between, cheapest, task_costs
from icl_dro.theory.samples import points


class Dimension(NamedTuple):
    sizes: list[int]
    distances: list[float]
    """The lifted distance between independent samples of each size."""
    dimension: float
    """s, if they fall as m^(-1/s). It is a diagnostic: finite rows put a floor under them."""


def task_dimension(tasks_a: Any, tasks_b: Any) -> Dimension:
    """Estimate the dimension of a law of tasks from how fast two samples of it converge.

    Definition 1 and Assumption 3, from two independent samples [m, n, D] of the same tasks.

    Args:
        tasks_a: The rows of some tasks, as [m, n, D].
        tasks_b: The rows of some others.
    """
    costs = task_costs(tasks_a, tasks_b)
    count = min(costs.shape)
    if count < 4:
        raise UsageError(f"a slope needs at least 4 tasks on each side, not {count}")
    sizes, distances = [2**power for power in range(1, count.bit_length())], []
    for size in sizes:
        starts = range(0, count - size + 1, size)
        blocks = np.stack([costs[i : i + size, i : i + size] for i in starts])
        distances.append(float(cheapest(blocks).mean()))
    if min(distances) == 0:
        raise UsageError("the two samples hold the same tasks, so their distance has no slope")
    slope = np.polyfit(np.log(sizes), np.log(distances), 1)[0]
    return Dimension(sizes, distances, float(-1 / slope) if slope < 0 else np.inf)


def cover_radii(rows: Any, balls: int) -> Float[np.ndarray, " balls"]:
    """Definition 2: the radius at which q balls cover the rows [n, D], for q = 1 to `balls`.

    Centres are chosen farthest first, which is within twice the best radius.

    Args:
        rows: The points to cover.
        balls: The most balls to try.
    """
    rows = points("rows", rows, 2)
    nearest, centre, radii = np.full(len(rows), np.inf), 0, []
    for _ in range(as_count("balls", balls, 1)):
        nearest = np.minimum(nearest, between(rows[centre, None], rows)[0])
        centre = int(nearest.argmax())
        radii.append(nearest[centre])
    return np.array(radii, float)


def clustered_rate(radius: float, diameter: float, balls: int, n: int) -> float:
    """Bound the distance between a clustered law and a sample from it.

    E W1(rho_n, rho) <= 2 radius + diameter / 2 sqrt((balls - 1) / n), for every n.

    Args:
        radius: That of the balls that cover the law.
        diameter: That of the whole law.
        balls: How many balls there are.
        n: The sample's size.
    """
    if not (radius >= 0 and diameter >= 0):
        raise UsageError(f"radius and diameter must be at least 0, not {radius} and {diameter}")
    balls, n = as_count("balls", balls, 1), as_count("n", n, 1)
    return 2 * radius + diameter / 2 * ((balls - 1) / n) ** 0.5
