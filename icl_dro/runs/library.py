"""Trained models by their settings: exported ones, earlier runs, or else new ones."""

import contextlib
from collections.abc import Collection
from pathlib import Path

from icl_dro.core import devices, formats
from icl_dro.core.console import say
from icl_dro.core.errors import UsageError
from icl_dro.runs import build, stock
from icl_dro.runs.identity import contrast, identity, with_suffix
from icl_dro.runs.settings import Settings
from icl_dro.runs.store import exports, workdir
from icl_dro.runs.store.loading import parent_name, read_parent
from icl_dro.runs.store.migrations import stored_settings
from icl_dro.runs.store.snapshot import Snapshot
from icl_dro.runs.training import Run


def find_export(settings: Settings) -> Path | None:
    """The folder in `results/models` that holds this experiment's final weights, if any does."""
    for folder in sorted(filter(exports.is_export, exports.MODELS.glob("*"))):
        saved = exports.describe(folder)
        if saved.finished and identity(saved.settings) == identity(settings):
            return folder
    return None


def find_workdir(settings: Settings, runs: Path, purpose: str = workdir.TRAINING) -> Path:
    """A run of this experiment under any name, or else a folder that no other run has taken."""
    wanted, taken = identity(settings), set()
    for path in sorted(runs.glob(f"*/{workdir.CLAIM}")):
        with contextlib.suppress(UsageError):
            claim = formats.read("run", path)
            same = identity(stored_settings(claim["config"])) == wanted
            if same and claim["purpose"] == purpose:
                return path.parent
            taken.add(path.parent.name)
    name = with_suffix(settings.name, {})
    return runs / (with_suffix(name, wanted) if name in taken else name)


def parent_to_train(settings: Settings, planned: Collection[Settings] = ()) -> Settings | None:
    """The planned or stock run that `train.start_from` names, unless it names a saved one."""
    name = parent_name(settings)
    if parent := next((other for other in planned if other.name == name), None):
        return parent
    source = stock.source_of(name)
    if not source or Path(name).is_dir() or (exports.MODELS / name).is_dir():
        return None
    return stock.settings(source[0]).updated({"name": name, "task.name": source[1]})


def teraflops(settings: Settings, runs: Path) -> float:
    """The matrix products of a training, and of any that it starts from."""
    parent = parent_to_train(settings)
    if parent is None and (saved := read_parent(workdir.without_data(settings), runs)):
        parent = saved.settings
    before = teraflops(parent, runs) if parent else 0
    return before + build.trainer(settings).flops_per_step * settings.train.steps / 1e12


def obtain(settings: Settings, runs: Path, planned: Collection[Settings] = ()) -> Snapshot:
    """The finished model. Whatever it starts from is trained first, if need be."""
    run, folder = Run.of(settings), find_export(settings)
    if folder and not contrast(exports.describe(folder), run.asked):
        return exports.read(folder, run.asked.own)
    missing = parent_to_train(settings, planned)
    parent = obtain(missing, runs, planned) if missing else None
    with run.opened(find_workdir(settings, runs)) as journal:
        if (journal.latest or 0) < settings.train.steps:
            say(f"Training {journal.workdir}")
        trained = run.train(journal, parent=parent)
        if devices.is_main():
            exports.write(journal.workdir / workdir.EXPORT, trained)
    return trained
