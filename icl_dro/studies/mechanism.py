"""Which algorithm does a robust transformer run? Four kinds of evidence, for TV and for `labels`.

Probes, read-outs and erasures are fitted on the tuning tasks, and measured on others.
"""

import dataclasses
from typing import Any

import numpy as np

from icl_dro.core.console import status_line
from icl_dro.core.errors import UsageError
from icl_dro.evaluation.behaviour import Behaviour
from icl_dro.evaluation.internals import Internals
from icl_dro.figures.layout import axes
from icl_dro.figures.style import Style, solid
from icl_dro.models.plain import Plain
from icl_dro.runs import build
from icl_dro.studies.bench import Bench
from icl_dro.studies.study import Plan, Study

_CHANGE = "Mean change in a prediction"
PAGE = {
    "title": "{task}. {model}. Shading spans the seeds or, without any, is a 90% band",
    "shade_seeds": True,
    "columns": 4,
    "agreement": axes(
        "{kind}: which estimator is nearest?", "Layer", "Squared difference / d", "y"
    ),
    "label": axes("{kind}: one label is dragged", "Distance", _CHANGE, "xy"),
    "input": axes("{kind}: one x is dragged", "Distance", _CHANGE, "xy"),
    "breakdown": axes("{kind}: more rows are replaced", "epsilon", log="y"),
    "replaced": axes("{kind}: probe for a replaced row", "Layer", "AUC"),
    "weights": axes("{kind}: probe for w", "Layer", "Variance explained", ylim=(-0.2, 1)),
    "erased": axes("{kind}: erasure, corrupted data", "After layer", log="y"),
    "erased_clean": axes("{kind}: erasure, clean data", "After layer", log="y"),
}
STYLES = {
    "untrained": Style("Transformer, random weights", "#999999", ":"),
    "probe_erased": solid("The probe's direction erased", "#D55E00"),
    "random_erased": solid("A random direction erased", "#009E73"),
}


def plan(study: Study) -> Plan:
    if not isinstance(model := build.trainer(study.base).model, Plain) or model.causal:
        raise UsageError("the mechanism study needs model.name=plain and model.context=full")
    robust = study.seeded({f"model_{name}": study.stock(name) for name in ("tv", "labels")})
    return robust | {"model_clean": study.changed(study.base, study.own.clean)}


def measure(bench: Bench) -> dict[str, Any]:
    with status_line("Measuring") as announce:
        columns = [
            bench.remembered(name, _column, bench, name, announce)["panels"]
            for name in ("model_tv", "model_labels")
        ]
    return {"panels": [panel for column in columns for panel in column]}


def _column(bench: Bench, name: str, announce: Any) -> dict[str, Any]:
    settings, seeds = bench.models[name].settings, bench.pooled(name)[name]
    problem, protocol = build.problem(settings), bench.base.eval
    announce(f"{name}: tuning")
    known = {
        n: [m.predictor] for n, m in bench.tuned(settings, ["ridge", *bench.baselines()]).items()
    }
    bayes = {n: [m.predictor] for n, m in bench.tuned(settings, ["bayes"]).items()}
    inside = Internals(problem, protocol.protocol)
    outside = Behaviour(problem, protocol.protocol, {"transformer": seeds} | known)
    controls = {
        "transformer": seeds,
        "model_clean": [bench.predictor("model_clean")],
        "untrained": [_shuffled(seeds[0])],
    }
    parts = {
        "agreement": lambda: inside.agreement(seeds, known | bayes),
        "label": lambda: outside.influence(on_label=True),
        "input": lambda: outside.influence(on_label=False),
        "breakdown": lambda: outside.breakdown(bench.own.epsilons),
        "replaced": lambda: inside.replaced(controls),
        "weights": lambda: inside.weights(controls),
        "erased": lambda: inside.erasure(seeds, known["ridge"], clean=False),
        "erased_clean": lambda: inside.erasure(seeds, known["ridge"], clean=True),
    }
    panels = []
    for shows, part in parts.items():
        announce(f"{name}: {shows}")
        kind = "TV" if name == "model_tv" else "Labels"
        panels.append({"shows": shows, "kind": kind, "curves": part()})
    return {"panels": panels}


def _shuffled(trained: Any) -> Any:
    """Weights of the same sizes with no structure. New ones would make every layer the identity."""
    random = np.random.default_rng(0)
    params = {n: random.permuted(np.asarray(a)) for n, a in trained.params.items()}
    return dataclasses.replace(trained, params=params)
