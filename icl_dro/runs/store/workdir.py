"""A run's folder: what it holds, and who may write to it."""

import contextlib
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock

from icl_dro.core import devices, formats
from icl_dro.core.errors import UsageError
from icl_dro.runs.identity import contrast, flags_for
from icl_dro.runs.settings import Settings
from icl_dro.runs.store import exports
from icl_dro.runs.store.snapshot import Snapshot
from icl_dro.runs.store.training_data import TrainingData

RUNS = Path("runs")
TRAINING = "a training run"

CLAIM = "run.json"
CHECKPOINTS = "checkpoints"
TENSORBOARD = "tensorboard"
METRICS = "metrics.jsonl"
EXPORT = "export"
RESULTS, FIGURE = exports.RESULTS, exports.FIGURE
TUNING = "tuning"
LOCK = ".lock"

_WRITTEN = (CHECKPOINTS, METRICS, EXPORT, RESULTS, FIGURE, exports.DESCRIPTION)


@contextlib.contextmanager
def claimed(workdir: Path, asked: Snapshot, purpose: str = TRAINING) -> Iterator[None]:
    """Hold `workdir` for one experiment. The system frees the lock however the process ends."""
    with contextlib.ExitStack() as stack:
        refusal = None
        if devices.is_main():
            try:
                workdir.mkdir(parents=True, exist_ok=True)
                formats.check_writable(workdir)
                stack.enter_context(filelock.FileLock(workdir / LOCK, blocking=False))
                _claim(workdir, asked, purpose)
            except filelock.Timeout:
                refusal = UsageError(f"workdir {workdir} is in use by another process")
            except OSError as error:
                refusal = UsageError(f"cannot use {workdir} as a workdir: {error.strerror}")
            except UsageError as error:
                refusal = error
        if devices.from_main(refusal is not None):
            raise refusal or UsageError(f"process 0 could not take the workdir {workdir}")
        yield


def latest_step(workdir: Path) -> int:
    """The step of the latest whole checkpoint, or 0."""
    names = [folder.name for folder in workdir.glob(f"{CHECKPOINTS}/*")]
    return max((int(name) for name in names if name.isdecimal()), default=0)


def without_data(settings: Settings) -> Snapshot:
    """To claim a folder in which nothing is trained."""
    return Snapshot(settings, TrainingData.of_version_1(settings))


def _claim(workdir: Path, asked: Snapshot, purpose: str) -> None:
    if (workdir / CLAIM).exists():
        _check_same(workdir, formats.read("run", workdir / CLAIM), asked, purpose)
    elif taken := [name for name in _WRITTEN if (workdir / name).exists()]:
        raise UsageError(f"workdir {workdir} is not a run's folder, and already holds {taken[0]}")
    else:
        formats.write("run", workdir / CLAIM, {"purpose": purpose, **asked.describe()})


def _check_same(workdir: Path, claim: Mapping[str, Any], asked: Snapshot, purpose: str) -> None:
    advice, saved = "choose another --workdir", Snapshot.parse(claim)
    if claim["purpose"] != purpose:
        raise UsageError(f"workdir {workdir} holds {claim['purpose']}, not {purpose}; {advice}")
    if changed := contrast(saved, asked):
        if flags := flags_for(saved.settings, asked.settings):
            flags += [shlex.quote(f"--workdir={workdir}")] * (purpose == TRAINING)
            advice += f", or resume that one by adding: {' '.join(flags)}"
        raise UsageError(f"workdir {workdir} holds a different experiment ({changed}); {advice}")
