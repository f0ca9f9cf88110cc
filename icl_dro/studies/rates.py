"""Lemma 1 and Theorem 2: how do W1 and the k-shot risk fall with k, and the distance with m?"""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from icl_dro import theory
from icl_dro.figures.layout import axes
from icl_dro.figures.style import Style
from icl_dro.studies import measures
from icl_dro.studies.bench import Bench
from icl_dro.studies.measures import bound_panel, key_of, series
from icl_dro.studies.study import Plan, Study
from icl_dro.theory.samples import Tasks

CLUSTERS, CLUSTER_DIMENSION = 4, 6
CLUSTER_RADII = {"tight_clusters": 0.01, "loose_clusters": 0.2}
BALLS = 16

PAGE = {
    "w1": axes("Between two samples of one task", "Rows k", "W1", "xy"),
    "risk": axes("Kernel smoother: k-shot less ideal risk", "Rows k", measures.LOSS, "xy"),
    "lifted": axes("Between two samples of tasks", "Tasks m, of 20 rows", "Lifted distance", "xy"),
    "cover": axes("Covering a task's rows", "Balls q", "Radius", "xy"),
    "bound": measures.bound_axes("Rows k"),
}
STYLES = measures.STYLES | {
    "dimension_1": Style("Linear, d = 1", "#9ECAE1", "-"),
    "dimension_2": Style("Linear, d = 2", "#4292C6", "-"),
    "dimension_5": Style("Linear, d = 5", "#08306B", "-"),
    "tight_clusters": Style("4 clusters of radius 0.01", "#74C476", "-"),
    "loose_clusters": Style("4 clusters of radius 0.2", "#00441B", "-"),
}
MINIATURE = {"lengths": slice(2), "dims": slice(1), "tasks": 8, "distance_tasks": 8}


def plan(study: Study) -> Plan:
    study.require()
    return {"encoder": study.stock("encoder")}


def measure(bench: Bench) -> dict[str, Any]:
    parts = [bench.remembered(part.__name__, part, bench) for part in (_by_law, _bounds)]
    return {"panels": [panel for part in parts for panel in part["panels"]]}


def clustered(radius: float) -> Tasks:
    """Each task's rows lie on four small spheres, whose centres lie on one of diameter 1."""

    def tasks(key: PRNGKeyArray, rows: int) -> Array:
        direction_key, choice_key = jax.random.split(key)
        normal = jax.random.normal(direction_key, (CLUSTERS + rows, CLUSTER_DIMENSION))
        unit = normal / jnp.linalg.norm(normal, axis=1, keepdims=True)
        centres = unit[jax.random.randint(choice_key, (rows,), 0, CLUSTERS)] / 2
        return centres + radius * unit[CLUSTERS:]

    return tasks


def _by_law(bench: Bench) -> dict[str, Any]:
    base, own, lengths = bench.models["encoder"].settings, bench.own, bench.own.lengths
    sized = {f"dimension_{d}": base.updated({"task.dim": d}) for d in own.dims}
    laws = {name: measures.law(settings) for name, settings in sized.items()}
    laws |= {name: clustered(radius) for name, radius in CLUSTER_RADII.items()}
    panels: dict[str, dict[str, Any]] = {part: {} for part in ("w1", "risk", "lifted", "cover")}
    for name, tasks in laws.items():
        sample = theory.draw(
            tasks, key_of(bench.base, 0), own.tasks, k=max(lengths), reference=own.risk_reference
        )
        pairs = sample.contexts.swapaxes(0, 1)
        curve = series(lengths, [theory.wasserstein(*pairs[:, :, :k]) for k in lengths])
        slope = np.polyfit(np.log(lengths), np.log(curve["mean"]), 1)[0]
        panels["w1"][name] = curve | {"slope": slope}

        smoother = measures.smoother(sized[name]) if name in sized else theory.KernelSmoother(0.3)
        panels["risk"][name] = _risk_gaps(smoother, sample, measures.absolute_loss(base), lengths)

        fit = theory.task_dimension(*np.split(sample.queries, 2))
        panels["lifted"][name] = {"x": fit.sizes, "mean": fit.distances, "s": fit.dimension}
        radii = np.array([theory.cover_radii(rows, BALLS) for rows in sample.reference])
        panels["cover"][name] = series(range(1, BALLS + 1), list(radii.T))
    return {"panels": [{"shows": part, "curves": curves} for part, curves in panels.items()]}


def _risk_gaps(
    predict: Any, sample: theory.Sample, loss: theory.Loss, lengths: Sequence[int]
) -> dict[str, Any]:
    ideal = theory.lifted_risk(predict, sample, loss).by_task
    risks = [theory.few_shot_risk(predict, _cut(sample, k), loss).by_task for k in lengths]
    return series(lengths, [risk - ideal for risk in risks])


def _bounds(bench: Bench) -> dict[str, Any]:
    settings, encoder = bench.models["encoder"].settings, bench.predictor("encoder")
    own, lengths = bench.own, bench.own.lengths
    loss, smoother = measures.absolute_loss(settings), measures.smoother(settings)
    sizes = {
        "m": own.distance_tasks,
        "n": max(lengths),
        "k": max(lengths),
        "reference": own.reference,
    }
    seen, unseen = (
        theory.draw(measures.law(settings), key_of(bench.base, i), **sizes) for i in (1, 2)
    )
    measured = theory.measure_lipschitz(encoder, _cut(seen, settings.task.rows - 1))
    panels = []
    for name, predict, constants in (
        ("kernel smoother", smoother, smoother.lipschitz()),
        ("encoder", encoder, measured),
    ):
        bounds = [theory.lemma_1(predict, constants, loss, _cut(seen, k)) for k in lengths]
        more = {"constants": dataclasses.asdict(constants)}
        panels.append(bound_panel(f"Lemma 1, {name}", lengths, bounds) | more)
    # The lifted distance is the costly part, so these take fewer tasks.
    fewer = own.distance_tasks // 4
    for name in ("theorem_2", "corollary_1", "corollary_2"):
        bound = functools.partial(getattr(theory, name), smoother, smoother.lipschitz(), loss)
        bounds = [bound(*(_cut(s.first(fewer), k, k) for s in (seen, unseen))) for k in lengths]
        title = f"{name.replace('_', ' ').capitalize()}, kernel smoother, m = {fewer}, n = k"
        panels.append(bound_panel(title, lengths, bounds))
    return {"panels": panels}


def _cut(sample: theory.Sample, k: int, n: int | None = None) -> theory.Sample:
    return theory.Sample(sample.queries[:, :n], sample.contexts[:, :, :k], sample.reference)
