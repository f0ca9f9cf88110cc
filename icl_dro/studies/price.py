"""What does robustness cost? The error on clean data, against the worst error found.

The minimax solver is given a growing radius. A baseline's settings go in equal ratios from those
that are best on clean data to those that are best under the attack.
"""

from typing import Any

import numpy as np

from icl_dro.core.console import status_line
from icl_dro.core.predictor import Predictor
from icl_dro.evaluation.bootstrap import Tally, joined
from icl_dro.evaluation.scoring import Scorer
from icl_dro.evaluation.tuning import at_settings, best_settings
from icl_dro.evaluation.worst_case import Radii
from icl_dro.figures.layout import axes
from icl_dro.studies.attacked import BRIEF_ATTACK, MINIMAX, Attacked, solvers, title_of
from icl_dro.studies.bench import Bench
from icl_dro.studies.study import Plan, Study

SHARES = (0, 0.5, 1)

PAGE = {
    "title": "{task}, k = {longest}, {attacked_tasks} tasks. Lower left is better.\nThe solver is "
    "given the radii that are marked. Baselines go from their best settings on clean data to their "
    "best under attack.",
    "columns": 2,
    "panel": axes("Attacked at {title}", "Clean: {metric}", "Worst found", "xy"),
}
MINIATURE = BRIEF_ATTACK | {
    "given_epsilons": slice(2),
    "given_rhos": slice(1),
    "baselines": "ridge",
}


def plan(study: Study) -> Plan:
    study.require()
    return solvers(study)


def measure(bench: Bench) -> dict[str, Any]:
    attacked, own, panels = Attacked(bench), bench.own, []
    given = {
        (own.epsilon, 0.0): [(epsilon, 0.0) for epsilon in own.given_epsilons],
        (0.0, own.rho): [(0.0, rho) for rho in own.given_rhos],
    }
    for radii, along in given.items():
        title = title_of(radii)
        with status_line(f"Attacking at {title}") as announce:
            models = [bench.predictor(MINIMAX).at(*budget) for budget in along]
            curve = attacked.remembered([radii, along], _curve, attacked, radii, models)
            curves = {MINIMAX: curve | {"values": [max(budget) for budget in along]}}
            for name in attacked.baselines(radii):
                announce(name)
                curves[name] = attacked.remembered([radii, name], _along, attacked, radii, name)
        panels.append({"title": title, "curves": curves})
    return {"panels": panels, **attacked.about}


def _along(attacked: Attacked, radii: Radii, name: str) -> dict[str, Any]:
    bench, baseline = attacked.bench, attacked.baselines(radii)[name]
    scorer, last = Scorer(attacked.attacker.problem), attacked.settings(baseline, radii)
    first = best_settings(scorer, baseline, bench.base.eval.protocol, bench.tuning)
    path = [{n: float(first[n][-1] ** (1 - t) * last[n] ** t) for n in last} for t in SHARES]
    return _curve(attacked, radii, [at_settings(baseline, s) for s in path]) | {"settings": path}


def _curve(attacked: Attacked, radii: Radii, predictors: list[Predictor]) -> dict[str, Any]:
    """Both errors are on the same tasks and queries."""
    points = []
    for predictor in predictors:
        worst = attacked.errors(predictor, radii, attacked.tasks)
        tally = Tally({"worst": worst[:, None], "clean": attacked.clean(predictor)[:, None]})
        points.append({part: tally.band(part) for part in ("worst", "clean")})
    both = joined(np.arange(len(points)).tolist(), points)
    return both["worst"] | {"x": both["clean"]["mean"], "clean": both["clean"]}
