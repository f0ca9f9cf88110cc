"""Eight short runs as one sweep, and as eight commands. Each side starts from an empty cache."""

import tempfile
from pathlib import Path
from typing import Any

from benchmarks.startup import start_main
from benchmarks.timing import once

RATES = (0.001, 0.002, 0.003, 0.004, 0.005, 0.006, 0.007, 0.008)
SHORT = ("train.steps=300", "eval.tasks=2048", "eval.lengths=1", "eval.baselines=zero,ridge")


def measure() -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        swept = _seconds(
            folder, "sweep", "--sweep=train.learning_rate=" + ",".join(map(str, RATES))
        )
        each = [
            _seconds(folder / "alone", str(r), f"--config.train.learning_rate={r}") for r in RATES
        ]
    return {
        "fields": SHORT,
        "sweep_seconds": swept,
        "command_seconds": each,
        "share": swept / sum(each),
    }


def _seconds(folder: Path, name: str, flag: str) -> float:
    def run() -> None:
        flags = [f"--config.{field}" for field in SHORT]
        if status := start_main(folder / name, folder / "cache", *flags, flag).wait():
            raise RuntimeError(f"the main job ended with status {status}")

    return once(run)
