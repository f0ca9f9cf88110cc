"""Does the model beat the best baseline, over several seeds and on very many tasks?"""

from typing import Any

from icl_dro.figures.layout import AT_THE_END, WITH_STANDING, axes
from icl_dro.runs import build
from icl_dro.studies.bench import Bench
from icl_dro.studies.study import Plan, Study, with_seeds

PAGE = {"title": "{task}", "columns": 2, "panel": axes(WITH_STANDING, "", AT_THE_END, "y")}


def plan(study: Study) -> Plan:
    own = study.own
    models: Plan = {}
    for problem in own.problems:
        seeds = 1 if problem in own.one_seed else own.seeds
        models |= with_seeds(f"model_{problem}", study.stock(problem), seeds)
        if problem in own.plain_seeds and not study.overrides:
            plain = study.stock(problem, "large")
            models |= with_seeds(f"plain_{problem}", plain, own.plain_seeds[problem])
    return models


def measure(bench: Bench) -> dict[str, Any]:
    groups, panels = bench.pooled(), []
    for problem in bench.own.problems:
        saved = bench.models[f"model_{problem}"]
        roles = {saved.model.method: f"model_{problem}", "plain": f"plain_{problem}"}
        models = {role: groups[name] for role, name in roles.items() if name in groups}
        # A user's own class of tasks has no Bayes reference.
        offered = build.problem(saved.settings).all_baselines()
        rivals = [n for n in build.listed(bench.own.rivals.get(problem, "")) if n in offered]
        names = bench.baselines(bench.robust_baselines(saved.settings) + rivals)
        costly = bench.own.costly_tasks.get(problem, bench.base.eval.costly_tasks)
        panels.append(bench.panel(saved.settings, models, names, costly_tasks=costly))
    return {"panels": panels}
