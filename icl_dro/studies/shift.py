"""Does training on perturbed contexts help on prompts of another kind? The contexts are clean."""

from typing import Any

from icl_dro.evaluation.shifted import Shifted
from icl_dro.figures.layout import AT_THE_END
from icl_dro.runs import build
from icl_dro.studies.bench import Bench
from icl_dro.studies.study import Plan, Study
from icl_dro.tasks.shifts import SHIFTS

PAGE = {"figure": "matrix", "ylabel": AT_THE_END}
MINIATURE = {"shifts": slice(2)}


def plan(study: Study) -> Plan:
    study.require()
    return study.by_kind("clean", "tv", "w") | study.solvers("mixed", "robust")


def measure(bench: Bench) -> dict[str, Any]:
    clean = build.problem(bench.base)
    methods = bench.pooled() | bench.tuned(bench.base, bench.baselines(clean.task.usual_baselines))
    panels = [
        bench.compare(name, Shifted(clean, SHIFTS[name]), methods) | {"title": name}
        for name in bench.own.shifts
    ]
    return {"panels": panels}
