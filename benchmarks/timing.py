"""Repeated timings, and this project's training step as something to time."""

import time
from collections.abc import Callable, Sequence

import jax
import numpy as np

from icl_dro.runs import build
from icl_dro.runs.settings import Settings
from icl_dro.training.step import Call


def spread(values: Sequence[float]) -> dict[str, float]:
    return {
        "median": float(np.median(values)),
        "min": min(values),
        "max": max(values),
        "n": len(values),
    }


def once(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    jax.block_until_ready(action())
    return time.perf_counter() - started


def seconds(action: Callable[[], object], repeats: int = 5, per: int = 1) -> dict[str, float]:
    """The time of `action`, divided by `per`, after one untimed call."""
    once(action)
    return spread([once(action) / per for _ in range(repeats)])


class Trainer:
    """The very program that the main job runs, without checkpoints or logs."""

    def __init__(self, settings: Settings, first_step: int = 0) -> None:
        self.settings, self.parts = settings, build.trainer(settings)
        self.block = self.parts.steps_per_call
        self.step = first_step // self.block * self.block
        self.state, self._program = self.parts.initial_state(settings.seed), self.parts.program()
        self.compile_seconds = once(lambda: self.advance(0))

    def advance(self, steps: int | None = None) -> object:
        """One call: a whole block of steps, unless fewer are asked for."""
        start, self.step = self.step, self.step + (self.block if steps is None else steps)
        call = Call(
            np.uint32(self.settings.seed), np.int32(start), np.int32(self.step), np.int32(0)
        )
        self.state, report = self._program(self.state, call)
        return report

    def finish(self) -> object:
        """All the steps that are left."""
        while left := self.settings.train.steps - self.step:
            self.advance(min(left, self.block))
        return self.state
