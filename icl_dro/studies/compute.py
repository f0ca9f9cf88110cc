"""What does a longer run buy? Each budget is a whole run, with a schedule of its own."""

from typing import Any

from icl_dro.evaluation.bootstrap import joined
from icl_dro.figures.layout import AT_THE_END, axes
from icl_dro.runs import build, library
from icl_dro.studies.bench import Bench
from icl_dro.studies.study import Plan, Study, variant

PAGE = {
    "title": "{task}. Each point is the mean of whole runs of that length",
    "columns": 1,
    "panel": axes("{title}", "Training compute (TFLOP)", AT_THE_END, "x"),
}


def plan(study: Study) -> Plan:
    tv = variant(study.base, "tv")
    return study.seeded({f"steps_{n}": tv.updated({"train.steps": n}) for n in study.own.steps})


def measure(bench: Bench) -> dict[str, Any]:
    models = bench.pooled()
    runs = [bench.models[name] for name in models]
    problem = build.problem(runs[0].settings)
    references = ["bayes"] * ("bayes" in problem.all_baselines())
    rivals = bench.baselines([*bench.robust_baselines()[-2:], *references])
    compared = bench.panel(runs[0].settings, models, rivals)
    lines = {name: curve for name, curve in compared["curves"].items() if name not in models}
    points = [{runs[0].model.method: compared["curves"][name]} | lines for name in models]
    flops = [library.teraflops(run.settings, bench.runs) for run in runs]
    record = {"seconds": [run.progress.seconds for run in runs], "by_budget": compared}
    return {"panels": [{"title": compared["title"], "curves": joined(flops, points), **record}]}
