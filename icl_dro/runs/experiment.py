"""One run from end to end, and the comparison of runs that have ended."""

import dataclasses
import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from icl_dro import figures
from icl_dro.core import devices, formats
from icl_dro.core.console import say
from icl_dro.core.errors import UsageError
from icl_dro.core.provenance import provenance
from icl_dro.evaluation.report import Report, evaluate
from icl_dro.problem import Problem
from icl_dro.runs import build, library
from icl_dro.runs.identity import contrast, identity, labels
from icl_dro.runs.run import Run
from icl_dro.runs.settings import Settings
from icl_dro.runs.store import exports
from icl_dro.runs.store import workdir as layout
from icl_dro.runs.store.loading import read_as_trained, read_snapshot
from icl_dro.runs.store.snapshot import Snapshot
from icl_dro.runs.verification import with_problem


def run(
    settings: Settings,
    workdir: Path | None,
    export: Path | None,
    carry_on: Path | None,
    half_precision: bool = False,
    **options: Any,
) -> None:
    """Train or resume, then evaluate. `export` gets a copy of the weights and the results."""
    started, origin, job = time.monotonic(), provenance(), Run.of(settings)
    workdir, problem = workdir or library.find_workdir(settings, layout.RUNS), job.trainer.problem
    if export:
        exports.check_destination(export, job.asked)
    earlier = read_snapshot(carry_on, job.asked.own) if carry_on else None
    if earlier and (changed := contrast(earlier, job.asked)):
        raise UsageError(f"--carry_on names a different experiment ({changed})")

    with job.opened(workdir, build.baselines(settings, problem)) as journal:
        say(f"{job.asked.caption}; {problem.title}; in {workdir}")
        model = job.train(journal, carry_on=earlier, **options)
        model = exports.in_half_precision(model) if half_precision else model
        if export and devices.is_main():
            exports.check_destination(export, job.asked)  # A file may have appeared since.
        folder = export or workdir / layout.EXPORT
        if not (written := devices.is_main() and exports.write(folder, model)):
            say(f"{folder} holds weights with more training, which are kept.")
        results = _report(settings, problem, [model], workdir, origin, started)
        journal.outcome(model.progress.step, results["curves"], workdir / layout.FIGURE)
        for name in (layout.RESULTS, layout.FIGURE) if export and written else ():
            formats.write_whole(folder / name, (workdir / name).read_bytes())
    if not model.finished:
        say("The time limit paused training. The same command goes on from here.")


def compare(
    folders: Sequence[str | os.PathLike[str]],
    problem: Problem | None = None,
    model: Any = None,
    **protocol: Any,
) -> Report:
    """Evaluate saved runs beside the usual baselines. Runs that differ only in seed are pooled.

    Args:
        folders: Workdirs or exports. Each experiment is labelled by the fields that set it apart.
        problem: What to measure on. By default it is the first run's problem.
        model: An architecture of your own, as for `load`.
        **protocol: As for `evaluate`.
    """
    if isinstance(folders, str | os.PathLike) or not folders:
        raise UsageError("folders must be a list of one or more workdirs or exports")
    saved = _read(list(map(Path, folders)), model)
    problem = problem or build.stored_problem(saved[0].settings)
    return evaluate(problem, pooled(saved, problem) | problem.baselines(), **protocol)


def compare_and_write(
    settings: Settings | None, folders: Sequence[Path], workdir: Path | None
) -> None:
    """`compare` on a config's problem, with its baselines. The runs' own folders are only read."""
    started, origin = time.monotonic(), provenance()
    saved = _read(folders, build.own_model(settings) if settings else None)
    problem = build.problem(settings) if settings else build.stored_problem(saved[0].settings)
    settings = settings or saved[0].settings.updated({"eval.baselines": "", "eval.fixed": ""})
    build.baselines(settings, problem)
    pooled(saved, problem)
    first = folders[0].resolve()
    name = (first.parent if first.name == layout.EXPORT else first).name
    name += f"_and_{len(saved) - 1}_more" if saved[1:] else ""
    purpose = f"an evaluation of {name}"
    named = settings.updated({"name": f"{name}_on_{settings.name}"})
    workdir = workdir or library.find_workdir(named, layout.RUNS, purpose)
    with layout.claimed(workdir, layout.without_data(settings), purpose):
        _report(settings, problem, saved, workdir, origin, started)


def _read(folders: Sequence[Path], own: Any) -> list[Snapshot]:
    if len({folder.resolve() for folder in folders}) < len(folders):
        raise UsageError("a folder is listed twice")
    return [read_as_trained(folder, own) for folder in folders]


def pooled(saved: Sequence[Snapshot], problem: Problem) -> dict[str, list[Any]]:
    """Each experiment's seeds under the fields that set it apart, or under its method's name."""
    runs = [s.settings.fields() | {"step": s.progress.step} for s in saved]
    affecting = {name for s in saved for name in identity(s.settings)} - {"seed"}
    affecting |= {"step" for s in saved if not s.finished}
    names = labels([{n: v for n, v in run.items() if n in affecting} for run in runs])
    groups: dict[str, dict[int, Snapshot]] = {}
    for each, label in zip(saved, names, strict=True):
        model, name = each.model, label or each.model.method
        if model.labelled != problem.task.labelled:
            raise UsageError(f"{name} cannot do this task.name: only one of them has labels")
        if model.action != problem.task.action:
            wanted_action = f"{problem.task.action}, not {model.action}"
            raise UsageError(
                f"{name} cannot do this task.name: it needs the action {wanted_action}"
            )
        for size in model.limits:
            if (wanted := getattr(problem, size)) > (most := getattr(model, size)):
                raise UsageError(f"task.{size} is {wanted}, but {name} takes at most {most}")
        seeds = groups.setdefault(name, {})
        if each.settings.seed in seeds or any(each.data.differs(s.data) for s in seeds.values()):
            raise UsageError(f"two runs of {name} share a seed, or differ in their data's code")
        seeds[each.settings.seed] = each
    return {name: [s.predictor() for s in seeds.values()] for name, seeds in groups.items()}


def _report(
    settings: Settings,
    problem: Problem,
    saved: Sequence[Snapshot],
    workdir: Path,
    origin: dict,
    started: float,
) -> dict[str, Any]:
    began, models, progress = time.monotonic(), pooled(saved, problem), saved[0].progress
    methods, protocol = models | build.baselines(settings, problem), vars(settings.eval.protocol)
    report = evaluate(problem, methods, cache=workdir / layout.TUNING, **protocol)
    seconds = {"compilation": progress.compile_seconds, "training": progress.seconds}
    seconds |= {"evaluation": time.monotonic() - began, "this_command": time.monotonic() - started}
    results = report.results | {
        "title": problem.title + (f"\n{saved[0].caption}" if len(models) == 1 else ""),
        "config": settings.to_dict(),
        "model": saved[0].describe(),
        **({"models": {str(i): s.describe() for i, s in enumerate(saved)}} if saved[1:] else {}),
        "checks": [with_problem(check, settings) for check in report.results["checks"]],
        "seconds": seconds,
        **origin,
    }
    if devices.is_main():
        dataclasses.replace(report, results=results).save(workdir / layout.RESULTS)
        figures.draw(results, workdir / layout.FIGURE)
        say(f"\n{report}\n\nWrote {workdir / layout.RESULTS} and {layout.FIGURE}.")
    return results
