"""How do models and baselines fare against the worst context found, not a random one?"""

import math
from typing import Any

import numpy as np

from icl_dro.baselines.averaged import averaging_over
from icl_dro.core.console import status_line
from icl_dro.core.predictor import share_of, told
from icl_dro.evaluation.bootstrap import Tally
from icl_dro.evaluation.worst_case import Radii
from icl_dro.runs.settings import Settings
from icl_dro.studies.attacked import MINIMAX, Attacked, at_settings, solvers
from icl_dro.studies.bench import COSTLY_DIM, Bench, require, variant

ATTACKS = ((0.1, 0.0), (0.0, 1.0))
FURTHER_ATTACKS = ((0.2, 0.0), (0.0, 0.5))
MODELS = (MINIMAX, "solver_mixed", "model_tvw")
BASELINES = ("zero", "ridge", "wassdro_joint", "huber", "cauchy", "screened", "lts", "mm")
LONGER, LONGER_SHARE = 10, 4
"""An attack of so many times the effort is run on one task in so many."""
MOST_SETS = 10_000
"""Averaged LTS is left out where there are more ways to choose the replaced rows."""


def plan(base: Settings, seeds: int) -> dict[str, Settings]:
    require("attack", base, seeds)
    return solvers(base) | {"model_tvw": variant(base, "tvw")}


def measure(bench: Bench) -> dict[str, Any]:
    attacked = Attacked(bench)
    attacks = ATTACKS + FURTHER_ATTACKS * (bench.base.task.dim < COSTLY_DIM)
    panels = [_panel(attacked, radii) for radii in sorted(attacks, key=lambda r: r[::-1])]
    clean = bench.panel(bench.base, bench.pooled(*MODELS), ("ridge",)) | {"shows": "clean"}
    return {"panels": [*panels, clean], **attacked.about}


def _panel(attacked: Attacked, radii: Radii) -> dict[str, Any]:
    bench, baselines = attacked.bench, attacked.baselines(BASELINES, radii)
    rows = attacked.about["longest"]
    if (replaced := int(share_of(radii[0], rows))) and math.comb(rows, replaced) <= MOST_SETS:
        baselines["averaged_lts"] = averaging_over(replaced)

    def worst(name: str, tasks: int, longer: int) -> dict[str, Any]:
        announce(f"{name}, at {longer} times the effort" if longer > 1 else name)
        if name in baselines:
            settings = attacked.settings(baselines[name], radii)
            predictor = at_settings(baselines[name], settings)
        else:
            settings, predictor = {}, told(bench.predictor(name), *radii)
        errors = attacked.errors(predictor, radii, tasks, longer)
        return {"errors": errors[:, None].tolist(), "settings": settings}

    def kept(*request: Any) -> dict[str, Any]:
        return bench.remembered([radii, request], worst, *request)

    title = f"epsilon = {radii[0]:g}" if radii[0] else f"rho = {radii[1]:g}"
    with status_line(f"Attacking at {title}") as announce:
        names = (*MODELS, *baselines)
        found = {name: kept(name, attacked.tasks, 1) for name in names}
        longer = kept(MINIMAX, -(-attacked.tasks // LONGER_SHARE), LONGER)["errors"]
    tally = Tally({name: np.array(part["errors"]) for name, part in found.items()})
    usual = np.array(found[MINIMAX]["errors"][: len(longer)])
    efforts = Tally({"usual": usual, "longer": np.maximum(usual, longer)})
    return {
        "shows": "worst",
        "title": title,
        "curves": {name: tally.band(name) for name in found},
        "ratios": {MINIMAX: {name: tally.ratio(MINIMAX, name) for name in baselines}},
        "best_baseline": min(baselines, key=lambda name: tally.band(name)["mean"]),
        "settings": {name: found[name]["settings"] for name in baselines},
        "errors_by_task": {name: np.ravel(part["errors"]).tolist() for name, part in found.items()},
        "longer_over_usual": efforts.ratio("longer", "usual") | {"tasks": efforts.tasks},
    }
