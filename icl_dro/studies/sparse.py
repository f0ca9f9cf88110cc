"""On sparse functions, does a model beat the strongest baselines that we know?"""

from typing import Any

from icl_dro.studies.bench import Bench
from icl_dro.studies.study import Plan, Study

PAGE = {"figure": "curves"}


def plan(study: Study) -> Plan:
    return study.seeded(study.by_kind(*study.own.kinds))


def measure(bench: Bench) -> dict[str, Any]:
    return {"panels": [bench.own_panel(name) for name in bench.pooled()]}
