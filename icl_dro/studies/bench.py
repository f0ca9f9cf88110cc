"""What a study measures with: its trained models, and comparisons that survive an interruption."""

import dataclasses
import gc
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax

from icl_dro.core.memory import remembered
from icl_dro.evaluation.report import evaluate
from icl_dro.evaluation.scoring import Method, Scorer
from icl_dro.evaluation.tuning import best_settings, with_settings
from icl_dro.problem import Problem
from icl_dro.runs import build
from icl_dro.runs.settings import Settings
from icl_dro.runs.store.snapshot import Snapshot
from icl_dro.runs.verification import with_problem
from icl_dro.studies.study import Study, variant


class Bench:
    def __init__(
        self, study: Study, models: Mapping[str, Snapshot], parts: Path, runs: Path
    ) -> None:
        """`parts` keeps what has been measured until the study ends."""
        self.study, self.base, self.own, self.models = study, study.base, study.own, models
        self.parts, self.runs, self.tuning = parts, runs, runs / "studies" / "tuning"
        self.checks: list[dict[str, Any]] = []
        self._started = time.monotonic()

    @property
    def seconds(self) -> float:
        """Spent on measuring so far, with the parts that an interrupted run had saved."""
        return time.monotonic() - self._started

    def predictor(self, name: str) -> Any:
        return self.models[name].predictor(bare=self.own.bare)

    def pooled(self, *names: str) -> dict[str, list[Any]]:
        """The predictors of every seed of the named models, or of all the models."""
        groups: dict[str, list[Any]] = {}
        for name in self.models:
            if (group := name.partition("_seed")[0]) in names or not names:
                groups.setdefault(group, []).append(self.predictor(name))
        return {name: groups[name] for name in names or groups if name in groups}

    def baselines(self, usual: Sequence[str] = ()) -> list[str]:
        """Those that `study.baselines` names, or else the `usual` ones."""
        return build.listed(self.own.baselines) or list(usual)

    def robust_baselines(self, settings: Settings | None = None) -> list[str]:
        """A problem's usual ones, less those that a robust model beats with ease."""
        usual = build.problem(settings or variant(self.base, "tv")).baselines()
        return self.baselines([n for n in usual if n not in ("zero", "ols", "nearest_neighbours")])

    def panel(
        self,
        settings: Settings,
        methods: Mapping[str, Any],
        baselines: Sequence[str] = (),
        **protocol: int,
    ) -> dict[str, Any]:
        """The methods and baselines on one problem. Those in `eval.baselines` are added."""
        problem = build.problem(settings := dataclasses.replace(settings, eval=self.base.eval))
        rivals = build.baselines(settings, problem, baselines) if baselines else {}
        return self.compare(settings, problem, {**methods, **rivals}, **protocol)

    def own_panel(self, name: str, changes: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """A model's seeds on their own problem, beside all of that problem's usual baselines."""
        saved = self.models[name]
        settings, seeds = saved.settings.updated(changes or {}), self.pooled(name)[name]
        names = self.baselines(list(build.problem(settings).baselines()))
        return self.panel(settings, {saved.model.method: seeds}, names)

    def compare(
        self, source: Settings | str, problem: Problem, methods: Mapping, **changes: int
    ) -> dict[str, Any]:
        """`source` is the problem's config or, if no config describes it, a name for it."""
        protocol = vars(self.base.eval.protocol) | changes
        config = None if isinstance(source, str) else source

        def measure() -> dict[str, Any]:
            results = evaluate(problem, methods, cache=self.tuning, **protocol).results
            self.checks += [with_problem(c, config) if config else c for c in results["checks"]]
            # On a CPU every kernel is mapped into memory, and a process may hold only so many maps.
            jax.clear_caches()
            gc.collect()
            parts = ("curves", "differences", "ratios", "best_baseline")
            return {"title": problem.perturbation.title} | {part: results[part] for part in parts}

        return self.remembered([repr(source), list(methods), protocol], measure)

    def tuned(self, settings: Settings, names: Sequence[str]) -> dict[str, Method]:
        """Baselines that keep the settings for this problem, as models keep their weights."""
        problem = build.problem(settings := dataclasses.replace(settings, eval=self.base.eval))
        scorer, protocol = Scorer(problem), settings.eval.protocol
        return {
            name: with_settings(
                dataclasses.replace(b, costly=False),
                best_settings(scorer, b, protocol, self.tuning),
            )
            for name, b in build.baselines(settings, problem, names).items()
        }

    def remembered(self, key: Any, measure: Callable[..., dict], *arguments: Any) -> dict[str, Any]:
        """`measure(*arguments)`, unless an interrupted run of this study has saved it already."""
        before, started = len(self.checks), self.seconds

        def with_checks() -> dict[str, Any]:
            value = measure(*arguments)
            # An empty check marks a part that no config describes.
            checks = self.checks[before:] or [{}]
            return {"value": value, "checks": checks, "seconds": self.seconds - started}

        part = remembered(self.parts, key, with_checks)
        self.checks[before:] = part["checks"]
        self._started = time.monotonic() - started - part["seconds"]
        return part["value"]
