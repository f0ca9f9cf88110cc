"""Orbax checkpoints: weights, optimiser state and a description, one folder a step.

Orbax writes to a temporary folder and renames it, so a kill while saving leaves the previous
checkpoint as the latest. Arrays are restored to the host, so any devices can resume any run.
"""

import dataclasses
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp

from icl_dro.core import devices, formats
from icl_dro.core.errors import UsageError
from icl_dro.runs.store.migrations import optimizer_of_version_2
from icl_dro.runs.store.snapshot import Snapshot
from icl_dro.runs.store.workdir import CHECKPOINTS, latest_step
from icl_dro.training.loop import Progress
from icl_dro.training.step import State

KEPT = 2
ABOUT = "about/metadata"


class Checkpoints:
    """All processes take part in every method."""

    def __init__(self, workdir: Path) -> None:
        self._directory = (workdir / CHECKPOINTS).resolve()
        options = ocp.CheckpointManagerOptions(
            preservation_policy=ocp.checkpoint_managers.LatestN(KEPT),
            enable_async_checkpointing=False,
            cleanup_tmp_directories=True,
        )
        self._manager = ocp.CheckpointManager(self._directory, options=options)

    @property
    def latest(self) -> int | None:
        return self._manager.latest_step()

    def save(self, state: State, run: Snapshot) -> None:
        trees = {"params": state.params, "optimizer": _numbered(state, run.progress.step)}
        items = {name: ocp.args.StandardSave(devices.as_global(t)) for name, t in trees.items()}
        about = ocp.args.JsonSave(formats.stamp("checkpoint", run.describe()))
        step, contents = run.progress.step, ocp.args.Composite(**items, about=about)
        try:
            self._manager.save(step, args=contents, force=True)
        except Exception as error:  # TensorStore's errors arrive as plain Exceptions.
            cause = getattr(error, "strerror", None) or str(error).partition(" [")[0].split("\n")[0]
            where = f"the checkpoint of step {step} to {self._directory}"
            raise UsageError(f"cannot write {where}: {cause}; earlier ones are kept") from error

    def restore(self, like: State) -> tuple[State, Progress]:
        """The latest checkpoint, in the shapes of `like`."""
        folder = self._directory / str(self.latest)
        about = formats.read("checkpoint", folder / ABOUT)
        progress = Snapshot.parse(about).progress
        if about["format_version"] < 3:
            stored = _restore(folder / "optimizer", optimizer_of_version_2(like.optimizer))
            arrays = [*jax.tree.leaves(stored), np.array(progress.step, np.int32)]
        else:
            arrays = _restore(folder / "optimizer", _numbered(like, 0))[:-1]
        optimizer = jax.tree.unflatten(jax.tree.structure(like.optimizer), arrays)
        return State(_restore(folder / "params", like.params), optimizer), progress

    def close(self) -> None:
        self._manager.close()


def read_latest(workdir: Path, own: Any = None) -> Snapshot:
    """The latest weights. It changes nothing, so it is safe while the run goes on."""
    folder = (workdir / CHECKPOINTS / str(latest_step(workdir))).resolve()
    saved = Snapshot.parse(formats.read("checkpoint", folder / ABOUT), own)
    like = jax.eval_shape(saved.model.init, jax.random.key(0))
    return dataclasses.replace(saved, params=_restore(folder / "params", like))


def _numbered(state: State, step: int) -> list[Any]:
    """The optimiser's arrays, whatever their nesting. The step keeps the list from being empty."""
    return [*jax.tree.leaves(state.optimizer), np.array(step, np.int32)]


def _restore(folder: Path, like: Any) -> Any:
    target = jax.tree.map(lambda a: np.zeros(a.shape, a.dtype), like)
    try:
        with ocp.Checkpointer(ocp.StandardCheckpointHandler()) as checkpointer:
            return checkpointer.restore(folder, ocp.args.StandardRestore(target))
    except Exception as error:  # TensorStore's read errors arrive as plain Exceptions.
        raise UsageError(
            f"the checkpoint {folder.parent} is damaged, or is not of this architecture; "
            "move it away to use the one before it"
        ) from error
