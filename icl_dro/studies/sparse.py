"""On sparse functions, does a model beat the strongest baselines that we know?"""

from typing import Any

from icl_dro.runs.settings import Settings
from icl_dro.studies.bench import Bench
from icl_dro.studies.study import Study, variant, with_seeds

PAGE = {"figure": "curves"}


def plan(study: Study) -> dict[str, Settings]:
    models: dict[str, Settings] = {}
    for kind in study.own.kinds:
        models |= with_seeds(f"model_{kind}", variant(study.base, kind), study.own.seeds)
    return models


def measure(bench: Bench) -> dict[str, Any]:
    return {"panels": [bench.own_panel(name) for name in bench.pooled()]}
