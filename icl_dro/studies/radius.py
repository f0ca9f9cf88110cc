"""Figures 7 and 8: does a model trained at the usual radii match one trained at the test radii?"""

import itertools
from typing import Any

from icl_dro.figures.style import Style
from icl_dro.studies.bench import Bench
from icl_dro.studies.study import Plan, Study, variant

STRENGTHS = ("weaker", "stronger")

PAGE = {"figure": "curves", "panel": {"title": "{strength}: {title}"}}
STYLES = {
    "model_matched": Style("Trained at the test radii", "#332288", "-", 1.1),
}


def plan(study: Study) -> Plan:
    own, pairs = study.own, itertools.product(STRENGTHS, study.own.kinds)
    matched = {f"{label}_{kind}": variant(study.base, kind, own[label]) for label, kind in pairs}
    return study.seeded(study.by_kind(*own.kinds) | matched)


def measure(bench: Bench) -> dict[str, Any]:
    panels = []
    for label, kind in itertools.product(STRENGTHS, bench.own.kinds):
        matched = bench.models[f"{label}_{kind}"]
        usual, own = bench.pooled(f"model_{kind}", f"{label}_{kind}").values()
        models = {f"model_{kind}": usual, "model_matched": own}
        panel = bench.panel(matched.settings, models, bench.robust_baselines(matched.settings))
        panels.append(panel | {"strength": label.capitalize()})
    return {"panels": panels}
