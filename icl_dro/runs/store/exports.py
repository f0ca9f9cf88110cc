"""Weights-only exports: a folder with `weights.npz` and `model.json`. Neither holds code."""

import contextlib
import dataclasses
import hashlib
import io
from pathlib import Path
from typing import Any

import numpy as np

from icl_dro.core import formats
from icl_dro.core.errors import UsageError
from icl_dro.models.architecture import Architecture, Params, digest
from icl_dro.runs.identity import contrast
from icl_dro.runs.store.snapshot import Snapshot

MODELS = Path("results/models")
PRETRAINED = Path(__file__).parents[2] / "weights" / "pretrained"
DESCRIPTION = "model.json"
WEIGHTS = "weights.npz"
RESULTS = "results.json"
FIGURE = "figure.png"


def check_destination(folder: Path, asked: Snapshot) -> None:
    """An export may replace one of the same experiment, and no other file."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"cannot export to {folder}, which is not a folder")
    ours = set()
    if is_export(folder):
        if changed := contrast(describe(folder), asked):
            raise UsageError(f"{folder} holds the export of a different experiment ({changed})")
        ours = {WEIGHTS} if digest_of(folder) else set()
        with contextlib.suppress(UsageError):
            results = formats.read("results", folder / RESULTS)
            ours |= {RESULTS, FIGURE} if "model" in results else set()
    for name in sorted({WEIGHTS, RESULTS, FIGURE} - ours):
        if (folder / name).exists():
            raise UsageError(f"an export would replace {folder / name}, which it did not write")
    formats.check_writable(folder)


def in_half_precision(model: Snapshot) -> Snapshot:
    """The weights rounded to float16. `write` stores them so, and they are used as float32."""
    with np.errstate(over="ignore"):
        params: Params = {n: np.asarray(a, np.float16) for n, a in model.params.items()}
    if not all(np.isfinite(array).all() for array in params.values()):
        raise UsageError("a weight is too large for --half_precision; export without it")
    return dataclasses.replace(model, params=params)


def write(folder: Path, model: Snapshot) -> bool:
    """False, with nothing written, if the folder's export has had more training."""
    if is_export(folder) and describe(folder).progress.step > model.progress.step:
        return False
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **{n: np.asarray(a) for n, a in model.params.items()})
    checksum = {"weights_sha256": hashlib.sha256(buffer.getvalue()).hexdigest()}
    formats.write_whole(folder / WEIGHTS, buffer.getvalue())
    formats.write("export", folder / DESCRIPTION, model.describe() | checksum)
    return True


def is_export(folder: Path) -> bool:
    return (folder / DESCRIPTION).is_file()


def describe(folder: Path) -> Snapshot:
    return Snapshot.parse(formats.read("export", folder / DESCRIPTION))


def read(folder: Path, own: Any = None) -> Snapshot:
    saved = Snapshot.parse(formats.read("export", folder / DESCRIPTION), own)
    params = _weights(folder)
    if not fits(params, saved.model):
        raise UsageError(f"{folder / WEIGHTS} does not fit the model: {saved.model.caption}")
    return dataclasses.replace(saved, params=params)


def digest_of(folder: Path) -> str:
    """That of the export's weights. Empty if they cannot be read."""
    with contextlib.suppress(UsageError):
        return digest(_weights(folder))
    return ""


def _weights(folder: Path) -> Params:
    if not (checksum := formats.read("export", folder / DESCRIPTION).get("weights_sha256")):
        raise UsageError(f"{folder / DESCRIPTION} is damaged: it has no checksum of the weights")
    content = (folder / WEIGHTS).read_bytes() if (folder / WEIGHTS).is_file() else b""
    if hashlib.sha256(content).hexdigest() != checksum:
        raise UsageError(f"{folder / WEIGHTS} is missing or damaged: its checksum does not match")
    return {name: a.astype(np.float32) for name, a in np.load(io.BytesIO(content)).items()}


def fits(params: Params, model: Architecture) -> bool:
    return {name: np.shape(array) for name, array in params.items()} == model.shapes()
