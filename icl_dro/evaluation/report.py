"""Error against context length, for models and tuned baselines on the same tasks."""

import dataclasses
import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from icl_dro import figures
from icl_dro.baselines import Baseline
from icl_dro.core import formats
from icl_dro.core.console import status_line
from icl_dro.core.errors import UsageError
from icl_dro.core.keys import Stream
from icl_dro.core.predictor import is_pytree
from icl_dro.core.provenance import provenance
from icl_dro.evaluation.bootstrap import Tally
from icl_dro.evaluation.protocol import Protocol
from icl_dro.evaluation.scoring import Lengths, Method, Scorer
from icl_dro.evaluation.tuning import best_settings, with_settings
from icl_dro.figures import table
from icl_dro.problem import Problem


@dataclasses.dataclass(frozen=True, repr=False)
class Report:
    results: dict[str, Any]
    """What `save` writes. `docs/formats.md` explains the keys."""

    def __repr__(self) -> str:
        return table.summary(self.results)

    def table(self) -> Any:
        """A DataFrame at the longest context, indexed by name: error, low and high."""
        import pandas as pd

        curves, parts = self.results["curves"], {"error": "mean", "low": "low", "high": "high"}
        return pd.DataFrame({n: {m: c[p][-1] for m, c in curves.items()} for n, p in parts.items()})

    def plot(self) -> Any:
        """A matplotlib Figure."""
        return figures.figure(self.results)

    def save(self, path: str | os.PathLike[str]) -> None:
        formats.write("results", Path(path), provenance() | self.results)


def evaluate(
    problem: Problem,
    methods: Mapping[str, Any],
    tasks: int = Protocol.tasks,
    *,
    cache: str | os.PathLike[str] | None = None,
    **protocol: int,
) -> Report:
    """Each method's curve, and each model's paired difference from, and ratio to, every other.

    A method is a trained model, a `Baseline`, a function with a predictor's signature, or a list of
    models from several seeds. Baselines and functions are tuned first, on other tasks, and `cache`
    names a folder that keeps their settings. The other arguments are `seed`, `lengths`,
    `tuning_tasks` and `costly_tasks`, as in a config's `eval`.
    """
    if not methods:
        raise UsageError("there is no method to evaluate")
    scorer, plan = Scorer(problem), Protocol(tasks, **protocol)
    groups: dict[str, list[Method]] = {}
    tables, baselines = {}, {}
    with status_line(problem.perturbation.title) as announce:
        for name, given in methods.items():
            members = list(given) if isinstance(given, list | tuple) else [given]
            if not members or not all(callable(m) or isinstance(m, Method) for m in members):
                raise UsageError(f"{name} must be a predictor, or a list of one or more predictors")
            groups[name] = []
            for member in members:
                if not (isinstance(member, Method) or is_pytree(member)):
                    announce(f"tuning {name}")
                    baseline = member if isinstance(member, Baseline) else Baseline(member)
                    baselines[name], tables[name] = (
                        baseline,
                        best_settings(scorer, baseline, plan, cache),
                    )
                    member = with_settings(baseline, tables[name])
                groups[name].append(member if isinstance(member, Method) else Method(member))

        models = [name for name in groups if name not in baselines] or list(groups)[:1]
        curves: dict[str, Any] = dict.fromkeys(groups)
        differences: dict[str, Any] = {name: {} for name in models}
        ratios: dict[str, Any] = {name: {} for name in models}
        # A costly method has fewer tasks and lengths, and its comparisons use those on both sides.
        for costly in sorted({group[0].costly for group in groups.values()}):
            new = [name for name, group in groups.items() if group[0].costly == costly]
            measured = {name: groups[name] for name in ([*models, *new] if costly else new)}
            count, lengths = plan.measured_on(problem.rows, costly)
            announce(f"measuring on {count:,} tasks")
            tally, by_query = _measure(scorer, measured, lengths, count, plan.seed)
            extent = {"k": lengths.tolist(), "tasks": count}
            for name in new:
                curves[name] = extent | tally.band(name) | by_query[name]
                if tables.get(name):
                    curves[name]["settings"] = {
                        n: v[lengths].tolist() for n, v in tables[name].items()
                    }
                for model in (model for model in models if model != name and model in measured):
                    differences[model][name] = extent | tally.band(model, minus=name)
                    ratios[model][name] = extent | tally.ratio(model, name)

    rivals = [name for name, b in baselines.items() if not b.oracle and name in ratios[models[0]]]
    best = max(
        rivals, key=lambda name: np.nan_to_num(ratios[models[0]][name]["mean"][-1]), default=None
    )
    page = {"figure": "curves", "title": problem.title, "ylabel": problem.metric_title}
    found = {"curves": curves, "differences": differences, "ratios": ratios, "best_baseline": best}
    return Report(page | found)


def _measure(
    scorer: Scorer, groups: Mapping[str, list[Method]], lengths: Lengths, tasks: int, seed: int
) -> tuple[Tally, dict[str, Any]]:
    """All the errors; and at the longest context, the worst, and each kind of query's."""
    whole, kinds = Tally(), {"clean_queries": Tally(), "replaced_queries": Tally()}
    worst = dict.fromkeys(groups, -np.inf)
    for batch in scorer.batches(seed, Stream.EVALUATION, tasks):
        errors = {
            name: np.stack([scorer.errors(method, batch, lengths) for method in group])
            for name, group in groups.items()
        }
        whole.add(errors)
        worst = {name: np.maximum(worst[name], errors[name][..., -1].max()) for name in groups}
        replaced = np.asarray(batch.replaced)[:, lengths[-1]]
        for tally, chosen in zip(kinds.values(), (~replaced, replaced), strict=True):
            tally.add({name: values[:, chosen, -1:] for name, values in errors.items()})
    for name in groups:
        if not np.isfinite(whole.band(name)["mean"]).all():
            warnings.warn(f"{name} has an error that is not finite on some tasks", stacklevel=3)
    seen = {kind: tally for kind, tally in kinds.items() if tally.tasks}
    by_kind = {n: {k: t.band(n) | {"tasks": t.tasks} for k, t in seen.items()} for n in groups}
    return whole, {name: by_kind[name] | {"worst": float(worst[name])} for name in groups}
