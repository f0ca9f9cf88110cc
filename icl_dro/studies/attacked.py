"""What the studies of worst cases share: their tasks, their tuned baselines and their attack."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import Float

from icl_dro.baselines import Baseline, ridge
from icl_dro.core import devices
from icl_dro.core.keys import Stream
from icl_dro.core.predictor import Predictor
from icl_dro.evaluation.behaviour import answers, errors
from icl_dro.evaluation.tuning import at_settings
from icl_dro.evaluation.worst_case import Attacker, Radii
from icl_dro.perturbations.attacks.search import Effort
from icl_dro.runs import build
from icl_dro.studies.bench import Bench
from icl_dro.studies.study import Plan, Study

MINIMAX = "solver_minimax"
TUNING_TASKS = 64
BRIEF_EFFORT = {"proposals": 6, "restarts": 1, "steps": 2, "search": 0}
BRIEF_ATTACK = {"effort": BRIEF_EFFORT, "tuning_effort": BRIEF_EFFORT, "tuning_starts": (1.0,)}
"""For miniatures. A long attack would end elsewhere after any change of rounding."""


def solvers(study: Study) -> Plan:
    """The minimax solver, after those that it starts from."""
    models, parent = {}, ""
    for config in ("mixed", "minimax_start", "minimax"):
        run = study.stock(config, "solver").updated({"train.start_from": parent})
        models[f"solver_{config}"], parent = run, run.name
    return models


def title_of(radii: Radii) -> str:
    return f"epsilon = {radii[0]:g}" if radii[0] else f"rho = {radii[1]:g}"


class Attacked:
    def __init__(self, bench: Bench) -> None:
        self.bench, self.effort, protocol = bench, Effort(**bench.own.effort), bench.base.eval
        self.attacker = Attacker(build.problem(bench.base), protocol.seed)
        self.tasks = min(protocol.tasks, protocol.costly_tasks)
        self._on_ridge = functools.cache(self._attack_ridge)

    def baselines(self, radii: Radii) -> dict[str, Baseline]:
        """The study's, and the simple answer to this kind of attack."""
        names = [*self.bench.baselines(), "shrunk_ridge" if radii[1] else "screened_lts"]
        return build.baselines(self.bench.base, self.attacker.problem, names)

    @property
    def about(self) -> dict[str, Any]:
        """For the figure's title. The solvers were trained at other sizes too."""
        problem = self.attacker.problem
        return {
            "task": problem.size_title,
            "longest": problem.rows - 1,
            "attacked_tasks": self.tasks,
        }

    def remembered(self, key: Any, measure: Callable[..., dict], *arguments: Any) -> dict[str, Any]:
        """One method's part. A process has no room for the compiled attacks on all of them."""
        part = self.bench.remembered(key, measure, *arguments)
        devices.free_programs()
        return part

    def settings(self, baseline: Baseline, radii: Radii) -> dict[str, float]:
        own, protocol = self.bench.own, self.bench.base.eval
        batch = self.attacker.lessons(Stream.TUNING, min(TUNING_TASKS, protocol.tuning_tasks))
        search = (Effort(**own.tuning_effort), own.tuning_starts, protocol.tuning_rounds)
        return self.attacker.best_settings(baseline, batch, radii, *search, self.bench.tuning)

    def errors(
        self, predictor: Predictor, radii: Radii, tasks: int, longer: int = 1
    ) -> Float[np.ndarray, " tasks"]:
        """The worst found on each task. The attack on ridge is among those that are tried."""
        batch = self.attacker.lessons(Stream.EVALUATION, tasks)
        carried = self._on_ridge(radii, tasks)
        return self.attacker.worst_found(
            predictor, batch, radii, self.effort.times(longer), carried
        )[1]

    def clean(self, predictor: Predictor) -> Float[np.ndarray, " tasks"]:
        batch = self.attacker.lessons(Stream.EVALUATION, self.tasks)
        predictions = np.asarray(answers(predictor, batch.x, batch.y, batch.x_query))
        return errors(self.attacker.problem, predictions, batch.target).mean(1)

    def _attack_ridge(self, radii: Radii, tasks: int) -> tuple:
        batch = self.attacker.lessons(Stream.EVALUATION, tasks)
        plain = at_settings(ridge, ridge.defaults())
        return self.attacker.worst_found(plain, batch, radii, self.effort)[:1]
