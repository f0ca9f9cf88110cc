"""Repeated timings, and this project's training step as something to time."""

import time
from collections.abc import Callable, Sequence

import jax
import numpy as np

from icl_dro.models.architecture import Params
from icl_dro.runs import build
from icl_dro.runs.settings import Settings
from icl_dro.training.program import Program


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

    def __init__(self, settings: Settings, first_step: int = 0, runs: int = 1) -> None:
        self.settings, self.parts = settings, build.trainer(settings)
        seeds = range(settings.seed, settings.seed + runs)
        self.program = Program([self.parts] * runs, seeds)
        self.block = self.program.steps_per_call
        self.step = first_step // self.block * self.block
        self.program.load([self.parts.initial_state(seed) for seed in seeds])
        self.compile_seconds = once(lambda: self.advance(0))

    @property
    def params(self) -> Params:
        return self.program.states()[0].params

    def advance(self, steps: int | None = None) -> object:
        """One call: a whole block of steps, unless fewer are asked for."""
        start, self.step = self.step, self.step + (self.block if steps is None else steps)
        return self.program.advance(start, self.step)

    def finish(self) -> object:
        """All the steps that are left."""
        while left := self.settings.train.steps - self.step:
            summary = self.advance(min(left, self.block))
        return summary
