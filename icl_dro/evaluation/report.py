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

CHECKED_TASKS = 8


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
        """Write the results to `path` as JSON, with the commit and the command that made them."""
        formats.write("results", Path(path), provenance() | self.results)


def evaluate(
    problem: Problem,
    methods: Mapping[str, Any],
    tasks: int = Protocol.tasks,
    *,
    cache: str | os.PathLike[str] | None = None,
    **protocol: int,
) -> Report:
    """Measure each method's error against the context's length, all on the same tasks.

    Args:
        problem: The law of the episodes.
        methods: By name: a trained model, a list of models from several seeds, a `Baseline`, or a
            function with a predictor's signature. The last two are tuned first, on other tasks.
        tasks: How many tasks to measure on.
        cache: A folder that keeps the tuned settings.
        **protocol: `seed`, `lengths`, `costly_tasks`, `tuning_tasks` and `tuning_rounds`, as in a
            config's `eval`.

    Returns:
        The curves, and each model's paired difference from, and ratio to, every other method.
    """
    if not methods:
        raise UsageError("there is no method to evaluate")
    scorer, plan = Scorer(problem), Protocol(tasks, **protocol)
    groups: dict[str, list[Method]] = {}
    baselines = []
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
                    member = with_settings(baseline, best_settings(scorer, baseline, plan, cache))
                    baselines.append(name)
                groups[name].append(member if isinstance(member, Method) else Method(member))

        models = [name for name in groups if name not in baselines] or list(groups)[:1]
        curves: dict[str, Any] = dict.fromkeys(groups)
        differences: dict[str, Any] = {name: {} for name in models}
        ratios: dict[str, Any] = {name: {} for name in models}
        first_errors: dict[str, np.ndarray] = {}
        # A costly method has fewer tasks and lengths, and its comparisons use those on both sides.
        extents = {name: plan.measured_on(problem.rows, g[0].costly) for name, g in groups.items()}
        sizes = {name: (count, len(lengths)) for name, (count, lengths) in extents.items()}
        for size in sorted(set(sizes.values()), reverse=True):
            new = [name for name in groups if sizes[name] == size]
            count, lengths = extents[new[0]]
            announce(f"measuring on {count:,} tasks")
            measured = {name: groups[name] for name in (*models, *new)}
            tally, details, first = _measure(scorer, measured, lengths, count, plan.seed)
            extent, first_errors = {"k": lengths.tolist(), "tasks": count}, first | first_errors
            for name in new:
                curves[name] = extent | tally.band(name) | details[name]
                if tuned := groups[name][0].settings:
                    curves[name]["settings"] = {n: v[lengths].tolist() for n, v in tuned.items()}
                for model in (model for model in models if model != name):
                    differences[model][name] = extent | tally.band(model, minus=name)
                    ratios[model][name] = extent | tally.ratio(model, name)

    gaps = {n: d["mean"][-1] for n, d in differences[models[0]].items() if n in baselines}
    rivals = [name for name in gaps if not groups[name][0].oracle and np.isfinite(gaps[name])]
    records = {name: _record(group, first_errors[name]) for name, group in groups.items()}
    return Report(
        {
            "figure": "curves",
            "title": problem.title,
            "ylabel": problem.metric_title,
            "curves": curves,
            "differences": differences,
            "ratios": ratios,
            "best_baseline": max(rivals, key=gaps.__getitem__, default=None),
            "checks": [{"seed": plan.seed, "methods": records}],
        }
    )


def _measure(
    scorer: Scorer, groups: Mapping[str, list[Method]], lengths: Lengths, tasks: int, seed: int
) -> tuple[Tally, dict[str, Any], dict[str, np.ndarray]]:
    """All the errors; at the longest context, the worst and each kind of query's; and the first."""
    whole, kinds = Tally(), {"clean_queries": Tally(), "replaced_queries": Tally()}
    worst = dict.fromkeys(groups, -np.inf)
    first: dict[str, np.ndarray] = {}
    for batch in scorer.batches(seed, Stream.EVALUATION, tasks):
        errors = {
            name: np.stack([scorer.errors(method, batch, lengths) for method in group])
            for name, group in groups.items()
        }
        sources = batch.origin.stored_at if batch.origin else np.full(len(batch.y), -1)
        whole.add(errors, sources)
        first = first or {name: values[:, :CHECKED_TASKS, -1] for name, values in errors.items()}
        worst = {name: np.maximum(worst[name], errors[name][..., -1].max()) for name in groups}
        replaced = np.asarray(batch.replaced)[:, lengths[-1]]
        for tally, chosen in zip(kinds.values(), (~replaced, replaced), strict=True):
            tally.add(
                {name: values[:, chosen, -1:] for name, values in errors.items()}, sources[chosen]
            )
    for name in groups:
        if not np.isfinite(whole.band(name)["mean"]).all():
            fault = "an error that is not finite, or an action that is not allowed,"
            warnings.warn(f"{name} has {fault} on some tasks", stacklevel=3)
    seen = {kind: tally for kind, tally in kinds.items() if tally.tasks}
    by_kind = {n: {k: t.band(n) | {"tasks": t.tasks} for k, t in seen.items()} for n in groups}
    return whole, {name: by_kind[name] | {"worst": float(worst[name])} for name in groups}, first


def _record(group: list[Method], errors: np.ndarray) -> dict[str, Any]:
    """A method's errors on the first tasks, and what it takes to measure them again."""
    method, record = group[0], {"errors": errors.tolist(), "oracle": group[0].oracle}
    if method.settings is not None:
        # An oracle is shown fewer rows than the longest context has.
        needed = slice(0 if method.oracle else -1, None)
        return record | {"settings": {n: v[needed].tolist() for n, v in method.settings.items()}}
    bare = getattr(method.predictor, "ranges", None) is None
    return record | {"weights": [getattr(m.predictor, "digest", "") for m in group], "bare": bare}
