"""What does a policy gain by training for the worst reward in a KL ball, and what does it cost?"""

from typing import Any

from icl_dro.figures.layout import WITH_STANDING, axes
from icl_dro.figures.style import Style, solid
from icl_dro.runs import build
from icl_dro.studies.bench import Bench
from icl_dro.studies.study import Plan, Study, perturbed

PAGE = {
    "title": "Contextual bandit",
    "columns": 2,
    "for_the_mean": axes(WITH_STANDING, "", "Regret in the mean reward", "y"),
    "for_the_ball": axes(WITH_STANDING, "", "Regret in the worst mean reward", "y"),
}
STYLES = {
    "for_the_mean": solid("Trained for the mean", "#004C8C"),
    "for_the_ball": solid("Trained for the KL ball", "#D55E00"),
    "greedy_ridge": Style("Ridge", "#E69F00"),
    "pessimistic_ridge": Style("Pessimistic ridge", "#E69F00"),
    "greedy_cauchy": Style("Cauchy", "#CC79A7"),
    "pessimistic_cauchy": Style("Pessimistic Cauchy", "#CC79A7"),
    "weighted_policy": Style("Importance weighting", "#B8A88A"),
    "kl_policy": Style("KL DRO", "#332288"),
    "posterior_policy": Style("Robust posterior", "#117733"),
}


def plan(study: Study) -> Plan:
    usual = study.stock("bandit")
    ball = {"name": f"{usual.name}_kl", "task.options": f"radius={study.own.radius}"}
    return study.seeded({"for_the_mean": usual, "for_the_ball": usual.updated(ball)})


def measure(bench: Bench) -> dict[str, Any]:
    panels, models = [], bench.pooled()
    for case in bench.own.cases:
        for name in models:
            settings = perturbed(bench.models[name].settings, *case)
            rivals = bench.baselines(list(build.problem(settings).baselines()))
            panel = bench.panel(settings, {name: models[name]} | models, rivals)
            panels.append(panel | {"shows": name})
    return {"panels": panels}
