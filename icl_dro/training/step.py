"""Sampling, perturbation, model and update as one compiled program, many steps a call.

An example is a function of (seed, step, its index in the whole batch) and nothing else. So a
resumed run, and a run on any number of devices, sees the same data.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, ArrayLike, Float, Key

from icl_dro.core import devices
from icl_dro.core.episode import Episode
from icl_dro.core.errors import UsageError
from icl_dro.core.keys import Stream
from icl_dro.models.architecture import Architecture, Params
from icl_dro.problem import Problem
from icl_dro.training import optimizer
from icl_dro.training.curriculum import Curriculum
from icl_dro.training.losses import episode_loss
from icl_dro.training.recipe import OWN_OPTIMIZER, Recipe

MOST_NUMBERS_IN_AN_ARRAY = 2**33
FLOPS_PER_CPU_CALL = 3e10
FLOPS_PER_CPU_PASS = 4e10
FEWEST_STEPS_PER_CALL, MOST_STEPS_PER_CALL = 3, 100
METRICS = "loss mean_error gradient_norm replaced_share moved_distance"


class State(NamedTuple):
    params: Params
    optimizer: Any


class Call(NamedTuple):
    """Asks for the steps from `start` up to `stop`, within one block of `steps_per_call`."""

    seed: ArrayLike
    start: ArrayLike
    stop: ArrayLike
    interrupt: ArrayLike = 0
    """Comes back as its largest value over all processes, so that they stop together."""


class Summary(NamedTuple):
    """Means over the steps of a call."""

    metrics: dict[str, Float[Array, ""]]
    finite: Array
    interrupt: Array


@dataclasses.dataclass(frozen=True)
class Trainer:
    problem: Problem
    model: Architecture
    """Sized for the problem."""
    recipe: Recipe
    curriculum: Curriculum
    dtype: str = "auto"
    own_optimizer: optax.GradientTransformation | None = None

    def __post_init__(self) -> None:
        recipe, model = self.recipe, self.model
        if (recipe.optimizer == OWN_OPTIMIZER) != bool(self.own_optimizer):
            raise UsageError("train.optimizer must be adam or muon; give `train` any other one")
        model.check(recipe.queries)
        if self.problem.perturbation.attacks and not recipe.queries:
            raise UsageError("this perturbation.name attacks the model, so it needs train.queries")
        if recipe.error_power != 1 and not recipe.queries:
            raise UsageError("train.error_power needs train.queries")
        if recipe.shapes() and model.limits:
            raise UsageError("train.sizes needs a model that takes any size, such as the solver")
        for rows, dim in recipe.shapes() or [(self.problem.rows, self.problem.dim)]:
            rows += model.spare_rows(recipe)
            each = max(rows * max(rows * model.heads, dim, model.width, model.hidden), dim**2)
            if recipe.batch_size * each > MOST_NUMBERS_IN_AN_ARRAY:
                sizes = "train.batch_size, task.rows, task.dim and the model's size"
                raise UsageError(
                    f"{sizes} need an array of over {MOST_NUMBERS_IN_AN_ARRAY:,} numbers"
                )

    @property
    def optimizer(self) -> optax.GradientTransformation:
        return self.own_optimizer or optimizer.chain(self.recipe)

    def initial_state(self, seed: int, params: Params | None = None) -> State:
        """New weights, or the given ones, with a fresh optimiser."""

        @jax.jit
        def make(seed: Array, params: Params | None) -> State:
            params = self.model.init(Stream.WEIGHTS.key(seed)) if params is None else params
            return State(params, self.optimizer.init(params))

        return jax.device_get(make(np.uint32(seed), params))

    @functools.cached_property
    def flops_per_step(self) -> float:
        """The operations in the model's matrix products, forward and backward."""
        return 3 * self.recipe.batch_size * self.model.forward_flops()

    @property
    def steps_per_call(self) -> int:
        """Enough to hide the cost of a call, and on a CPU few enough to answer Ctrl-C quickly."""
        affordable = FLOPS_PER_CPU_CALL / self.flops_per_step if devices.on_cpu() else np.inf
        usual = int(np.clip(affordable, FEWEST_STEPS_PER_CALL, MOST_STEPS_PER_CALL))
        return self.recipe.steps_per_call or usual

    def drawn(self, problem: Problem) -> Problem:
        """What training draws its episodes from."""
        return problem.for_training(self.model.spare_rows(self.recipe), self.recipe.queries)

    def sampler(self, problem: Problem) -> Callable[[Array, Array, Array], Episode]:
        """(seed, steps, examples) -> episodes with the leading axes [steps, examples]."""
        drawn = self.drawn(problem)

        def sample(seed: Array, step: Array, example: Array) -> Episode:
            final, spare_rows = drawn.final_stage(), drawn.rows - problem.rows
            key = Stream.TRAINING.key(seed, step, example)
            stage = self.curriculum.stage(step, self.recipe.steps, final, spare_rows)
            return drawn.episode(key, self.curriculum.sometimes_smaller(key, stage))

        return jax.vmap(jax.vmap(sample, (None, None, 0)), (None, 0, None))

    def program(self) -> Callable[[State, Call], tuple[State, Summary]]:
        """The pmapped program. It takes over the memory of the state that it is given."""
        recipe, block = self.recipe, self.steps_per_call
        shapes = recipe.shapes() or [(self.problem.rows, self.problem.dim)]
        distinct = list(dict.fromkeys(shapes))
        problems = [self.problem.resized(*shape) for shape in distinct]

        def many_steps(state: State, call: Call) -> tuple[State, Summary]:
            seed, start, stop, interrupt = map(jnp.asarray, call)
            examples = devices.own_examples(recipe.batch_size)
            # An accelerator samples the whole block ahead, to spread the latency of the
            # assignment's loops. Blocks lie on a fixed grid, so an interrupted run repeats the same
            # arithmetic. A CPU has no latency to hide, and is faster with data in its caches.
            ahead = None
            if len(problems) == 1 and not devices.on_cpu():
                steps = start // block * block + jnp.arange(block)
                ahead = self.sampler(problems[0])(seed, steps, examples)

            def at_size(problem: Problem, params: Params, step: Array) -> Any:
                drawn = ahead or self.sampler(problem)(seed, step[None], examples)
                episodes = jax.tree.map(lambda a: a[step % block if ahead else 0], drawn)
                keys = jax.vmap(lambda e: Stream.DROPOUT.key(seed, step, e))(examples)
                return self._gradient(problem, params, episodes, keys)

            def run(step: Array, carry: tuple[State, dict]) -> tuple[State, dict]:
                (params, moments), sums = carry
                turn = jnp.array([distinct.index(shape) for shape in shapes])[step % len(shapes)]
                branches = [functools.partial(at_size, problem) for problem in problems]
                grads, metrics = jax.lax.switch(turn, branches, params, step)
                grads = devices.mean(grads)
                metrics["gradient_norm"] = optax.tree.norm(grads)
                updates, moments = self.optimizer.update(grads, moments, params)
                state = State(optax.apply_updates(params, updates), moments)
                return state, optax.tree.add(sums, metrics)

            zeros = {name: jnp.zeros(()) for name in METRICS.split()}
            state, sums = jax.lax.fori_loop(start, stop, run, (state, zeros))
            sums, interrupts = devices.gather((sums, interrupt))
            metrics = {name: total.mean() / (stop - start) for name, total in sums.items()}
            finite = jnp.isfinite(optax.tree.sum(metrics) + optax.tree.norm(state.params))
            return state, Summary(metrics, finite, interrupts.max())

        return devices.replicated(many_steps)

    def _gradient(
        self, problem: Problem, params: Params, episodes: Episode, keys: Key[Array, " share"]
    ) -> tuple[Params, dict]:
        half = self.dtype == "bfloat16" or (self.dtype == "auto" and not devices.on_cpu())
        model = dataclasses.replace(self.model, bfloat16=half)
        loss = functools.partial(episode_loss, problem, model, self.recipe)

        def batch_loss(params: Params, episodes: Episode, keys: Array) -> Any:
            losses, metrics = jax.vmap(loss, (None, 0, 0))(params, episodes, keys)
            return losses.mean(), jax.tree.map(jnp.mean, metrics | {"loss": losses})

        def clipped(episode: Episode, key: Array) -> Any:
            (value, metrics), grads = jax.value_and_grad(loss, has_aux=True)(params, episode, key)
            clip = optax.clip_by_global_norm(self.recipe.clip_each)
            return clip.update(grads, optax.EmptyState())[0], metrics | {"loss": value}

        def each_clipped(episodes: Episode, keys: Array) -> Any:
            return jax.tree.map(lambda a: a.mean(0), jax.vmap(clipped)(episodes, keys))

        # A CPU takes a large model's batch in parts, whose activations stay nearer to its caches.
        by_flops = self.flops_per_step / jax.device_count() / FLOPS_PER_CPU_PASS
        needed = devices.on_cpu() * max(by_flops, len(keys) / model.examples_per_cpu_pass)
        parts = next(
            (n for n in range(1, len(keys)) if n >= needed and len(keys) % n == 0), len(keys)
        )
        whole = functools.partial(jax.grad(batch_loss, has_aux=True), params)
        # A GPU's default for float32 products is TF32.
        with jax.default_matmul_precision(None if half else "highest"):
            gradient = each_clipped if self.recipe.clip_each else whole
            return _mean_over_parts(gradient, parts, episodes, keys)


def _mean_over_parts(function: Callable[..., Any], parts: int, *batch: Any) -> Any:
    if parts == 1:
        return function(*batch)
    split = jax.tree.map(lambda a: a.reshape(parts, -1, *a.shape[1:]), batch)
    shapes = jax.eval_shape(function, *jax.tree.map(lambda a: a[0], split))

    def add(total: Any, part: Any) -> tuple[Any, None]:
        return optax.tree.add_scale(total, 1 / parts, function(*part)), None

    return jax.lax.scan(add, optax.tree.zeros_like(shapes), split)[0]
