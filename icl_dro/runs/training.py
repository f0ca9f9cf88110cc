"""Train in a workdir, for the command and the library alike."""

import contextlib
import dataclasses
import functools
import math
import os
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import jax
import optax

from icl_dro.baselines import Baseline
from icl_dro.configs.presets import PRESETS
from icl_dro.core import devices
from icl_dro.core.errors import UsageError
from icl_dro.core.provenance import provenance
from icl_dro.models.architecture import Params
from icl_dro.models.flax_module import as_architecture
from icl_dro.problem import Problem
from icl_dro.runs import build
from icl_dro.runs.describe import described
from icl_dro.runs.settings import Settings
from icl_dro.runs.store import exports
from icl_dro.runs.store import workdir as layout
from icl_dro.runs.store.journal import FileJournal
from icl_dro.runs.store.loading import first_weights, read_parent
from icl_dro.runs.store.snapshot import Snapshot
from icl_dro.runs.store.training_data import TrainingData
from icl_dro.training import signals
from icl_dro.training.loop import Journal, Loop, Progress
from icl_dro.training.optimizer import at_step
from icl_dro.training.recipe import OWN_OPTIMIZER
from icl_dro.training.step import State, Trainer

_ORIGIN = ("command", "commit", "hardware")
_OF_OUR_OPTIMIZER = "learning_rate momentum weight_decay warmup_steps decay_fraction clip_norm"


def train(
    problem: Problem,
    model: Any,
    steps: int = 8000,
    seed: int = 0,
    workdir: str | os.PathLike[str] | None = None,
    *,
    optimizer: Any = None,
    callback: Callable[[int, dict[str, float], Any], object] | None = None,
    **recipe: Any,
) -> Any:
    """Train a model on a problem, and return it as a predictor.

    Args:
        problem: The law of the training episodes.
        model: A built-in architecture, or a Flax module with a predictor's signature.
        steps: The number of updates.
        seed: Sets the first weights, the data and dropout.
        workdir: A folder for checkpoints and logs. With one, the same call resumes a run.
        optimizer: "adam", "muon", or any optax transformation. A transformation is used as it is,
            with no schedule, weight decay or clipping of the batch's gradient added.
        callback: Called as `callback(step, metrics, model)` after every `steps_per_call` steps,
            with the means of the metrics over those steps and the model as a predictor.
        **recipe: Fields of a config's `train` or `curriculum`, such as `learning_rate`. The others
            are as in the `small` preset, with a few changes that each architecture brings.
    """
    sized = as_architecture(model).sized(problem.task, problem.rows)
    own = None if isinstance(optimizer, str | None) else optimizer
    if own and not isinstance(own, optax.GradientTransformation):
        raise UsageError(f"optimizer must be a name or an optax transformation, not {own!r}")
    if own and (unused := recipe.keys() & _OF_OUR_OPTIMIZER.split()):
        raise UsageError(f"{min(unused)} has no effect on an optax optimizer; build it into that")
    recipe |= {"optimizer": OWN_OPTIMIZER if own else optimizer} if optimizer else {}
    usual = Settings.from_dict(PRESETS["small"])
    changes = {
        f"{'curriculum' if hasattr(usual.curriculum, name) else 'train'}.{name}": value
        for name, value in {**sized.recipe, **recipe, "steps": steps}.items()
    }
    settings = usual.updated(described(problem, sized, usual) | changes | {"seed": seed})
    trainer = Trainer(problem, sized, settings.train, settings.curriculum, own_optimizer=own)
    run = Run(trainer, Snapshot(settings, TrainingData.of(trainer, settings), own=sized), callback)
    if workdir is None:
        params = first_weights(run.asked, read_parent(run.asked, layout.RUNS))
        loop = run.loop(trainer.initial_state(seed, params), Progress(), Journal())
        loop.run()
        return run.predictor(jax.device_get(loop.state.params))
    with run.opened(Path(workdir)) as journal:
        trained = run.train(journal)
        if devices.is_main():
            exports.write(Path(workdir) / layout.EXPORT, trained)
    return trained.predictor()


@dataclasses.dataclass(frozen=True)
class Run:
    trainer: Trainer
    asked: Snapshot
    """The experiment, before any training."""
    callback: Callable[[int, dict[str, float], Any], object] | None = None

    @classmethod
    def of(cls, settings: Settings) -> "Run":
        trainer = build.trainer(settings)
        devices.share(settings.train.batch_size)
        data = TrainingData.of(trainer, settings)
        return cls(trainer, Snapshot(settings, data, own=build.own_model(settings)))

    @functools.cached_property
    def untrained(self) -> Snapshot:
        """`asked`, with all that its checkpoints and exports record of the data."""
        data = self.asked.data.with_ranges(self.trainer, self.asked.settings)
        return dataclasses.replace(self.asked, data=data)

    @contextlib.contextmanager
    def opened(
        self, workdir: Path, baselines: Mapping[str, Baseline] | None = None
    ) -> Iterator[FileJournal]:
        with layout.claimed(workdir, self.asked):
            journal = FileJournal(workdir, self.untrained, self.trainer.problem, baselines or {})
            with contextlib.closing(journal):
                yield journal

    def train(
        self,
        journal: FileJournal,
        time_limit: float = math.inf,
        carry_on: Snapshot | None = None,
        profile: bool = False,
        parent: Snapshot | None = None,
    ) -> Snapshot:
        """From the latest checkpoint, or from `carry_on` if that is further along.

        `parent` is the model that `train.start_from` names, if the caller has it already.
        """
        deadline, seed = time.monotonic() + time_limit, self.asked.settings.seed
        if carry_on and (step := carry_on.progress.step) > (journal.latest or 0):
            restarts = (*carry_on.progress.optimizer_restarts, step)
            progress = dataclasses.replace(carry_on.progress, optimizer_restarts=restarts)
            params, moments = self.trainer.initial_state(seed, carry_on.params)
            journal.save(state := State(params, jax.device_get(at_step(moments, step))), progress)
        elif journal.latest is None:
            parent = parent or read_parent(self.asked, journal.workdir.parent)
            progress = Progress(started_from=parent.digest if parent else "")
            state = self.trainer.initial_state(seed, first_weights(self.asked, parent))
        else:
            state, progress = journal.checkpoints.restore(self.trainer.initial_state(seed))
            # The parent may be gone by now, which is no reason to stop.
            with contextlib.suppress(UsageError):
                parent = parent or read_parent(self.asked, journal.workdir.parent)
            if parent and progress.started_from not in ("", parent.digest):
                changed = "started from other weights than train.start_from now names"
                raise UsageError(
                    f"the run in {journal.workdir} {changed}; choose another --workdir"
                )
        journal.open(progress.step)
        loop = self.loop(state, progress, journal)
        if progress.step < self.trainer.recipe.steps:
            origin = {n: v for n, v in provenance().items() if n in _ORIGIN}
            commands = (*progress.commands, {"step": progress.step, **origin})
            loop.progress = dataclasses.replace(progress, commands=commands)
            trace = journal.workdir / layout.TENSORBOARD if profile else None
            with signals.noted() as received:
                loop.run(received, deadline, trace)
        params = jax.device_get(loop.state.params)
        return dataclasses.replace(self.untrained, params=params, progress=loop.progress)

    def loop(self, state: State, progress: Progress, journal: Journal) -> Loop:
        def watch(step: int, metrics: dict[str, float], params: Params) -> object:
            return self.callback and self.callback(step, metrics, self.predictor(params))

        seed = self.asked.settings.seed
        return Loop(self.trainer, seed, state, progress, journal, self.callback and watch)

    def predictor(self, params: Params) -> Any:
        return dataclasses.replace(self.untrained, params=params).predictor()
