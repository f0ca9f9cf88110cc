"""How much sooner the equivariant transformer reaches the final error of `tv.py:large`.

Each budget is a whole run with a schedule of its own. Every step of `large` is the same program, so
its time is that of some steps, measured between those runs, times the number of its steps.
"""

from typing import Any

import numpy as np

from benchmarks.timing import Trainer, once, spread
from icl_dro import evaluate
from icl_dro.models.trained import bind
from icl_dro.runs import build, library, stock
from icl_dro.runs.store.workdir import RUNS

BUDGETS = (500, 1000, 2000)
SEEDS, TASKS, TIMED_CALLS = 3, 12_800, 4


def measure() -> dict[str, Any]:
    large = library.obtain(stock.settings("tv:large"), RUNS)
    slow, step_seconds, budgets = Trainer(large.settings), [], []
    for steps in BUDGETS:
        models, seconds, compile_seconds = [], [], []
        for seed in range(SEEDS):
            fast = Trainer(
                stock.settings("tv:equivariant").updated({"train.steps": steps, "seed": seed})
            )
            compile_seconds.append(fast.compile_seconds)
            seconds.append(once(fast.finish))
            models.append(bind(fast.parts.model, fast.params))
            step_seconds += [once(slow.advance) / slow.block for _ in range(TIMED_CALLS)]
        methods = {"equivariant": models, "large": large.predictor()}
        results = evaluate(build.problem(large.settings), methods, TASKS, lengths=1).results
        ratio = results["ratios"]["equivariant"]["large"]
        times = {"seconds": spread(seconds), "compile_seconds": compile_seconds[0]}
        budgets.append({"steps": steps, "error_ratio": ratio, **times})
        if reached := max(ratio["seeds"]) <= 1:
            break

    whole = large.settings.train.steps * float(np.median(step_seconds))
    ours = float(np.median(seconds))
    return {
        "tasks": TASKS,
        "budgets": budgets,
        "reached": reached,
        "large": {"step_seconds": spread(step_seconds), "seconds": whole},
        "times_sooner": whole / ours,
        "times_sooner_with_compilation": (whole + slow.compile_seconds)
        / (ours + compile_seconds[0]),
    }
