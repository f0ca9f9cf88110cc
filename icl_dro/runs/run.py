"""A run in its workdir, and the training of several runs in as few programs as they allow."""

import contextlib
import dataclasses
import functools
import math
import time
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax

from icl_dro.baselines import Baseline
from icl_dro.core import devices
from icl_dro.core.errors import UsageError
from icl_dro.core.provenance import provenance
from icl_dro.evaluation.scoring import Scorer
from icl_dro.models.architecture import Params
from icl_dro.problem import Problem
from icl_dro.runs import build
from icl_dro.runs.settings import Settings
from icl_dro.runs.store import exports
from icl_dro.runs.store import workdir as layout
from icl_dro.runs.store.journal import FileJournal
from icl_dro.runs.store.loading import first_weights, read_parent
from icl_dro.runs.store.snapshot import Snapshot
from icl_dro.runs.store.training_data import TrainingData
from icl_dro.training import signals
from icl_dro.training.loop import Journal, Loop, Member, Progress
from icl_dro.training.optimizer import at_step
from icl_dro.training.program import FLOPS_THAT_FILL_AN_ACCELERATOR
from icl_dro.training.step import State, Trainer

Callback = Callable[[int, dict[str, float], Any], object]

_ORIGIN = ("command", "commit", "hardware")


@dataclasses.dataclass(frozen=True, eq=False)
class Run:
    trainer: Trainer
    asked: Snapshot
    """The experiment, before any training."""
    callback: Callback | None = None
    twin: "Run | None" = None
    """A run that differs only in its seed or its recipe's numbers. It lends what it compiles."""

    @classmethod
    def of(cls, settings: Settings) -> "Run":
        return cls.of_each([settings])[0]

    @classmethod
    def of_each(cls, experiments: Sequence[Settings]) -> list["Run"]:
        runs: list[Run] = []
        problems: dict[Hashable, Problem] = {}
        for settings in experiments:
            trainer = build.trainer(settings)
            problem = problems.setdefault((settings.task, settings.perturbation), trainer.problem)
            trainer = dataclasses.replace(trainer, problem=problem)
            trainer.placement.share(settings.train.batch_size)
            runs.append(cls.beside(runs, trainer, settings, build.own_model(settings)))
        return runs

    @classmethod
    def beside(
        cls,
        others: Sequence["Run"],
        trainer: Trainer,
        settings: Settings,
        own: Any,
        callback: Callback | None = None,
    ) -> "Run":
        """A run that looks for its twin among `others`."""
        alike = (run for run in others if run.trainer.problem is trainer.problem)
        twin = next((run for run in alike if run.shared == _shared(settings, trainer)), None)
        data = TrainingData.of(trainer, settings, twin.asked.data if twin else None)
        return cls(trainer, Snapshot(settings, data, own=own), callback, twin)

    @property
    def shared(self) -> Hashable:
        return _shared(self.asked.settings, self.trainer)

    @property
    def family(self) -> Hashable:
        """Equal for runs that one program can train.

        Fields do not describe a user's code, so runs with such code must share one problem.
        A CPU takes runs in turn, and so gains nothing by an assignment that only some need.
        """
        problem, settings = self.trainer.problem, self.asked.settings
        moves = not self.trainer.placement.accelerators and settings.perturbation.rho > 0
        return self.shared, settings.has_own_code and id(problem), moves

    @functools.cached_property
    def untrained(self) -> Snapshot:
        """`asked`, with all that its checkpoints and exports record of the data."""
        if self.twin:
            data = dataclasses.replace(self.asked.data, ranges=self.twin.untrained.data.ranges)
        else:
            data = self.asked.data.with_ranges(self.trainer, self.asked.settings)
        return dataclasses.replace(self.asked, data=data)

    @functools.cached_property
    def scorer(self) -> Scorer:
        return self.twin.scorer if self.twin else Scorer(self.trainer.problem)

    @contextlib.contextmanager
    def opened(
        self, workdir: Path, baselines: Mapping[str, Baseline] | None = None
    ) -> Iterator[FileJournal]:
        with layout.claimed(workdir, self.asked):
            journal = FileJournal(workdir, self.untrained, self.scorer, baselines or {})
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
        """Alone, from where `resumed` finds it."""
        deadline, member = time.monotonic() + time_limit, self.resumed(journal, carry_on, parent)
        trace = journal.workdir / layout.TENSORBOARD if profile else None
        with signals.noted() as received:
            advance({self: member}, received, deadline, trace)
        if member.failure:
            raise member.failure
        return self.reached(member)

    def resumed(
        self, journal: FileJournal, carry_on: Snapshot | None = None, parent: Snapshot | None = None
    ) -> Member:
        """At the latest checkpoint, or at `carry_on` if that is further along.

        `parent` is the model that `train.start_from` names, if the caller has it already.
        """
        if carry_on and (step := carry_on.progress.step) > (journal.latest or 0):
            restarts = (*carry_on.progress.optimizer_restarts, step)
            progress = dataclasses.replace(carry_on.progress, optimizer_restarts=restarts)
            params, moments = self._first_state(carry_on.params)
            journal.save(state := State(params, jax.device_get(at_step(moments, step))), progress)
        elif journal.latest is None:
            parent = parent or read_parent(self.asked, journal.workdir.parent)
            progress = Progress(started_from=parent.digest if parent else "")
            state = self._first_state(first_weights(self.asked, parent))
        else:
            state, progress = journal.checkpoints.restore(self._first_state())
            # The parent may be gone by now, which is no reason to stop.
            with contextlib.suppress(UsageError):
                parent = parent or read_parent(self.asked, journal.workdir.parent)
            if parent and progress.started_from not in ("", parent.digest):
                changed = "started from other weights than train.start_from now names"
                raise UsageError(
                    f"the run in {journal.workdir} {changed}; choose another --workdir"
                )
        journal.open(progress.step)
        if progress.step < self.trainer.recipe.steps:
            origin = {n: v for n, v in provenance().items() if n in _ORIGIN}
            commands = (*progress.commands, {"step": progress.step, **origin})
            progress = dataclasses.replace(progress, commands=commands)
        return self._member(state, progress, journal)

    def unrecorded(self, parent: Snapshot | None = None) -> Member:
        """At its start, with no workdir."""
        params = first_weights(self.asked, parent or read_parent(self.asked, layout.RUNS))
        return self._member(self._first_state(params), Progress(), Journal())

    def reached(self, member: Member) -> Snapshot:
        params = member.state.params
        return dataclasses.replace(self.untrained, params=params, progress=member.progress)

    def _first_state(self, params: Params | None = None) -> State:
        return (self.twin or self).trainer.initial_state(self.asked.settings.seed, params)

    def _member(self, state: State, progress: Progress, journal: Journal) -> Member:
        def watch(step: int, metrics: dict[str, float], params: Params) -> object:
            model = dataclasses.replace(self.untrained, params=params).predictor()
            return self.callback and self.callback(step, metrics, model)

        seed = self.asked.settings.seed
        return Member(self.trainer, seed, state, progress, journal, self.callback and watch)


def advance(
    members: Mapping[Run, Member],
    received: Sequence[int] = (),
    deadline: float = math.inf,
    trace: Path | None = None,
) -> None:
    """Train to the end, with one program for the runs that are alike and at the same step."""
    groups: dict[Hashable, list[Member]] = {}
    for run, member in members.items():
        if member.progress.step < run.trainer.recipe.steps:
            groups.setdefault((run.family, member.progress.step), []).append(member)
    for group in groups.values():
        # A few large runs do better to take turns on all the devices than to leave some idle.
        large = group[0].trainer.flops_per_step > FLOPS_THAT_FILL_AN_ACCELERATOR
        few = len(group) < len(group[0].trainer.placement.devices)
        for part in [[member] for member in group] if large and few else [group]:
            Loop(part).run(received, deadline, trace)


def train_in_workdirs(
    workdirs: Mapping[Run, Path],
    time_limit: float = math.inf,
    parents: Mapping[Run, Snapshot] | None = None,
) -> dict[Run, Member]:
    """Train or resume each run, and export those that have not diverged to their workdirs."""
    deadline = time.monotonic() + time_limit
    with contextlib.ExitStack() as stack:
        journals = {run: stack.enter_context(run.opened(path)) for run, path in workdirs.items()}
        members = {
            run: run.resumed(j, parent=(parents or {}).get(run)) for run, j in journals.items()
        }
        with signals.noted() as received:
            advance(members, received, deadline)
        for run, member in members.items():
            if devices.is_main() and not member.failure:
                exports.write(workdirs[run] / layout.EXPORT, run.reached(member))
    return members


def _shared(settings: Settings, trainer: Trainer) -> Hashable:
    """The fields that the runs of one program have in common."""
    free = ("name", "seed", *trainer.numbers)
    return tuple((n, v) for n, v in settings.fields().items() if n not in free)
