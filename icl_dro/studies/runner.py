"""Run a study: say what it needs, train what is missing, measure, and write the result."""

import re
import shutil
import time
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import jax
from ml_collections import ConfigDict

from icl_dro import figures
from icl_dro.core import devices, formats
from icl_dro.core.console import say
from icl_dro.core.memory import hash_of
from icl_dro.core.provenance import provenance, source_hash
from icl_dro.figures import table
from icl_dro.figures.layout import laid_out
from icl_dro.runs import build, library, stock
from icl_dro.runs.settings import Settings
from icl_dro.runs.store import exports
from icl_dro.runs.store import workdir as layout
from icl_dro.runs.store.snapshot import Snapshot
from icl_dro.studies import miniature, module_of
from icl_dro.studies.bench import Bench
from icl_dro.studies.study import Plan, Study

RESULTS = Path("results")

# Rough rates, for the estimate that a study prints first. The CPU's are measured on this project's
# models; the accelerator's are a guess.
CPU_CORE_FLOPS, CPU_STEP_OVERHEAD = 40e9, 0.005
ACCELERATOR_FLOPS, ACCELERATOR_STEP_OVERHEAD = 50e12, 0.002
COMPILE_SECONDS = 20


def run(
    config: ConfigDict, runs: Path, export: Path | None = None, half_precision: bool = False
) -> None:
    """Models are trained under `runs`, unless it or `results/models` holds them already.

    Those that `results/models` lacks go to folders inside `export`, and are rounded before they are
    measured if `half_precision` is set.
    """
    study, name = Study.of(config), config.study.name
    plan, started, origin = planned(study), time.monotonic(), provenance()
    devices.Placement.here().share(study.base.train.batch_size)
    formats.check_writable(RESULTS / name)
    if (path := RESULTS / name / f"{study.label}.json").exists():
        formats.read("results", path)  # A file of the user's own is not replaced.
    scratch = runs / "studies" / name / study.label
    with layout.claimed(scratch, layout.without_data(study.base), purpose=f"the {name} study"):
        _announce(study, plan.values(), runs)
        models = dict(zip(plan, library.obtain_each([*plan.values()], runs), strict=True))
        for model in [model for model in plan if not library.find_export(plan[model])]:
            if half_precision:
                models[model] = exports.in_half_precision(models[model])
            if export and devices.is_main():
                folder = export / plan[model].name.replace("_seed=", "_seed")
                exports.check_destination(folder, models[model])
                exports.write(folder, models[model])
        say("Measuring.")
        bench = Bench(study, models, scratch / "parts" / _inputs_hash(config, models), runs)
        first = next(iter(models.values()))
        problem, module = build.problem(first.settings), module_of(name)
        about = {"task": problem.size_title, "metric": problem.metric_title, "model": first.caption}
        brief = miniature.record(bench)
        results = {
            "study": name,
            **laid_out(module.PAGE, module.measure(bench), **about, longest=problem.rows - 1),
            "config": config.to_dict(),
            "models": {n: m.describe() for n, m in models.items()},
            "checks": bench.checks,
            **brief,
            "seconds": {"this_command": time.monotonic() - started, "measuring": bench.seconds},
            **origin,
        }
        if devices.is_main():
            formats.write("results", path, results)
            draw(saved := formats.read("results", path), path.with_suffix(".png"))
            shutil.rmtree(scratch / "parts", ignore_errors=True)
            say(f"{table.study_summary(saved)}\n\nWrote {path} and its figure.")


def announce(config: ConfigDict, runs: Path) -> None:
    """Only say what `run` would train, and for how long."""
    study = Study.of(config)
    _announce(study, planned(study).values(), runs)


def planned(study: Study) -> Plan:
    plan = module_of(study.own.name).plan(study)
    for name, settings in plan.items():
        build.trainer(settings)
        if settings.name.startswith(study.base.name):
            plan[name] = settings.updated({"name": study.name_of(name)})
    return plan


def draw(results: Mapping[str, Any], path: Path) -> None:
    """Any results file's figure, with the labels of the study that wrote it."""
    name = results.get("study", "")
    module = module_of(name) if f"studies/{name}" in stock.NAMES else None
    figures.draw(results, path, getattr(module, "STYLES", None))


def _inputs_hash(config: ConfigDict, models: Mapping[str, Snapshot]) -> str:
    """Of all that a measurement depends on: the config, the weights and the code."""
    text = config.to_json()
    own_code = source_hash(*re.findall(r"([\w.]+):\w", text))
    return hash_of([text, {name: model.digest for name, model in models.items()}, own_code])


def _announce(study: Study, plan: Collection[Settings], runs: Path) -> None:
    needed, total = list(plan), 0.0
    for settings in needed:
        parent = not library.find_export(settings) and library.parent_to_train(settings, needed)
        needed += [parent] if parent and parent not in needed else []
    say(f"The {study.own.name} study ({study.label}) needs {len(needed)} models:")
    for settings in needed:
        exported = library.find_export(settings)
        folder = exported or library.find_workdir(settings, runs)
        steps = 0 if exported else settings.train.steps - layout.latest_step(folder)
        seconds = COMPILE_SECONDS + steps * _seconds_per_step(settings) if steps else 0
        total += seconds
        say(f"  {folder}: " + (f"train {steps:,} steps, {_about(seconds)}" if steps else "reuse"))
    say(f"Training takes {_about(total)} here." if total else "There is nothing to train.")


def _seconds_per_step(settings: Settings) -> float:
    flops = build.trainer(settings).flops_per_step
    if devices.on_cpu():
        rate = CPU_CORE_FLOPS * devices.cores() * jax.process_count()
        return CPU_STEP_OVERHEAD + flops / rate
    rate = ACCELERATOR_FLOPS * jax.device_count()
    return ACCELERATOR_STEP_OVERHEAD + flops / rate


def _about(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 1.5 * length:
            return f"about {seconds / length:.0f} {unit}"
    return "about a minute"
