"""Open a trained model, from a workdir or an export."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from icl_dro.core.errors import UsageError
from icl_dro.models.architecture import Params
from icl_dro.runs import stock
from icl_dro.runs.describe import model_fields
from icl_dro.runs.settings import Settings
from icl_dro.runs.store import exports
from icl_dro.runs.store.snapshot import Snapshot
from icl_dro.runs.store.workdir import EXPORT, latest_step

TOLERANCE = 0.002
"""Of a model's answers on other hardware, as a share of the largest."""


def load(workdir: str | os.PathLike[str], model: Any = None) -> Any:
    """Open a saved model as a predictor, which can be called, jitted and differentiated:

        predict(x [..., k, d], y [..., k], x_query [..., q, d], mask=None) -> [..., q]

    A model of moments is `estimate(x [..., k, d], mask=None) -> [..., 2 d]` instead.

    Args:
        workdir: A run's folder, whose latest checkpoint is read, or a weights-only export.
        model: Your own architecture, if the run has one. No code is run from the files.
    """
    return read_as_trained(Path(workdir), model).predictor()


def pretrained() -> Any:
    """The model that comes with the package, for regression on small, corrupted data sets.

        predict(x [..., k, d], y [..., k], x_query [..., q, d], mask=None) -> [..., q]

    It takes 1 to 50 columns and 2 to 500 rows, in any units, and is told neither the kind of
    function nor the corruption. It also has `quantiles` and `corruption_probability`.
    """
    return load(exports.PRETRAINED)


def read_as_trained(folder: Path, own: Any) -> Snapshot:
    """It refuses a user's architecture that is not the one that these weights were trained in."""
    saved = read_snapshot(folder, own)
    if saved.own is None:
        return saved
    trained_with = f"{folder} was trained with"
    for name, value in model_fields(saved.settings, saved.own).items():
        if (given := getattr(saved.own, name)) != value:
            raise UsageError(f"{trained_with} {name}={value!r}, and this model has {given!r}")
    if len(then := np.array(saved.answers)):
        slack = TOLERANCE * np.nan_to_num(abs(then).max())
        if not np.allclose(saved.fixed_answers(), then, 0, slack, equal_nan=True):
            raise UsageError(f"{trained_with} other code: this model's answers have changed")
    return saved


def read_snapshot(folder: Path, own: Any = None) -> Snapshot:
    if latest_step(folder):
        # Orbax takes seconds to import, and exports do not need it.
        from icl_dro.runs.store.checkpoints import read_latest

        return read_latest(folder, own)
    for place in filter(exports.is_export, (folder, folder / EXPORT)):
        return exports.read(place, own)
    fault = "holds no checkpoint yet, and no export" if folder.exists() else "does not exist"
    raise UsageError(f"{folder} {fault}")


def parent_name(settings: Settings) -> str:
    """`train.start_from`, with its blanks filled in."""
    name = settings.train.start_from
    return name.replace("{task}", settings.task.name).replace("{kind}", settings.kind)


def read_parent(asked: Snapshot, runs: Path) -> Snapshot | None:
    """The model that `train.start_from` names: a folder, an export, or one of the `runs`."""
    if not (name := parent_name(asked.settings)):
        return None
    places = [Path(name), exports.MODELS / name, runs / name]
    places += [exports.PRETRAINED] * (name == exports.PRETRAINED.name)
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
