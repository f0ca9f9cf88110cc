"""Figure 6: does a model's attention single out the replaced rows?"""

from typing import Any

from icl_dro.core.errors import UsageError
from icl_dro.evaluation.attention import detection
from icl_dro.runs import build
from icl_dro.studies.bench import Bench
from icl_dro.studies.study import Plan, Study, variant

PAGE = {"figure": "attention", "title": "Attention to clean and to replaced rows"}
MINIATURE: dict[str, Any] = {}


def plan(study: Study) -> Plan:
    if not hasattr(build.trainer(study.base).model, "row_tokens"):
        raise UsageError("the attention study needs a model.name of equivariant, plain or gpt2")
    moments = study.base.updated({"task.name": "moments", "task.options": ""})
    own = {} if study.papers_model() else {"linear": study.stock("tv")}
    return study.seeded({"moments": variant(moments, "tv")} | own) | study.papers_model()


def measure(bench: Bench) -> dict[str, Any]:
    protocol, panels = bench.base.eval, []
    for name, model in bench.models.items():
        problem, tasks = build.problem(model.settings), min(protocol.tasks, protocol.costly_tasks)
        scores = detection(bench.predictor(name), problem, tasks, protocol.seed)
        errors = bench.panel(model.settings, {name: bench.predictor(name)}, tasks=tasks, lengths=1)
        title = f"{problem.title}\n{model.caption}, seed {model.settings.seed}"
        panels.append({"title": title, "error": errors["curves"][name], **scores})
    return {"panels": panels}
