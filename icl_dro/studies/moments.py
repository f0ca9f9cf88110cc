"""Figure 5: is a robust model as good as one that is told which rows were replaced?"""

from typing import Any

from icl_dro.evaluation.scoring import Method
from icl_dro.figures.style import solid
from icl_dro.runs import build
from icl_dro.studies.bench import Bench
from icl_dro.studies.study import Plan, Study

PAGE = {"figure": "curves"}
STYLES = {
    "model_ideal": solid("Trained clean, told the replaced rows", "#332288"),
}


def plan(study: Study) -> Plan:
    return study.seeded(study.by_kind("tv", "clean"))


def measure(bench: Bench) -> dict[str, Any]:
    settings = bench.models["model_tv"].settings
    methods = bench.pooled()
    methods["model_ideal"] = [Method(seed, oracle=True) for seed in methods["model_clean"]]
    usual = list(build.problem(settings).baselines())
    return {"panels": [bench.panel(settings, methods, bench.baselines(usual))]}
