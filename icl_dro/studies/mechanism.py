"""Which algorithm does a robust transformer run? Four kinds of evidence, under TV.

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

_CHANGE, _TYPICAL = "Mean change in a prediction", "Geometric mean of the errors"
PAGE = {
    "title": "{task}. {model}. Shading spans the seeds or, without any, is a 90% band",
    "shade_seeds": True,
    "columns": 4,
    "agreement": axes("Which estimator is nearest?", "Layer", "Squared difference / d", "y"),
    "label": axes("One label is dragged", "Distance", _CHANGE, "xy"),
    "input": axes("One x is dragged", "Distance", _CHANGE, "xy"),
    "breakdown": axes("More rows are replaced", "epsilon", log="y"),
    "replaced": axes("Probe for a replaced row", "Layer", "AUC"),
    "weights": axes("Probe for w", "Layer", "Variance explained", ylim=(-0.2, 1)),
    "erased": axes("Erasure, corrupted data", "After layer", _TYPICAL, "y"),
    "erased_clean": axes("Erasure, clean data", "After layer", _TYPICAL, "y"),
}
STYLES = {
    "untrained": Style("Transformer, random weights", "#999999", ":"),
    "probe_erased": solid("The probe's direction erased", "#D55E00"),
    "random_erased": solid("A random direction erased", "#009E73"),
}
MINIATURE = {"epsilons": slice(2), "baselines": "ridge"}


def plan(study: Study) -> Plan:
    if not isinstance(model := build.trainer(study.base).model, Plain) or model.causal:
        raise UsageError("the mechanism study needs model.name=plain and model.context=full")
    return study.seeded({"model_tv": study.stock("tv")}) | {"model_w": study.stock("w")}


def measure(bench: Bench) -> dict[str, Any]:
    settings, seeds = bench.models["model_tv"].settings, bench.pooled()["model_tv"]
    problem, protocol = build.problem(settings), bench.base.eval
    tuned = bench.tuned(settings, ["ridge", *bench.baselines()])
    known = {name: [method.predictor] for name, method in tuned.items()}
    bayes = {n: [m.predictor] for n, m in bench.tuned(settings, ["bayes"]).items()}
    inside = Internals(problem, protocol.protocol)
    outside = Behaviour(problem, protocol.protocol, {"transformer": seeds} | known)
    controls = {"transformer": seeds, **bench.pooled("model_w"), "untrained": [_shuffled(seeds[0])]}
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
    with status_line("Measuring") as announce:
        for shows, part in parts.items():
            announce(shows)
            panels.append({"shows": shows, "curves": part()})
    tasks = min(protocol.tasks, protocol.costly_tasks)
    errors = bench.panel(settings, bench.pooled() | tuned, tasks=tasks)["curves"]
    return {"panels": panels, "telling_layer": inside.telling_layer(seeds), "errors": errors}


def _shuffled(trained: Any) -> Any:
    """Weights of the same sizes with no structure. New ones would make every layer the identity."""
    random = np.random.default_rng(0)
    params = {n: random.permuted(np.asarray(a)) for n, a in trained.params.items()}
    return dataclasses.replace(trained, params=params)
