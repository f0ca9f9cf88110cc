"""From the command to the first step of `quick`, with and without the compilation cache."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.timing import spread
from icl_dro.runs.store.workdir import METRICS

REPEATS = 3


def measure() -> dict[str, Any]:
    cold, cached = [], []
    for _ in range(REPEATS):
        with tempfile.TemporaryDirectory() as folder:
            cold.append(_to_first_step(Path(folder), "cold"))
            cached.append(_to_first_step(Path(folder), "cached"))
    return {"cold_seconds": spread(cold), "cached_seconds": spread(cached)}


def start_main(workdir: Path, cache: Path, *flags: str) -> subprocess.Popen:
    """The main job on small TV, silent, with a compilation cache of its own."""
    main = [
        sys.executable,
        "-m",
        "icl_dro.main",
        "--config=configs/tv.py:quick",
        f"--workdir={workdir}",
    ]
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(cache)}
    silent = subprocess.DEVNULL
    return subprocess.Popen([*main, *flags], env=environment, stdout=silent, stderr=silent)


def _to_first_step(folder: Path, name: str) -> float:
    started = time.perf_counter()
    # With a checkpoint due, the first step is logged alone and at once.
    with start_main(folder / name, folder / "cache", "--config.train.checkpoint_every=1") as job:
        while not (folder / name / METRICS).exists():
            if job.poll() is not None:
                raise RuntimeError(f"the main job ended with status {job.returncode}")
            time.sleep(0.02)
        job.kill()
        return time.perf_counter() - started
