"""Theorem 4 and Proposition 3: how does the gap between seen and unseen tasks fall with m?"""

import dataclasses
from typing import Any

from jax.tree_util import Partial

from icl_dro import theory
from icl_dro.evaluation.bootstrap import joined
from icl_dro.figures.layout import axes
from icl_dro.figures.style import Style, solid
from icl_dro.runs import build
from icl_dro.studies import measures
from icl_dro.studies.bench import Bench
from icl_dro.studies.measures import bound_panel, key_of, series
from icl_dro.studies.study import Plan, Study
from icl_dro.tasks.pool import pool_bayes

IDENTITY = theory.Lipschitz(1.0, 0.0, "proved")

_POOL = "Tasks in the pool, m"
PAGE = {
    "seen": axes("On the pool's own tasks", _POOL, log="xy", ylim=(1e-4, 2)),
    "unseen": axes("On unseen tasks", _POOL, log="xy"),
    "gap": axes("Unseen less seen", _POOL, measures.LOSS, "x"),
    "bound": measures.bound_axes(_POOL),
}
STYLES = measures.STYLES | {
    "encoder_pool": solid("Encoder, trained on the pool", "#BF812D"),
    "pool_bayes": Style("Bayes for the pool", "#CC3311", ":", 1.5),
}
MINIATURE = {"pools": slice(1), "distance_tasks": 4}


def plan(study: Study) -> Plan:
    study.require()
    fresh = study.stock("encoder")
    pooled = {f"pool_{m}": {"task.pool": m, "name": study.base.name} for m in study.own.pools}
    return {"encoder": fresh} | {name: fresh.updated(changes) for name, changes in pooled.items()}


def measure(bench: Bench) -> dict[str, Any]:
    pools = bench.own.pools
    points = [bench.remembered(size, _point, bench, size) for size in pools]
    parts = ("seen", "unseen", "gap")
    panels = [{"shows": part, "curves": joined(pools, [p[part] for p in points])} for part in parts]
    for name in points[0]["bounds"]:
        panels.append(bound_panel(name, pools, [theory.Bound(**p["bounds"][name]) for p in points]))
    return {"panels": panels}


def _point(bench: Bench, size: int) -> dict[str, Any]:
    base, predict = bench.base, bench.predictor(f"pool_{size}")
    tasks = measures.risk_tasks(base)
    fresh, pooled = bench.models["encoder"].settings, bench.models[f"pool_{size}"].settings
    methods = {"encoder_pool": predict, "encoder": bench.predictor("encoder")}
    methods["pool_bayes"] = Partial(pool_bayes(build.problem(pooled).pooled_task, size))
    methods |= bench.tuned(fresh, ["ridge"])

    point: dict[str, Any] = {}
    samples, longest = [], fresh.task.rows - 1
    for index, (part, settings) in enumerate({"seen": pooled, "unseen": fresh}.items()):
        problem, name = build.problem(settings), f"{part} by the pool of {size}"
        point[part] = bench.compare(name, problem, methods, tasks=tasks, lengths=1)["curves"]
        law = measures.law(settings)
        samples.append(theory.draw(law, key_of(base, index), tasks, k=longest, reference=1))

    loss = measures.absolute_loss(fresh)
    seen, unseen = (theory.few_shot_risk(predict, sample, loss).by_task for sample in samples)
    point["gap"] = {"encoder_pool": series([size], [unseen - seen])}

    few = samples[0].first(bench.own.distance_tasks), samples[1].first(bench.own.distance_tasks)
    layer = max(1, pooled.model.layers // 2)
    slope = theory.measure_layers(predict, key_of(base, 2), few[1].first(2), 10).head[layer - 1]
    head = theory.Lipschitz(slope, slope, "measured")
    features = theory.layer_features(predict, layer)
    bounds = {
        "Theorem 4": theory.theorem_4(
            predict, theory.measure_lipschitz(predict, few[1]), loss, *few
        ),
        f"Proposition 3, layer {layer}": theory.proposition_3(predict, head, loss, *few, features),
        "Proposition 3, the prediction as feature": theory.proposition_3(
            predict, IDENTITY, loss, *few, theory.prediction_features(predict)
        ),
    }
    return point | {"bounds": {name: dataclasses.asdict(bound) for name, bound in bounds.items()}}
