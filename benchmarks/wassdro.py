"""WassDRO on all the evaluation tasks at the paper's size, beside a cvxpy loop on a sample."""

import functools
from typing import Any

import numpy as np
from jax.tree_util import Partial

from benchmarks.timing import seconds
from icl_dro.baselines.regularised import wassdro
from icl_dro.core.keys import Stream
from icl_dro.evaluation.scoring import Method, Scorer
from icl_dro.runs import build, stock

RHO = 0.1
SAMPLE = 64


def measure(with_peer: bool) -> dict[str, Any]:
    settings = stock.settings("tv:paper")
    problem, tasks = build.problem(settings), settings.eval.tasks
    scorer = Scorer(problem)
    episodes = scorer.episodes(0, Stream.EVALUATION, tasks)
    method, last = Method(Partial(wassdro, rho=RHO)), np.array([problem.rows - 1])
    run = functools.partial(scorer.errors, method, episodes, last)
    ours = seconds(run)
    figures = {"tasks": tasks, "seconds": ours}
    if not with_peer:
        return figures

    import cvxpy as cp

    x, y = episodes.x[:SAMPLE].astype(float), episodes.y[:SAMPLE].astype(float)
    w = cp.Variable(problem.dim)
    inputs, labels = cp.Parameter(x[0, :-1].shape), cp.Parameter(y[0, :-1].shape)

    def program(inputs: Any, labels: Any) -> Any:
        fit = cp.norm(labels - inputs @ w) / np.sqrt(problem.rows - 1)
        return cp.Problem(cp.Minimize(fit + RHO * cp.norm(w)))

    def plain(task: int) -> float:
        program(x[task, :-1], y[task, :-1]).solve()
        return x[task, -1] @ w.value

    def parametrised(task: int, compiled: Any = program(inputs, labels)) -> float:  # noqa: B008
        inputs.value, labels.value = x[task, :-1], y[task, :-1]
        compiled.solve()
        return x[task, -1] @ w.value

    def loop(solve: Any) -> list[float]:
        return [solve(task) for task in range(SAMPLE)]

    each = {
        s.__name__: seconds(functools.partial(loop, s), per=SAMPLE) for s in (plain, parametrised)
    }
    theirs = (np.array(loop(plain)) - episodes.target[:SAMPLE, -1]) ** 2 / problem.dim
    return figures | {
        "cvxpy_sample": SAMPLE,
        "cvxpy_seconds_per_task": each,
        "times_faster": {name: t["median"] * tasks / ours["median"] for name, t in each.items()},
        "largest_difference_in_error": abs(run()[:SAMPLE, 0] - theirs).max(),
    }
