"""Figures 2 to 4: does a transformer learn a function class through each perturbation?"""

from typing import Any

from icl_dro.runs import build
from icl_dro.studies.bench import Bench
from icl_dro.studies.study import Plan, Study

PAGE = {
    "figure": "curves",
    "view_titles": ["Models", "The paper's baselines", "Stronger baselines"],
}
COSTLY_DIM = 20


def plan(study: Study) -> Plan:
    base, family = study.base, build.trainer(study.base).model.family
    # The clean model is a control: is robustness learnt, or does it come by itself?
    control = study.by_kind("clean", family=family) if base.task.dim < COSTLY_DIM else {}
    models = study.seeded(study.by_kind(*study.own.kinds, family=family))
    return models | control | study.papers_model()


def measure(bench: Bench) -> dict[str, Any]:
    models, panels = bench.pooled(), []
    gpt2 = {name: models.pop(name) for name in bench.study.papers_model()}
    for matched in list(models)[: len(bench.own.kinds)]:
        settings = bench.models[matched].settings
        problem = build.problem(settings)
        # The slow GPT-2 is measured only under its own perturbation.
        beside = gpt2 if settings.kind == "tv" else {}
        paper = ("zero", *problem.task.paper_baselines)
        oracle = ["oracle"] * ("oracle" in problem.baselines())
        names = bench.baselines([*paper, *problem.task.strong_baselines, *oracle])
        panel = bench.panel(settings, {matched: models[matched]} | models | beside, names)
        rivals = [name for name in panel["curves"] if name not in (*models, *beside)]
        views = [
            [*models, *beside, *(name for name in rivals if name == "oracle")],
            [matched, *beside, *(name for name in rivals if name in paper)],
            [matched, *beside, *(name for name in rivals if name not in paper)],
        ]
        panels.append(panel | {"views": views})
    return {"panels": panels}
