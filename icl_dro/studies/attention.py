"""Figure 6: does a model's attention single out the replaced rows?"""

from typing import Any

from icl_dro.evaluation.attention import detection
from icl_dro.models.transformer import Transformer
from icl_dro.runs import build
from icl_dro.studies.bench import Bench
from icl_dro.studies.study import Plan, Study, variant

PAGE = {"figure": "attention", "title": "Attention to clean and to replaced rows"}


def plan(study: Study) -> Plan:
    study.require(Transformer)
    moments = study.base.updated({"task.name": "moments", "task.options": ""})
    linear = study.stock("tv")
    return {"moments": variant(moments, "tv")} | (study.papers_model(linear) or {"linear": linear})


def measure(bench: Bench) -> dict[str, Any]:
    protocol, panels = bench.base.eval, []
    for name, model in bench.models.items():
        problem, tasks = build.problem(model.settings), min(protocol.tasks, protocol.costly_tasks)
        scores = detection(bench.predictor(name), problem, tasks, protocol.seed)
        panels.append({"title": f"{problem.title}\n{model.caption}", **scores})
    return {"panels": panels}
