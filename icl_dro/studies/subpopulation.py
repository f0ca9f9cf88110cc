"""Does a transformer learn to trade the mean error for the worst group's, as DRO does?

For each risk there is a model that is trained for it, a linear DRO that minimises it on the
context, and a blend of the groups' own fits. Both baselines are tuned for that risk.
"""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from icl_dro.baselines import Baseline
from icl_dro.core import devices
from icl_dro.core.console import status_line
from icl_dro.core.episode import Lesson
from icl_dro.core.errors import UsageError
from icl_dro.core.keys import Stream
from icl_dro.core.predictor import Predictor
from icl_dro.core.risk_measures import RISKS
from icl_dro.evaluation.bootstrap import Tally, joined
from icl_dro.evaluation.scoring import lessons
from icl_dro.evaluation.tuning import pattern_search, with_settings
from icl_dro.figures.layout import WITH_STANDING, axes
from icl_dro.figures.style import Style, solid
from icl_dro.runs import build
from icl_dro.studies.bench import Bench
from icl_dro.studies.study import Plan, Study, with_seeds

QUERIES, TASKS_PER_CALL = 24, 256
SHIFTED = "shifted"
FAMILIES = ("transformer", "dro", "group_blend")

PAGE = {
    "title": "{task}, k = {longest}, {tasks:,} tasks. {model}",
    "columns": 4,
    "risk": axes(WITH_STANDING, "", "Risk: squared error / features"),
    "groups": axes("The trade, by the risk that was fitted", "Mean", "Worst group"),
    "shifted": axes("The same for queries from another mixture", "Mean", "Mean there"),
}
STYLES = {
    "dro": Style("Linear DRO", "#E69F00"),
    "model_mean": solid("Transformer, for the mean", "#8C8C8C"),
}
MINIATURE: dict[str, Any] = {}


def plan(study: Study) -> Plan:
    if not {"mean", "groups"} <= set(study.own.risks):
        raise UsageError("study.risks must include mean and groups")
    models = with_seeds("model_mean", study.base, study.own.seeds)
    for name, first in list(models.items()):
        further = study.changed(first, study.own.further).updated({"seed": first.seed})
        for ball in (ball for ball in study.own.risks if ball != "mean"):
            own = {"task.options": f"ball={ball!r}", "train.start_from": study.name_of(name)}
            models[name.replace("mean", ball)] = further.updated(own)
    return models


def measure(bench: Bench) -> dict[str, Any]:
    problem, protocol = build.problem(bench.models["model_mean"].settings), bench.base.eval
    tuning = lessons(problem, protocol.seed, Stream.TUNING, protocol.tuning_tasks, QUERIES)
    batch = lessons(problem, protocol.seed, Stream.EVALUATION, protocol.tasks, QUERIES)
    score = devices.over_examples(functools.partial(_risks, problem.task, balls := bench.own.risks))

    def risks(predictor: Predictor, tasks: Lesson) -> Float[np.ndarray, "tasks risks"]:
        size = TASKS_PER_CALL * jax.device_count()
        parts = [slice(start, start + size) for start in range(0, len(tasks.y), size)]
        return np.concatenate([score(predictor, _some(tasks, part)) for part in parts])

    def tuned(baseline: Baseline, index: int) -> Predictor:
        def mean_risk(values: dict[str, np.ndarray]) -> np.ndarray:
            return risks(with_settings(baseline, values).predictor, tuning)[:, [index]].mean(0)

        return with_settings(
            baseline, pattern_search(baseline, mean_risk, 1, protocol.tuning_rounds)
        ).predictor

    known, errors = problem.task.baselines(), {}
    with status_line("Measuring") as announce:
        for index, ball in enumerate(balls):
            announce(ball)
            seeds = bench.pooled()[f"model_{ball}"]
            errors[f"transformer {ball}"] = np.stack([risks(model, batch) for model in seeds])
            errors[f"dro {ball}"] = risks(tuned(known[f"dro_{ball}"], index), batch)
            errors[f"group_blend {ball}"] = risks(tuned(known["group_blend"], index), batch)
    tallies = {
        risk: Tally({name: values[..., [index]] for name, values in errors.items()})
        for index, risk in enumerate([*balls, SHIFTED])
    }
    panels = [_own_risk(tallies[ball], ball) for ball in balls]
    panels += [_trade(tallies, risk) for risk in ("groups", SHIFTED)]
    return {"panels": panels, "tasks": len(batch.y)}


def _some(tasks: Lesson, part: slice) -> Lesson:
    return jax.tree.map(lambda a: a[part], tasks)


@jax.default_matmul_precision("highest")
def _risks(
    task: Any, balls: Sequence[str], predictor: Predictor, lesson: Lesson
) -> Float[Array, " risks"]:
    scored = (predictor(lesson.x, lesson.y, lesson.x_query), lesson.target)
    each = [dataclasses.replace(task, ball=ball).risk(task.loss, *scored) for ball in balls]
    return jnp.stack([*each, task.metric(*scored).mean()])


def _own_risk(tally: Tally, ball: str) -> dict[str, Any]:
    names = {family: f"{family} {ball}" for family in FAMILIES}
    if ball != "mean":
        names |= {"model_mean": "transformer mean", "dro_mean": "dro mean"}
    model = names["transformer"]
    return {
        "shows": "risk",
        "title": RISKS[ball].title,
        "curves": {shown: tally.band(name) for shown, name in names.items()},
        "ratios": {"transformer": {n: tally.ratio(model, names[n]) for n in list(names)[1:]}},
        "best_baseline": min(FAMILIES[1:], key=lambda family: tally.band(names[family])["mean"]),
    }


def _trade(tallies: dict[str, Tally], risk: str) -> dict[str, Any]:
    """Each family as a line through the risks that it was fitted for."""
    curves = {}
    for family in FAMILIES:
        means = {
            ball: tallies["mean"].band(f"{family} {ball}")["mean"][0]
            for ball in tallies
            if ball in RISKS
        }
        balls = sorted(means, key=means.__getitem__)
        points = [{family: tallies[risk].band(f"{family} {ball}")} for ball in balls]
        curves[family] = joined(sorted(means.values()), points)[family]
        curves[family]["fitted_for"] = [RISKS[ball].title for ball in balls]
    # The other two lines lie too close together to be marked.
    curves["dro"]["labels"] = curves["dro"]["fitted_for"]
    return {"shows": risk, "curves": curves}
