"""Many steps of one run, or of several, as one compiled program.

The devices share the batch of a lone run, and average its gradient. Several runs are dealt out to
the devices whole, so no message passes between them.
"""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, ArrayLike, Float

from icl_dro.core import devices
from icl_dro.core.episode import Episode
from icl_dro.core.keys import Stream
from icl_dro.models.architecture import Params
from icl_dro.problem import Problem
from icl_dro.training.step import State, Trainer

FLOPS_PER_CPU_CALL = 3e10
FLOPS_THAT_FILL_AN_ACCELERATOR = 1e11
NUMBERS_SAMPLED_AHEAD = 2**25
FEWEST_STEPS_PER_CALL, MOST_STEPS_PER_CALL = 3, 100
METRICS = ("loss", "mean_error", "gradient_norm", "replaced_share", "moved_distance")

Turn = tuple[Problem, int]
Metrics = dict[str, Array]
Sums = Float[Array, " metrics"]


class Call(NamedTuple):
    """Asks for the steps from `start` up to `stop`, within one block of `steps_per_call`."""

    numbers: dict[str, ArrayLike]
    """The seed of each of a device's runs, and whatever else the runs differ in."""
    start: ArrayLike
    stop: ArrayLike
    interrupt: ArrayLike
    """Comes back as its largest value over all processes, so that they stop together."""


class Summary(NamedTuple):
    metrics: dict[str, Float[Array, " runs"]]
    """Means over the steps of a call."""
    finite: Array
    interrupt: Array


class Program:
    """Runs that differ only in their seeds and their `Trainer.numbers`, and their states."""

    def __init__(self, trainers: Sequence[Trainer], seeds: Sequence[int]) -> None:
        self.trainer, self.runs, self.placement = trainers[0], len(seeds), trainers[0].placement
        self.alone, count = self.runs == 1, len(self.placement.devices)
        self._each = -(-self.runs // count)
        # A device that is short of runs repeats some, and their results are dropped.
        self._dealt = (np.arange(count * self._each) % self.runs).reshape(count, -1)
        values = {n: np.array([t.numbers[n] for t in trainers], "f4") for n in self.trainer.numbers}
        self._numbers: dict[str, Any] = {n: v for n, v in values.items() if np.ptp(v)}
        self._numbers["seed"] = np.array(seeds, np.uint32)
        self._mapped = self.placement.mapped(self._on_a_device, None if self.alone else 0)

    @property
    def runs_at_once(self) -> int:
        """How many of a device's runs are vmapped. A CPU is faster with one run in its caches."""
        room = FLOPS_THAT_FILL_AN_ACCELERATOR / self.trainer.flops_per_step
        most = max(1, min(self._each, int(room) * self.placement.accelerators))
        return max(n for n in range(1, most + 1) if self._each % n == 0)

    @functools.cached_property
    def steps_per_call(self) -> int:
        """Enough to hide the cost of a call, as far as memory allows.

        On a CPU they are also few enough to answer Ctrl-C quickly.
        """
        trainer, turns = self.trainer, self.trainer.turns
        if not self.placement.accelerators:
            affordable = FLOPS_PER_CPU_CALL / trainer.flops_per_step
            usual = int(np.clip(affordable, FEWEST_STEPS_PER_CALL, MOST_STEPS_PER_CALL))
            return trainer.recipe.steps_per_call or usual
        each = sum(size * max(p.rows, p.dim) ** 2 for p, size in turns) // len(turns)
        room = max(1, NUMBERS_SAMPLED_AHEAD // (each * self.runs_at_once))
        usual = max(
            n for n in range(1, room + 1)[:MOST_STEPS_PER_CALL] if MOST_STEPS_PER_CALL % n == 0
        )
        return math.ceil((trainer.recipe.steps_per_call or usual) / len(turns)) * len(turns)

    def load(self, states: Sequence[State]) -> None:
        # Host arrays would compile a second program beside the one for this program's own output.
        to_devices = self.placement.mapped(lambda state, _: (state, ()), None if self.alone else 0)
        self._state = to_devices(self._dealt_state(states), self._call(0, 0))[0]

    def advance(self, start: int, stop: int, interrupt: int = 0) -> Summary:
        """It returns before the devices have finished."""
        self._state, summary = self._mapped(self._state, self._call(start, stop, interrupt))
        return summary

    def states(self) -> list[State]:
        if self.alone:
            return [jax.device_get(self._state)]
        whole = devices.from_every_process(self._state)
        places = [divmod(run, self._each) for run in range(self.runs)]
        return [jax.tree.map(lambda a, place=place: np.array(a[place]), whole) for place in places]

    def lowered(self) -> Any:
        """The program before compilation. This needs no state, and no device to be present."""
        state = jax.eval_shape(
            lambda: self._dealt_state([self.trainer.first_state(0)] * self.runs, jnp)
        )
        return self._mapped.lower(state, self._call(0, 0))

    def _dealt_state(self, states: Sequence[State], xp: Any = np) -> State:
        local = self._dealt[self.placement.local]
        return states[0] if self.alone else jax.tree.map(lambda *a: xp.stack(a)[local], *states)

    def _call(self, start: int, stop: int, interrupt: int = 0) -> Call:
        local = self._dealt[self.placement.local]
        numbers = {name: values[local] for name, values in self._numbers.items()}
        return Call(numbers, *(np.full(len(local), n, np.int32) for n in (start, stop, interrupt)))

    def _on_a_device(self, state: State, call: Call) -> tuple[State, Summary]:
        start, stop, interrupt = map(jnp.asarray, call[1:])

        def one_run(run: tuple[State, dict[str, Array]]) -> tuple[State, Array]:
            state, sums = _Steps(self, run[1]).between(run[0], start, stop)
            return state, jnp.append(sums, optax.tree.norm(state.params))

        if self.alone:
            state, sums = one_run((state, jax.tree.map(lambda a: a[0], call.numbers)))
        else:
            at_once = self.runs_at_once if self.runs_at_once > 1 else None
            state, sums = jax.lax.map(one_run, (state, call.numbers), batch_size=at_once)
        sums, interrupts = devices.gather((sums, interrupt))
        sums = sums.mean(0, keepdims=True) if self.alone else jnp.concatenate(sums)[: self.runs]
        metrics = dict(zip(METRICS, sums.T / (stop - start), strict=False))
        return state, Summary(metrics, jnp.isfinite(sums).all(1), interrupts.max())


class _Steps:
    """One run on one device, while the program is traced."""

    def __init__(self, program: Program, numbers: dict[str, Array]) -> None:
        self.trainer, self.seed = program.trainer.with_numbers(numbers), numbers["seed"]
        self.block, self.turns = program.steps_per_call, self.trainer.turns
        self.placement = placement = program.placement
        self.shared = program.alone and len(placement.devices) > 1
        self.between = self._whole_block if placement.accelerators else self._one_by_one

    def _one_by_one(self, state: State, start: Array, stop: Array) -> tuple[State, Sums]:
        """A CPU is fastest with data that is sampled just before its step."""
        distinct = list(dict.fromkeys(self.turns))

        def at_size(turn: Turn, params: Params, step: Array) -> tuple[Params, Metrics]:
            episodes = jax.tree.map(lambda a: a[0], self._sample(turn, step[None]))
            return self._gradient(turn, params, step, episodes)

        def run(step: Array, carry: tuple[State, Sums]) -> tuple[State, Sums]:
            index = jnp.array([*map(distinct.index, self.turns)])[step % len(self.turns)]
            branches = [functools.partial(at_size, turn) for turn in distinct]
            return self._updated(*carry, *jax.lax.switch(index, branches, carry[0].params, step))

        return jax.lax.fori_loop(start, stop, run, (state, jnp.zeros(len(METRICS))))

    def _whole_block(self, state: State, start: Array, stop: Array) -> tuple[State, Sums]:
        """An accelerator waits for the host at any loop or branch that depends on a value.

        So it takes every step of the block, and keeps those that were asked for. Their data is
        sampled at once, in a few large kernels. Blocks lie on a fixed grid, so an interrupted run
        repeats the same arithmetic.
        """
        steps = start // self.block * self.block + jnp.arange(self.block)
        # Steps of one size that follow one another are a loop, and so are compiled once.
        turns, repeats = zip(
            *((t, len([*same])) for t, same in itertools.groupby(self.turns)), strict=True
        )
        by_turn = jnp.split(
            steps.reshape(-1, len(self.turns)), np.cumsum(repeats[:-1], dtype=int), 1
        )
        ahead = [
            (s, jax.vmap(functools.partial(self._sample, t))(s))
            for t, s in zip(turns, by_turn, strict=True)
        ]

        def one_step(turn: Turn, carry: tuple[State, Sums], drawn: tuple) -> tuple[Any, None]:
            step, episodes = drawn
            updated = self._updated(*carry, *self._gradient(turn, carry[0].params, step, episodes))
            return optax.tree.where((start <= step) & (step < stop), updated, carry), None

        def one_round(carry: tuple[State, Sums], drawn: list) -> tuple[Any, None]:
            for turn, its_steps in zip(turns, drawn, strict=True):
                carry, _ = jax.lax.scan(functools.partial(one_step, turn), carry, its_steps)
            return carry, None

        return jax.lax.scan(one_round, (state, jnp.zeros(len(METRICS))), ahead)[0]

    def _examples(self, turn: Turn) -> Array:
        return self.placement.own_examples(turn[1]) if self.shared else jnp.arange(turn[1])

    def _sample(self, turn: Turn, steps: Array) -> Episode:
        return self.trainer.sampler(turn[0])(self.seed, steps, self._examples(turn))

    def _gradient(
        self, turn: Turn, params: Params, step: Array, episodes: Episode
    ) -> tuple[Params, Metrics]:
        keys = jax.vmap(functools.partial(Stream.DROPOUT.key, self.seed, step))(
            self._examples(turn)
        )
        return self.trainer.gradient(turn[0], params, episodes, keys)

    def _updated(
        self, state: State, sums: Sums, grads: Params, metrics: Metrics
    ) -> tuple[State, Sums]:
        grads = devices.mean(grads) if self.shared else grads
        metrics |= {"gradient_norm": optax.tree.norm(grads)}
        return self.trainer.updated(state, grads), sums + jnp.stack([metrics[n] for n in METRICS])
