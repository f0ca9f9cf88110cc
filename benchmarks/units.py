"""What other units, or one absurd cell, cost each exported linear model.

A figure is the error on clean tasks, in the prompt's own units, over that on the same tasks as
they were drawn. The queries are in the same units as the context.
"""

from typing import Any

import numpy as np

from icl_dro import Problem
from icl_dro.core.keys import Stream
from icl_dro.core.predictor import at_radii
from icl_dro.evaluation.bootstrap import Tally
from icl_dro.evaluation.scoring import lessons
from icl_dro.runs.store import exports
from icl_dro.tasks import Linear

X_FACTORS = (0.001, 0.3, 0.5, 1.5, 2, 1000)
Y_FACTORS = (0.001, 0.3, 2, 3, 5, 10, 1000)
ABSURD, QUERIES = 1e6, 4
TASKS, TASKS_FOR_A_WIDE_MODEL, WIDE = 512, 32, 256


def measure() -> dict[str, Any]:
    folders = [f for f in sorted(exports.MODELS.glob("linear_*")) if "_seed" not in f.name]
    sizes = {(5, 20), (20, 40)}
    drawn = {
        d: lessons(Problem(Linear(d), rows=n), 0, Stream.EVALUATION, TASKS, QUERIES)
        for d, n in sizes
    }
    models = {}
    for folder in folders:
        saved = exports.read(folder)
        tasks = TASKS_FOR_A_WIDE_MODEL if saved.model.width >= WIDE else TASKS
        predict = at_radii(saved.predictor(), 0.1, 0.0)
        models[folder.name] = _costs(predict, drawn[saved.model.dim], tasks) | {
            "weights": saved.digest
        }
    return {"models": models}


def _costs(predict: Any, batch: Any, tasks: int) -> dict[str, Any]:
    x, y, x_query, target = (a[:tasks] for a in (batch.x, batch.y, batch.x_query, batch.target))
    bad_x, bad_y = x.copy(), y.copy()
    bad_x[:, 3, 1] = bad_y[:, 3] = ABSURD
    answers = {
        "usual": predict(x, y, x_query),
        **{f"x times {c}": predict(c * x, y, c * x_query) for c in X_FACTORS},
        **{f"y times {c}": predict(x, c * y, x_query) / c for c in Y_FACTORS},
        "one x": predict(bad_x, y, x_query),
        "one y": predict(x, bad_y, x_query),
    }
    errors = {n: ((np.asarray(a) - target) ** 2).mean(1, keepdims=True) for n, a in answers.items()}
    tally = Tally(errors)
    ratios = {name: tally.ratio(name, "usual") for name in list(answers)[1:]}
    worst = max(ratios, key=lambda name: ratios[name]["mean"])
    return {"tasks": tasks, "worst_case": worst, "worst": ratios[worst], "ratios": ratios}
