"""Open a trained model, from a workdir or an export."""

import os
from pathlib import Path
from typing import Any

from icl_dro.core.errors import UsageError
from icl_dro.models.architecture import Params
from icl_dro.runs import exports
from icl_dro.runs.presets import kind_of
from icl_dro.runs.settings import Settings
from icl_dro.runs.snapshot import Snapshot
from icl_dro.runs.workdir import CHECKPOINTS


def load(workdir: str | os.PathLike[str], model: Any = None) -> Any:
    """The model in a run's workdir, at its latest checkpoint, or in a weights-only export.

    It is a pytree that can be called, jitted and differentiated:

        predict(x [..., k, d], y [..., k], x_query [..., q, d], mask=None) -> [..., q]

    A model of moments is `estimate(x [..., k, d], mask=None) -> [..., 2 d]` instead. No code is run
    from the files, so an architecture of your own must be handed over as `model`.
    """
    return read_snapshot(Path(workdir), model).predictor()


def read_snapshot(folder: Path, own: Any = None) -> Snapshot:
    if (folder / CHECKPOINTS).is_dir():
        # Orbax takes seconds to import, and exports do not need it.
        from icl_dro.runs.checkpoints import read_latest

        return read_latest(folder, own)
    if exports.is_export(folder):
        return exports.read(folder, own)
    found = "holds neither checkpoints nor an export" if folder.exists() else "does not exist"
    raise UsageError(f"{folder} {found}")


def first_folder(settings: Settings, runs: Path) -> Path | None:
    """What `train.start_from` names: a folder, an export, or one of the `runs`."""
    if not (name := settings.train.start_from):
        return None
    name = name.replace("{task}", settings.task.name).replace("{kind}", kind_of(settings))
    places = (Path(name), exports.MODELS / name, runs / name)
    if (folder := next(filter(Path.is_dir, places), None)) is None:
        raise UsageError(f"train.start_from names none of {', '.join(map(str, places))}")
    return folder


def first_weights(asked: Snapshot, runs: Path) -> tuple[Params | None, str]:
    """The weights that a run starts from, and the hash of the stored ones that they come from."""
    if (folder := first_folder(asked.settings, runs)) is None:
        return None, ""
    source = read_snapshot(folder, asked.own)
    if not source.finished:
        raise UsageError(f"train.start_from names {folder}, whose training has not finished")
    params = asked.model.grown_from(source.model, source.params)
    if not exports.fits(params, asked.model):
        raise UsageError(f"train.start_from names {folder}, a model of another shape")
    return params, source.digest
