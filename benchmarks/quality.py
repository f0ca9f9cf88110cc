"""Training time to tuned ridge's error on small TV, here and on the paper's recipe in PyTorch."""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.timing import Trainer, once, spread
from icl_dro.core.keys import Stream
from icl_dro.evaluation.scoring import Method, Scorer
from icl_dro.evaluation.tuning import best_settings, with_settings
from icl_dro.models.trained import bind
from icl_dro.runs import build, stock
from icl_dro.runs.settings import Settings

TASKS = 4096
SEEDS = 3
LIMIT_SECONDS = 20 * 60
PEER_STEPS_PER_LOOK = 500


def measure(with_peer: bool) -> dict[str, Any]:
    settings = stock.settings("tv:quick")
    problem, last = build.problem(settings), np.array([settings.task.rows - 1])
    scorer = Scorer(problem)
    batches = list(scorer.batches(settings.eval.seed, Stream.EVALUATION, TASKS))

    def error(method: Method) -> float:
        return float(np.mean([scorer.errors(method, b, last) for b in batches]))

    ridge = problem.baselines()["ridge"]
    goal = error(with_settings(ridge, best_settings(scorer, ridge, settings.eval)))

    def our_run(seed: int) -> dict[str, Any]:
        trainer, model = Trainer(settings.updated({"seed": seed})), build.trainer(settings).model
        race = _race(trainer.advance, lambda: error(Method(bind(model, trainer.params))), goal)
        return race | {"steps": trainer.step, "compile_seconds": trainer.compile_seconds}

    runs = [our_run(seed) for seed in range(SEEDS)]
    ours = spread([run["seconds"] for run in runs])
    figures = {"tasks": TASKS, "ridge_error": goal, "seconds": ours, "runs": runs}
    if not with_peer:
        return figures

    from benchmarks import peer

    rival = peer.Trainer(_papers_recipe_at_our_size(settings))

    def peer_error() -> float:
        misses = [rival.predict_last(b.x, b.y) - b.target[:, -1] for b in batches]
        return float(np.mean(np.square(misses)) / settings.task.dim)

    race = _race(lambda: rival.advance(PEER_STEPS_PER_LOOK), peer_error, goal)
    ratio = "times_sooner" if race["reached"] else "times_sooner_at_least"
    return figures | {"peer": race | {"steps": rival.step}, ratio: race["seconds"] / ours["median"]}


def _papers_recipe_at_our_size(ours: Settings) -> Settings:
    """The same depth, width and heads, and as many weights in the feed-forward layers."""
    same = ("task.dim", "task.rows", "model.layers", "model.width", "model.heads")
    sizes = {name: ours.fields()[name] for name in same}
    return stock.settings("tv:paper").updated(sizes | {"model.hidden": ours.model.hidden * 3 // 2})


def _race(train: Callable[[], object], error: Callable[[], float], goal: float) -> dict[str, Any]:
    """Train until the error is at the goal or the time is up. Only the training is timed."""
    elapsed, errors = 0.0, [np.inf]
    while errors[-1] > goal and elapsed < LIMIT_SECONDS:
        elapsed += once(train)
        errors.append(error())
    return {"seconds": elapsed, "reached": errors[-1] <= goal, "errors": errors[1:]}
