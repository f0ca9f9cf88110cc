"""A sweep: a config's run at every combination of some fields' values, and one comparison."""

import itertools
import math
import time
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from icl_dro import figures
from icl_dro.core import devices, formats
from icl_dro.core.console import say
from icl_dro.core.errors import DivergedError, UsageError
from icl_dro.core.provenance import provenance
from icl_dro.evaluation.report import evaluate
from icl_dro.figures import table
from icl_dro.figures.layout import axes
from icl_dro.runs import build, library
from icl_dro.runs.experiment import pooled
from icl_dro.runs.identity import identity, labels, named_after, with_suffix
from icl_dro.runs.run import Run, train_in_workdirs
from icl_dro.runs.settings import Settings
from icl_dro.runs.store import exports
from icl_dro.runs.store import workdir as layout
from icl_dro.runs.store.snapshot import Snapshot
from icl_dro.runs.training import MOST_RUNS
from icl_dro.runs.verification import with_problem

_TRUTH = {"true": True, "false": False}


def grid(texts: Sequence[str], settings: Settings) -> dict[str, list[Any]]:
    """Each field's values, from texts such as "seed=0,1 train.learning_rate=0.002,0.004"."""
    fields, swept = settings.fields(), {}
    for item in " ".join(texts).replace(", ", ",").split():
        name, _, listed = item.removeprefix("config.").partition("=")
        if name not in fields or not listed or name in swept:
            wanted = "each config field once, with its values, as in seed=0,1,2"
            raise UsageError(f"--sweep must name {wanted}; it has {item!r}")
        kind = type(fields[name])
        try:
            swept[name] = [
                _TRUTH[v.lower()] if kind is bool else kind(v) for v in listed.split(",")
            ]
        except (KeyError, ValueError):
            raise UsageError(f"--sweep: {name} takes a {kind.__name__}, not {listed!r}") from None
    if not 0 < math.prod(map(len, swept.values())) * bool(swept) <= MOST_RUNS:
        raise UsageError(f"--sweep must give from 1 to {MOST_RUNS:,} runs")
    return swept


def run(
    settings: Settings,
    overridden: Collection[str],
    swept: Mapping[str, list[Any]],
    runs: Path,
    export: Path | None = None,
    half_precision: bool = False,
    time_limit: float = math.inf,
) -> None:
    """Each run has the folder that its own command would give it, so either one resumes it."""
    started, origin = time.monotonic(), provenance()
    jobs = Run.of_each(_combinations(settings, overridden, swept))
    for job in jobs if export else ():
        exports.check_destination(Path(export or "", job.asked.settings.name), job.asked)
    whole = named_after(settings, overridden)
    listed = {name: "+".join(map(str, values)) for name, values in swept.items()}
    folder = runs / with_suffix(f"{whole.name}_sweep", listed)
    with layout.claimed(folder, layout.without_data(whole), "a sweep"):
        say(f"{len(jobs)} runs in {runs}")
        workdirs = {job: library.find_workdir(job.asked.settings, runs) for job in jobs}
        members = train_in_workdirs(workdirs, time_limit)
        failures = {
            ", ".join(f"{name}={job.asked.settings.fields()[name]}" for name in swept): str(
                m.failure
            )
            for job, m in members.items()
            if m.failure
        }
        for label, failure in failures.items():
            say(f"{label} is left out: {failure}")
        if not (models := [job.reached(m) for job, m in members.items() if not m.failure]):
            raise DivergedError("every run of the sweep diverged")
        models = [*map(exports.in_half_precision, models)] if half_precision else models
        for model in models if export and devices.is_main() else ():
            exports.write(Path(export or "", model.settings.name), model)
        results = _compared(models, folder / layout.TUNING) | {
            "config": whole.to_dict(),
            "sweep": dict(swept),
            "diverged": failures,
            "seconds": {"this_command": time.monotonic() - started},
            **origin,
        }
        if devices.is_main():
            formats.write("results", folder / layout.RESULTS, results)
            figures.draw(results, folder / layout.FIGURE)
            say(
                f"{table.study_summary(results)}\n\nWrote {folder / layout.RESULTS} and its figure."
            )
    if not all(model.finished for model in models):
        say("The time limit paused training. The same command goes on from here.")


def _combinations(
    settings: Settings, overridden: Collection[str], swept: Mapping[str, list[Any]]
) -> list[Settings]:
    shown = {*overridden, *swept} - {"name"}
    points = (
        dict(zip(swept, values, strict=True)) for values in itertools.product(*swept.values())
    )
    experiments = [named_after(settings.updated(point), shown) for point in points]
    if len({tuple(identity(each).items()) for each in experiments}) < len(experiments):
        raise UsageError("--sweep gives one run twice: a value is repeated, or has no effect on it")
    return experiments


def _compared(models: Sequence[Snapshot], tuning: Path) -> dict[str, Any]:
    """A panel for each problem, with its own runs and its baselines at the longest context."""
    groups: dict[Any, list[Snapshot]] = {}
    for model in models:
        groups.setdefault((model.settings.task, model.settings.perturbation), []).append(model)
    problems = [group[0].settings.fields() for group in groups.values()]
    apart = labels([{n: v for n, v in p.items() if n.startswith("task.")} for p in problems])
    panels, checks = [], []
    for group, label in zip(groups.values(), apart, strict=True):
        settings = group[0].settings
        problem, protocol = build.problem(settings), vars(settings.eval.protocol) | {"lengths": 1}
        methods = pooled(group, problem) | build.baselines(settings, problem)
        measured = evaluate(problem, methods, cache=tuning, **protocol).results
        checks += [with_problem(check, settings) for check in measured.pop("checks")]
        title = f"{problem.perturbation.title}\n{label}".strip()
        panels.append(measured | axes(title, "", f"{measured['ylabel']}, longest context", "y"))
    return {
        "figure": "plots",
        "title": problem.size_title if len(set(apart)) == 1 else "A sweep",
        "columns": min(len(panels), 2),
        "panels": panels,
        "models": {model.settings.name: model.describe() for model in models},
        "checks": checks,
    }
