"""Open a trained model, from a workdir or an export."""

import os
from pathlib import Path
from typing import Any

from icl_dro.core.errors import UsageError
from icl_dro.models.architecture import Params
from icl_dro.runs import stock
from icl_dro.runs.settings import Settings
from icl_dro.runs.store import exports
from icl_dro.runs.store.snapshot import Snapshot
from icl_dro.runs.store.workdir import CHECKPOINTS


def load(workdir: str | os.PathLike[str], model: Any = None) -> Any:
    """Open a saved model as a predictor, which can be called, jitted and differentiated:

        predict(x [..., k, d], y [..., k], x_query [..., q, d], mask=None) -> [..., q]

    A model of moments is `estimate(x [..., k, d], mask=None) -> [..., 2 d]` instead.

    Args:
        workdir: A run's folder, whose latest checkpoint is read, or a weights-only export.
        model: Your own architecture, if the run has one. No code is run from the files.
    """
    return read_snapshot(Path(workdir), model).predictor()


def read_snapshot(folder: Path, own: Any = None) -> Snapshot:
    if (folder / CHECKPOINTS).is_dir():
        # Orbax takes seconds to import, and exports do not need it.
        from icl_dro.runs.store.checkpoints import read_latest

        return read_latest(folder, own)
    if exports.is_export(folder):
        return exports.read(folder, own)
    fault = "holds neither checkpoints nor an export" if folder.exists() else "does not exist"
    raise UsageError(f"{folder} {fault}")


def parent_name(settings: Settings) -> str:
    """`train.start_from`, with its blanks filled in."""
    name = settings.train.start_from
    return name.replace("{task}", settings.task.name).replace("{kind}", settings.kind)


def read_parent(asked: Snapshot, runs: Path) -> Snapshot | None:
    """The model that `train.start_from` names: a folder, an export, or one of the `runs`."""
    if not (name := parent_name(asked.settings)):
        return None
    places = (Path(name), exports.MODELS / name, runs / name)
    if (folder := next(filter(Path.is_dir, places), None)) is None:
        source = stock.source_of(name)
        advice = (
            "; train it with --config={} --config.task.name={}".format(*source) if source else ""
        )
        raise UsageError(f"train.start_from names none of {', '.join(map(str, places))}{advice}")
    return read_snapshot(folder, asked.own)


def first_weights(asked: Snapshot, parent: Snapshot | None) -> Params | None:
    if parent is None:
        return None
    named = f"train.start_from names {parent_name(asked.settings)}"
    if not parent.finished:
        raise UsageError(f"{named}, whose training has not finished")
    params = asked.model.grown_from(parent.model, parent.params)
    if not exports.fits(params, asked.model):
        raise UsageError(f"{named}, a model of another shape")
    return params
