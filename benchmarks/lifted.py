"""Theorem 4's distance for m = 32, B = 4 and k = 40, beside a SciPy loop on the same rows."""

import itertools
from typing import Any

import jax
import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from benchmarks.timing import once, spread
from icl_dro import theory
from icl_dro.runs import stock
from icl_dro.studies.measures import law

TASKS, BATCHES, ROWS = 32, 4, 40
REPEATS = 3


def measure() -> dict[str, Any]:
    tasks = law(stock.settings("tv:small").updated({"perturbation.epsilon": 0}))
    a, b = (theory.draw(tasks, jax.random.key(i), TASKS, ROWS, BATCHES, ROWS) for i in (0, 1))

    def cheapest(cost: np.ndarray) -> float:
        return cost[linear_sum_assignment(cost)].mean()

    def scipy_loop() -> float:
        costs = np.zeros((TASKS, TASKS))
        for i, j in np.ndindex(costs.shape):
            pairs = itertools.product(a.contexts[i], b.contexts[j])
            batched = np.mean([cheapest(cdist(*pair)) for pair in pairs])
            costs[i, j] = cheapest(cdist(a.queries[i], b.queries[j])) + batched
        return cheapest(costs)

    sides = {"icl_dro": lambda: theory.few_shot_wasserstein(a, b), "scipy": scipy_loop}
    values = {name: side() for name, side in sides.items()}
    # The sides take turns, so that a slow spell of the machine falls on both.
    rounds = [{name: once(side) for name, side in sides.items()} for _ in range(REPEATS)]
    times = {name: spread([row[name] for row in rounds]) for name in sides}
    ratio = times["icl_dro"]["median"] / times["scipy"]["median"]
    return {"seconds": times, "times_as_long": ratio, "distance": values}
