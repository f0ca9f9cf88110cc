"""The training loop: call the compiled step, log, checkpoint and stop."""

import contextlib
import dataclasses
import math
import signal
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from tqdm import tqdm

from icl_dro.core import devices
from icl_dro.core.errors import DivergedError, StoppedError
from icl_dro.models.architecture import Params
from icl_dro.training.optimizer import learning_rate
from icl_dro.training.program import Program, Summary
from icl_dro.training.step import State, Trainer

# Stands where a signal number would, and is larger than any.
OUT_OF_TIME = int(signal.NSIG)


@dataclasses.dataclass(frozen=True)
class Progress:
    step: int = 0
    seconds: float = 0.0
    """Spent on steps alone, over all the processes that resumed one another. Runs that train in one
    program each count an equal share.
    """
    compile_seconds: float = 0.0
    history: tuple[dict[str, float], ...] = ()
    """The step, the seconds and the error at each evaluation during training."""
    optimizer_restarts: tuple[int, ...] = ()
    """The steps at which training carried on from an export, which holds no optimiser state."""
    commands: tuple[dict[str, Any], ...] = ()
    """The first step, the commit, the command and the hardware of each process that trained."""
    started_from: str = ""
    """The hash of the weights that `train.start_from` named."""


class Journal:
    """Where a run is recorded. This one records nothing."""

    monitor_every: int = 2**31
    latest: int | None = None
    """The step of the last checkpoint."""

    def scalars(self, step: int, values: Mapping[str, float]) -> None:
        pass

    def monitor(self, params: Params, progress: Progress) -> Progress:
        return progress

    def save(self, state: State, progress: Progress) -> None:
        pass

    def carry_on(self) -> None:
        """Called after each monitored step that training goes on from."""


@dataclasses.dataclass
class Member:
    """One of the runs of a loop."""

    trainer: Trainer
    seed: int
    state: State
    progress: Progress = dataclasses.field(default_factory=Progress)
    journal: Journal = dataclasses.field(default_factory=Journal)
    callback: Callable[[int, dict[str, float], Params], object] | None = None
    """It is given the step, the metrics and the weights after each call of the program."""
    failure: DivergedError | None = None

    def note(self, stop: int, metrics: dict[str, float], elapsed: float, runs: int) -> None:
        """Log the steps up to `stop`, which took `elapsed` seconds for all the `runs`."""
        before, recipe = self.progress, self.trainer.recipe
        seconds = before.seconds + elapsed / runs
        self.progress = dataclasses.replace(before, step=stop, seconds=seconds)
        metrics["tasks_per_second"] = (stop - before.step) * recipe.batch_size / elapsed
        if not self.trainer.own_optimizer:
            rates = learning_rate(recipe, np.arange(before.step, stop))
            metrics["learning_rate"] = float(np.mean(rates))
        if self.callback:
            self.callback(stop, dict(metrics), self.state.params)
        self.journal.scalars(stop, {f"train/{name}": value for name, value in metrics.items()})

    def fail(self, stop: int) -> None:
        kept, steps = self.journal.latest, f"steps {self.progress.step} to {stop}"
        left = f"the checkpoint of step {kept} is kept" if kept else "there is no checkpoint"
        causes = "The rate may be too high, or the data not finite, as when a transport fails"
        self.failure = DivergedError(f"the loss became non-finite in {steps}; {left}. {causes}")


class Loop:
    """Runs that are at the same step of one program. One that diverges is left behind."""

    def __init__(self, members: Sequence[Member]) -> None:
        self.members, self.recipe = members, members[0].trainer.recipe
        self.program = Program([m.trainer for m in members], [m.seed for m in members])

    @property
    def living(self) -> list[Member]:
        return [member for member in self.members if not member.failure]

    def run(
        self, signals: Sequence[int] = (), deadline: float = math.inf, trace: Path | None = None
    ) -> None:
        """Train to the last step, or until the deadline passes or a signal joins the list."""
        # In a log file, every update of the bar stays as a line of its own.
        looks = {
            "unit": "step",
            "smoothing": 0.05,
            "mininterval": 0.5 if sys.stderr.isatty() else 30,
        }
        steps = {"total": self.recipe.steps, "initial": self.members[0].progress.step}
        with tqdm(desc="compiling", disable=not devices.is_main(), **steps, **looks) as self._bar:
            self._compile()
            interrupt = self._steps(signals, deadline, trace)
        # A signal may have come too late for the last call to carry it.
        late = int(self.program.advance(0, 0, signals[0] if signals else 0).interrupt)
        if (number := late or interrupt % OUT_OF_TIME) and self.living:
            name, step = signal.Signals(number).name, self.living[0].progress.step
            message = f"stopped by {name} and saved at step {step}; the same command resumes"
            raise StoppedError(message, number)

    def _steps(self, signals: Sequence[int], deadline: float, trace: Path | None) -> int:
        """Summaries are read one call late, so the devices never wait for the host."""
        recipe, first = self.recipe, self.members[0]
        step, monitor_every = first.progress.step, first.journal.monitor_every
        grids = (self.program.steps_per_call, recipe.checkpoint_every, monitor_every)
        pending, calls, interrupt = None, 0, 0
        while step < recipe.steps and self.living and not interrupt:
            stop = min(recipe.steps, *((step // grid + 1) * grid for grid in grids))
            wish = signals[0] if signals else OUT_OF_TIME * (time.monotonic() > deadline)
            with _traced(trace if calls == 1 else None) as traced:
                summary = self.program.advance(step, stop, wish)
                if traced:
                    jax.block_until_ready(summary)
            interrupt = self._read(*pending) if pending else 0
            pending, step, calls = (stop, summary), stop, calls + 1

            monitor = step == recipe.steps or step % monitor_every == 0
            save = step == recipe.steps or step % recipe.checkpoint_every == 0
            if monitor or save or interrupt or first.callback:
                for member, state in zip(self.members, self.program.states(), strict=True):
                    member.state = state
                interrupt, pending = max(interrupt, self._read(*pending)), None
                for member in self.living:
                    if monitor:
                        member.progress = member.journal.monitor(
                            member.state.params, member.progress
                        )
                    if save or interrupt:
                        member.journal.save(member.state, member.progress)
                    if monitor and not interrupt and step < recipe.steps:
                        member.journal.carry_on()
                self._clock = time.monotonic()
        return interrupt

    def _compile(self) -> None:
        """An empty call, so that compilation is timed apart from training."""
        started = time.monotonic()
        self.program.load([member.state for member in self.members])
        jax.block_until_ready(self.program.advance(0, 0))
        self._clock = time.monotonic()
        for member in self.members:
            seconds = member.progress.compile_seconds + (self._clock - started) / len(self.members)
            member.progress = dataclasses.replace(member.progress, compile_seconds=seconds)
        self._bar.set_description("training", refresh=False)
        self._bar.unpause()

    def _read(self, stop: int, summary: Summary) -> int:
        """Wait for a call, log it, and return the interrupt that the processes agreed on."""
        summary = jax.device_get(summary)
        elapsed, self._clock = time.monotonic() - self._clock, time.monotonic()
        for index, member in enumerate(self.members):
            if not (member.failure or summary.finite[index]):
                member.fail(stop)
            if not member.failure:
                metrics = {name: float(values[index]) for name, values in summary.metrics.items()}
                member.note(stop, metrics, elapsed, len(self.members))
        if self.living:
            loss = summary.metrics["loss"][summary.finite].mean()
            self._bar.set_postfix(loss=f"{loss:.4f}", refresh=False)
            self._bar.update(stop - self._bar.n)
        return int(summary.interrupt)


@contextlib.contextmanager
def _traced(directory: Path | None) -> Iterator[bool]:
    with jax.profiler.trace(directory) if directory else contextlib.nullcontext():
        yield directory is not None
