"""How do models and baselines fare against the worst context found, not a random one?"""

import math
from typing import Any

import numpy as np

from icl_dro.baselines.averaged import averaging_over
from icl_dro.core.console import status_line
from icl_dro.core.predictor import at_radii, share_of
from icl_dro.evaluation.bootstrap import Tally
from icl_dro.evaluation.tuning import at_settings
from icl_dro.evaluation.worst_case import Radii
from icl_dro.figures.layout import axes
from icl_dro.figures.style import solid
from icl_dro.studies.attacked import BRIEF_ATTACK, MINIMAX, Attacked, solvers, title_of
from icl_dro.studies.bench import Bench
from icl_dro.studies.study import Plan, Study

MODELS = (MINIMAX, "solver_mixed", "model_tvw")
MOST_SETS = 10_000
"""Averaged LTS is left out where there are more ways to choose the replaced rows."""

LONGER_SHARE = 4
"""The longer attack is run on one task in so many."""
PAGE = {
    "title": "{task}, k = {longest}. Attacks on {attacked_tasks} tasks",
    "columns": 2,
    "worst": axes("Worst found at {title}\n{standing}", "", log="y"),
    "clean": axes("No attack, and the radii given as zero\n{standing}", ""),
}
STYLES = {
    "model_adversarial": solid("Transformer, adversarial", "#0B3C5D"),
    "solver_adversarial": solid("Solver, adversarial", "#7B3294"),
    "solver_adversarial_longer": solid("Solver, adversarial: 10 times the effort", "#7B3294"),
    "solver_adversarial_tv": solid("Solver, adversarial on TV", "#C51B7D"),
    "solver_adversarial_tv_longer": solid("On TV: 10 times the effort", "#C51B7D"),
    "solver_adversarial_w": solid("Solver, adversarial on W", "#1B7837"),
    "solver_adversarial_w_longer": solid("On W: 10 times the effort", "#1B7837"),
}
MINIATURE = BRIEF_ATTACK | {"radii": slice(1), "baselines": "ridge"}


def plan(study: Study) -> Plan:
    study.require()
    return solvers(study) | study.by_kind("tvw")


def measure(bench: Bench) -> dict[str, Any]:
    attacked = Attacked(bench)
    panels = [_panel(attacked, radii) for radii in bench.own.radii]
    clean = bench.panel(bench.base, bench.pooled(*MODELS), ("ridge",)) | {"shows": "clean"}
    return {"panels": [*panels, clean], **attacked.about}


def _panel(attacked: Attacked, radii: Radii) -> dict[str, Any]:
    bench, baselines = attacked.bench, attacked.baselines(radii)
    rows = attacked.about["longest"]
    if (replaced := int(share_of(radii[0], rows))) and math.comb(rows, replaced) <= MOST_SETS:
        baselines["averaged_lts"] = averaging_over(replaced)

    def worst(name: str, tasks: int, longer: int) -> dict[str, Any]:
        announce(f"{name}, at {longer} times the effort" if longer > 1 else name)
        if name in baselines:
            settings = attacked.settings(baselines[name], radii)
            predictor = at_settings(baselines[name], settings)
        else:
            settings, predictor = {}, at_radii(bench.predictor(name), *radii)
        errors = attacked.errors(predictor, radii, tasks, longer)
        return {"errors": errors[:, None].tolist(), "settings": settings}

    def kept(*request: Any) -> dict[str, Any]:
        return attacked.remembered([radii, request], worst, *request)

    title = title_of(radii)
    with status_line(f"Attacking at {title}") as announce:
        names = (*MODELS, *baselines)
        by_method = {name: kept(name, attacked.tasks, 1) for name in names}
        longer = kept(MINIMAX, -(-attacked.tasks // LONGER_SHARE), bench.own.longer)["errors"]
    tally = Tally({name: np.array(part["errors"]) for name, part in by_method.items()})
    usual = np.array(by_method[MINIMAX]["errors"][: len(longer)])
    efforts = Tally({"usual": usual, "longer": np.maximum(usual, longer)})
    return {
        "shows": "worst",
        "title": title,
        "curves": {name: tally.band(name) for name in by_method},
        "ratios": {MINIMAX: {name: tally.ratio(MINIMAX, name) for name in baselines}},
        "best_baseline": min(baselines, key=lambda name: tally.band(name)["mean"]),
        "settings": {name: by_method[name]["settings"] for name in baselines},
        "errors_by_task": {
            name: np.ravel(part["errors"]).tolist() for name, part in by_method.items()
        },
        "longer_over_usual": efforts.ratio("longer", "usual") | {"tasks": efforts.tasks},
    }
