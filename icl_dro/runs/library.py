"""Trained models by their settings: exported ones, earlier runs, or else new ones."""

import contextlib
from collections.abc import Collection, Sequence
from pathlib import Path

from icl_dro.core import formats
from icl_dro.core.console import say
from icl_dro.core.errors import DivergedError, UsageError
from icl_dro.runs import build, stock
from icl_dro.runs.identity import contrast, identity, with_suffix
from icl_dro.runs.run import Run, train_in_workdirs
from icl_dro.runs.settings import Settings
from icl_dro.runs.store import exports, workdir
from icl_dro.runs.store.loading import parent_name, read_parent
from icl_dro.runs.store.migrations import stored_settings
from icl_dro.runs.store.snapshot import Snapshot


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


def obtain(settings: Settings, runs: Path) -> Snapshot:
    """The finished model. Whatever it starts from is trained first, if need be."""
    return obtain_each([settings], runs)[0]


def obtain_each(
    wanted: Sequence[Settings], runs: Path, planned: Collection[Settings] = ()
) -> list[Snapshot]:
    """`obtain` for several, of which those that are alike train in one program."""
    distinct = {_key(settings): settings for settings in reversed(wanted)}
    models, missing = {}, []
    for run in Run.of_each(list(distinct.values())[::-1]):
        folder = find_export(settings := run.asked.settings)
        if folder and not contrast(exports.describe(folder), run.asked):
            models[_key(settings)] = exports.read(folder, run.asked.own)
        else:
            missing.append(run)
    known = (*planned, *wanted)
    needs = {run: p for run in missing if (p := parent_to_train(run.asked.settings, known))}
    found = obtain_each(list(needs.values()), runs, known) if needs else []
    workdirs = {run: find_workdir(run.asked.settings, runs) for run in missing}
    for run, folder in workdirs.items():
        if workdir.latest_step(folder) < run.trainer.recipe.steps:
            say(f"Training {folder}")
    members = train_in_workdirs(workdirs, parents=dict(zip(needs, found, strict=True)))
    for run, member in members.items():
        if member.failure:
            raise DivergedError(f"{workdirs[run]}: {member.failure}")
        models[_key(run.asked.settings)] = run.reached(member)
    return [models[_key(settings)] for settings in wanted]


def _key(settings: Settings) -> tuple:
    return tuple(identity(settings).items())
