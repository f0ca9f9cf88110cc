"""Train in a workdir, for the command and the library alike."""

import contextlib
import dataclasses
import math
import os
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import jax

from icl_dro.baselines import Baseline
from icl_dro.core import devices
from icl_dro.core.provenance import provenance
from icl_dro.models.flax_module import FlaxModule, as_architecture
from icl_dro.perturbations import Perturbation, TotalVariation, Wasserstein
from icl_dro.problem import Problem
from icl_dro.runs import build, exports, names
from icl_dro.runs import workdir as layout
from icl_dro.runs.journal import FileJournal
from icl_dro.runs.loading import first_weights
from icl_dro.runs.presets import preset_settings
from icl_dro.runs.prior import Prior
from icl_dro.runs.settings import Settings
from icl_dro.runs.snapshot import Snapshot
from icl_dro.training import signals
from icl_dro.training.loop import Loop, Progress
from icl_dro.training.step import Trainer


def train(
    problem: Problem,
    model: Any,
    steps: int = 8000,
    seed: int = 0,
    workdir: str | os.PathLike[str] | None = None,
    **recipe: Any,
) -> Any:
    """Train a built-in architecture or a Flax module, and return it as a predictor.

    Further arguments are fields of a config's `train` or `curriculum`, such as `learning_rate`. The
    others are as in the `small` preset. With a `workdir`, the same call resumes an interrupted run.
    """
    sized = as_architecture(model).sized(problem.task, problem.rows)
    stock = preset_settings("small", "linear", 0.0, 0.0)
    changes = {
        f"{'curriculum' if hasattr(stock.curriculum, name) else 'train'}.{name}": value
        for name, value in {**sized.recipe, **recipe, "steps": steps}.items()
    }
    settings = stock.updated(_described(problem, sized, stock) | changes | {"seed": seed})
    trainer = Trainer(problem, sized, settings.train, settings.curriculum)
    run = Run(trainer, Snapshot(settings, Prior.of(trainer), own=sized))
    if workdir is None:
        loop = Loop(
            trainer, seed, trainer.initial_state(seed, first_weights(run.asked, layout.RUNS)[0])
        )
        loop.run()
        return dataclasses.replace(run.asked, params=jax.device_get(loop.state.params)).predictor()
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

    @classmethod
    def of(cls, settings: Settings) -> "Run":
        trainer = build.trainer(settings)
        devices.share(settings.train.batch_size)
        return cls(trainer, Snapshot(settings, Prior.of(trainer), own=build.own_model(settings)))

    @contextlib.contextmanager
    def opened(
        self, workdir: Path, baselines: Mapping[str, Baseline] | None = None
    ) -> Iterator[FileJournal]:
        with layout.claimed(workdir, self.asked):
            journal = FileJournal(workdir, self.asked, self.trainer.problem, baselines or {})
            with contextlib.closing(journal):
                yield journal

    def train(
        self,
        journal: FileJournal,
        time_limit: float = math.inf,
        carry_on: Snapshot | None = None,
        profile: bool = False,
    ) -> Snapshot:
        """From the latest checkpoint, or from `carry_on` if that is further along."""
        deadline, seed = time.monotonic() + time_limit, self.asked.settings.seed
        if carry_on and carry_on.progress.step > (journal.latest or 0):
            restarts = (*carry_on.progress.optimizer_restarts, carry_on.progress.step)
            progress = dataclasses.replace(carry_on.progress, optimizer_restarts=restarts)
            journal.save(state := self.trainer.initial_state(seed, carry_on.params), progress)
        elif journal.latest is None:
            params, digest = first_weights(self.asked, journal.workdir.parent)
            progress = Progress(started_from=digest)
            state = self.trainer.initial_state(seed, params)
        else:
            state, progress = journal.checkpoints.restore(self.trainer.initial_state(seed))
        journal.open(progress.step)
        loop = Loop(self.trainer, seed, state, progress, journal)
        if progress.step < self.trainer.recipe.steps:
            origin = {n: v for n, v in provenance().items() if n in _ORIGIN}
            commands = (*progress.commands, {"step": progress.step, **origin})
            loop.progress = dataclasses.replace(progress, commands=commands)
            with signals.noted() as received:
                loop.run(
                    received, deadline, journal.workdir / layout.TENSORBOARD if profile else None
                )
        params = jax.device_get(loop.state.params)
        return dataclasses.replace(self.asked, params=params, progress=loop.progress)


def _described(problem: Problem, model: Any, stock: Settings) -> dict[str, Any]:
    """The fields of a config that says what these objects are."""
    own = model.module if isinstance(model, FlaxModule) else model
    perturbation = getattr(problem.perturbation, "function", problem.perturbation)
    fields: dict[str, Any] = {"task.rows": problem.rows, "task.pool": problem.pool}
    if inputs := getattr(problem.task, "inputs", None):
        fields["task.inputs"] = names.name_of(inputs, names.INPUTS)
    for part in ("loss", "metric"):
        if getattr(problem, part) != getattr(problem.task, part):
            fields[f"task.{part}"] = names.name_of(getattr(problem, part), {})
    for group, thing, known in (
        ("task", problem.task, names.TASKS),
        ("perturbation", perturbation, names.PERTURBATIONS),
        ("model", own, names.MODELS),
    ):
        usual, options = vars(getattr(stock, group)), []
        for name, value in getattr(thing, "__dict__", {}).items():
            kinds = (type(value), type(usual.get(name)))
            if name in usual and (kinds[0] is kinds[1] or kinds == (int, float)):
                fields[f"{group}.{name}"] = value
            elif name not in _NOT_OPTIONS and not name.startswith("_"):
                options.append(f"{name}={names.name_of(value, {}) if callable(value) else value!r}")
        fields |= {
            f"{group}.name": names.name_of(thing, known),
            f"{group}.options": ",".join(options),
        }
    if type(perturbation) in (Perturbation, TotalVariation, Wasserstein):
        del fields["perturbation.name"]
    return fields


_ORIGIN = ("command", "commit", "hardware")
_NOT_OPTIONS = ("inputs", "dim", "rows", "labelled", "bfloat16", "name", "parent")
