"""Sinkhorn against exact assignment: time, transport cost, and the error of a model of each."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from benchmarks.timing import seconds
from icl_dro.core.episode import joint
from icl_dro.evaluation.report import evaluate
from icl_dro.perturbations.wasserstein import SOLVERS, Wasserstein
from icl_dro.runs import build, library, stock
from icl_dro.runs.store.workdir import RUNS

BATCH = 64


def measure() -> dict[str, Any]:
    return _solvers() | {"small_w_error": _models()}


def _solvers() -> dict[str, Any]:
    """One batch at the paper's size. Cost is the mean squared move, over SciPy's optimum."""
    problem = build.problem(stock.settings("tv:paper").updated({"perturbation.epsilon": 0}))
    keys = jax.random.split(jax.random.key(0), 2 * BATCH)
    episodes = jax.jit(jax.vmap(problem.episode))(keys)
    source, target = np.split(np.asarray(jax.vmap(joint)(episodes.x, episodes.y)), 2)

    def with_scipy() -> list[float]:
        costs = (cdist(a, b, "sqeuclidean") for a, b in zip(source, target, strict=True))
        return [cost[linear_sum_assignment(cost)].mean() for cost in costs]

    def move(solver: str, key: Array, a: Array, b: Array) -> Array:
        return Wasserstein(solver=solver).destinations(key, a, b, jnp.ones(problem.rows, bool)) - a

    times, excess = {"scipy_loop": seconds(with_scipy, 20)}, {}
    for solver in SOLVERS:
        program = jax.jit(jax.vmap(functools.partial(move, solver)))
        run = functools.partial(program, keys[:BATCH], source, target)
        times[solver] = seconds(run, 20)
        ratios = np.square(np.asarray(run(), float)).sum(2).mean(1) / with_scipy() - 1
        excess[solver] = {"mean": ratios.mean(), "standard_error": ratios.std() / BATCH**0.5}
    return {"seconds_per_batch": times, "excess_cost": excess}


def _models() -> dict[str, Any]:
    """A model trained with each solver, all tested on the exact perturbation."""
    exact = stock.settings("w:quick")
    runs = {solver: exact.updated({"perturbation.solver": solver}) for solver in SOLVERS}
    methods = {solver: library.obtain(run, RUNS).predictor() for solver, run in runs.items()}
    found = evaluate(build.problem(exact), methods, lengths=1).results
    return {
        solver: {"error": curve, "over_exact": found["differences"][solver].get("exact")}
        for solver, curve in found["curves"].items()
    }
