"""Theorems 1 and 3: does the lifted distance predict the loss under a shift of the tasks?

A shifted task is drawn from the same key as its original, which couples the two samples. The
distance between independent samples is given too, since that is all that most users can measure.
"""

import dataclasses
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray
from scipy.stats import spearmanr

from icl_dro import theory
from icl_dro.figures.layout import axes
from icl_dro.figures.style import Style
from icl_dro.runs.settings import Settings
from icl_dro.studies import measures
from icl_dro.studies.bench import Bench
from icl_dro.studies.measures import bound_panel, key_of, series
from icl_dro.studies.study import Plan, Study
from icl_dro.theory.samples import Tasks

FIELDS = {
    "tv": "perturbation.epsilon",
    "w": "perturbation.rho",
    "noise": "task.noise",
    "scale": "task.input_scale",
    "offset": "",
}
REFERENCE = 30

PAGE = {
    "title": "Does the distance between two laws of tasks tell how much the loss rises? If it did, "
    "a panel's lines would coincide.\nEach point is a shift, marked with its size. Coupled samples "
    "share their random draws, and independent ones do not.\n{task}. {model}",
    "rise": axes(
        "{predictor}: rank correlation {rank_correlation:.2f}",
        "Distance between {distance} samples\n({unshifted:.2f} with no shift)",
        "Rise in absolute loss",
        "x",
        linear_within=0.01,
        ylim=(-0.1, 3),
    ),
    "bound": measures.bound_axes("Distance between coupled samples"),
}
STYLES = measures.STYLES | {
    "shift_tv": Style("Rows replaced (epsilon)", "#0072B2", "-"),
    "shift_w": Style("Rows moved (rho)", "#009E73", "-"),
    "shift_noise": Style("More noise (sd)", "#999933", "-"),
    "shift_scale": Style("Larger inputs (factor)", "#AA4499", "-"),
    "shift_offset": Style("Labels offset", "#56B4E9", "-"),
}
MINIATURE = {"distance_tasks": 4}


def plan(study: Study) -> Plan:
    study.require()
    return {"encoder": study.stock("encoder")}


def measure(bench: Bench) -> dict[str, Any]:
    settings, base = bench.models["encoder"].settings, bench.base
    loss, smoother = measures.absolute_loss(settings), measures.smoother(settings)
    predictors = {"encoder": bench.predictor("encoder"), "smoother": smoother}
    predictors["ridge"] = bench.tuned(settings, ["ridge"])["ridge"].predictor
    sizes = {"m": measures.risk_tasks(base), "k": settings.task.rows - 1, "reference": REFERENCE}
    source, other = (theory.draw(measures.law(settings), key_of(base, i), **sizes) for i in (0, 1))
    few, independent = source.first(bench.own.distance_tasks), other.first(bench.own.distance_tasks)
    before = {n: theory.few_shot_risk(f, source, loss).by_task for n, f in predictors.items()}
    proved = (smoother, smoother.lipschitz(), loss, few)

    def at(field: str, value: float) -> dict[str, Any]:
        target = theory.draw(_shifted(settings, field, value), key_of(base, 0), **sizes)
        near = target.first(bench.own.distance_tasks)
        after = {n: theory.few_shot_risk(f, target, loss).by_task for n, f in predictors.items()}
        return {
            "value": value,
            "coupled": theory.lifted_wasserstein(few.reference, near.reference),
            "independent": theory.lifted_wasserstein(independent.reference, near.reference),
            "gaps": {name: series([value], [after[name] - before[name]]) for name in after},
            "Theorem 1": dataclasses.asdict(theory.theorem_1(*proved, near)),
            "Theorem 3": dataclasses.asdict(theory.theorem_3(*proved, near)),
        }

    by_shift = {
        f"shift_{name}": [bench.remembered([name, v], at, field, v) for v in bench.own.shifts[name]]
        for name, field in FIELDS.items()
        if bench.own.shifts[name]
    }
    null = theory.lifted_wasserstein(independent.reference, few.reference)
    panels = [_scatter(by_shift, name, "coupled") | {"unshifted": 0} for name in predictors]
    panels.append(_scatter(by_shift, "encoder", "independent") | {"unshifted": null})
    ordered = sorted(
        (p for points in by_shift.values() for p in points), key=lambda p: p["coupled"]
    )
    for name in ("Theorem 1", "Theorem 3"):
        x, bounds = [p["coupled"] for p in ordered], [theory.Bound(**p[name]) for p in ordered]
        panels.append(bound_panel(f"{name}, kernel smoother", x, bounds))
    unshifted = {"lifted": null, "Theorem 3": dataclasses.asdict(theory.theorem_3(*proved, few))}
    return {"panels": panels, "no_shift": unshifted}


def _shifted(settings: Settings, field: str, value: float) -> Tasks:
    """With no field, `value` is added to every label."""
    if field:
        return measures.law(settings.updated({field: value}))

    def tasks(key: PRNGKeyArray, rows: int) -> Array:
        return jnp.asarray(measures.law(settings)(key, rows)).at[:, -1].add(value)

    return tasks


def _scatter(by_shift: dict[str, list], predictor: str, distance: str) -> dict[str, Any]:
    curves = {
        name: {"x": [p[distance] for p in points], "values": [p["value"] for p in points]}
        | {
            part: [p["gaps"][predictor][part][0] for p in points]
            for part in ("mean", "low", "high")
        }
        for name, points in by_shift.items()
    }
    x, y = (np.concatenate([curve[part] for curve in curves.values()]) for part in ("x", "mean"))
    correlation = float(spearmanr(x, y).statistic)
    names = {"predictor": predictor.capitalize(), "distance": distance}
    return {"shows": "rise", **names, "curves": curves, "rank_correlation": correlation}
