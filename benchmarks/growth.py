"""Time and peak memory of the main job, with ten times the steps or the evaluation tasks."""

import os
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.startup import start_main
from icl_dro.core import formats
from icl_dro.runs.store.workdir import RESULTS

STEPS, TASKS = 300, 2560


def measure() -> dict[str, Any]:
    return {
        "base": _run(STEPS, TASKS),
        "ten_times_the_steps": _run(10 * STEPS, TASKS),
        "ten_times_the_tasks": _run(STEPS, 10 * TASKS),
    }


def _run(steps: int, tasks: int) -> dict[str, Any]:
    flags = (f"--config.train.steps={steps}", f"--config.eval.tasks={tasks}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        job = start_main(folder / "run", folder / "cache", "--config.eval.baselines=ridge", *flags)
        usage = os.wait4(job.pid, 0)[2]
        seconds = formats.read("results", folder / "run" / RESULTS)["seconds"]
    return {
        "steps": steps,
        "tasks": tasks,
        "peak_megabytes": usage.ru_maxrss / 1024,
        "seconds": seconds,
    }
