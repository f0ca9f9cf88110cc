"""One step of one run: its episodes, its gradient and its update.

An example is a function of (seed, step, its index in the whole batch) and nothing else. So a
resumed run, and a run on any number of devices, sees the same data.
"""

import copy
import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Key

from icl_dro.core.devices import Placement
from icl_dro.core.episode import Episode
from icl_dro.core.errors import UsageError
from icl_dro.core.keys import Stream
from icl_dro.models.architecture import Architecture, Params
from icl_dro.problem import Problem
from icl_dro.training import optimizer
from icl_dro.training.curriculum import Curriculum
from icl_dro.training.losses import episode_loss
from icl_dro.training.recipe import OWN_OPTIMIZER, Recipe, Size

MOST_NUMBERS_IN_AN_ARRAY = 2**33
FLOPS_PER_CPU_PASS = 4e10


class State(NamedTuple):
    params: Params
    optimizer: Any


@dataclasses.dataclass(frozen=True)
class Trainer:
    problem: Problem
    model: Architecture
    """Sized for the problem."""
    recipe: Recipe
    curriculum: Curriculum
    dtype: str = "auto"
    own_optimizer: optax.GradientTransformation | None = None
    placement: Placement = dataclasses.field(default_factory=Placement.here)

    def __post_init__(self) -> None:
        recipe, model = self.recipe, self.model
        if (recipe.optimizer == OWN_OPTIMIZER) != bool(self.own_optimizer):
            raise UsageError("train.optimizer must be adam or muon; give `train` any other one")
        model.check(recipe.queries)
        if self.problem.needs_queries and not recipe.queries:
            raise UsageError("this task.name or task.loss needs a positive train.queries")
        if self.problem.perturbation.attacks and not recipe.queries:
            raise UsageError("this perturbation.name attacks the model, so it needs train.queries")
        if recipe.error_power != 1 and not recipe.queries:
            raise UsageError("train.error_power needs train.queries")
        if recipe.shapes() and model.limits:
            raise UsageError("train.sizes needs a model that takes any size, such as the solver")
        for problem, batch_size in self.turns:
            rows, dim = self.drawn(problem).rows, problem.dim
            each = max(rows * max(rows * model.heads, dim, model.width, model.hidden), dim**2)
            if batch_size * each > MOST_NUMBERS_IN_AN_ARRAY:
                sizes = "train.batch_size, task.rows, task.dim and the model's size"
                raise UsageError(
                    f"{sizes} need an array of over {MOST_NUMBERS_IN_AN_ARRAY:,} numbers"
                )

    @property
    def optimizer(self) -> optax.GradientTransformation:
        return self.own_optimizer or optimizer.chain(self.recipe)

    @property
    def numbers(self) -> dict[str, float]:
        """The values in which other runs of the same program may differ, by their config names."""
        parts = {"train": self.recipe, "perturbation": self.problem.perturbation}
        return {
            f"{group}.{name}": getattr(part, name)
            for group, part in parts.items()
            for name in vars(type(part)).get("numbers", ())
        }

    def with_numbers(self, values: Mapping[str, Array]) -> "Trainer":
        """With traced values, which stand for those of runs that have each been checked."""

        trainer, problem = copy.copy(self), copy.copy(self.problem)
        recipe, perturbation = copy.copy(self.recipe), copy.copy(problem.perturbation)
        for group, part in (("train.", recipe), ("perturbation.", perturbation)):
            vars(part).update(
                {n.removeprefix(group): v for n, v in values.items() if n.startswith(group)}
            )
        problem.perturbation = perturbation
        vars(trainer).update(problem=problem, recipe=recipe)
        return trainer

    def first_state(self, seed: Any, params: Params | None = None) -> State:
        """New weights, or the given ones, with a fresh optimiser."""
        params = self.model.init(Stream.WEIGHTS.key(seed)) if params is None else params
        return State(params, self.optimizer.init(params))

    def initial_state(self, seed: int, params: Params | None = None) -> State:
        """`first_state`, on the host."""
        return jax.device_get(self._compiled_first_state(np.uint32(seed), params))

    @functools.cached_property
    def _compiled_first_state(self) -> Callable[..., State]:
        return jax.jit(lambda seed, params: self.first_state(seed, params))

    @functools.cached_property
    def flops_per_step(self) -> float:
        """The operations in the model's matrix products, forward and backward."""
        return 3 * self.recipe.batch_size * self.model.forward_flops()

    @property
    def turns(self) -> list[tuple[Problem, int]]:
        """The problems and the batch sizes that the steps take in turn."""
        sizes = self.recipe.shapes() or [Size(self.problem.rows, self.problem.dim)]
        distinct = {size: self.problem.resized(size.rows, size.dim) for size in sizes}
        return [(distinct[size], self.recipe.batch_size // size.divisor) for size in sizes]

    @property
    def half(self) -> bool:
        """Whether the model's products are in bfloat16."""
        return self.dtype == "bfloat16" or (self.dtype == "auto" and self.placement.accelerators)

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

    def updated(self, state: State, grads: Params) -> State:
        with self._precision():
            updates, moments = self.optimizer.update(grads, state.optimizer, state.params)
        return State(optax.apply_updates(state.params, updates), moments)

    def gradient(
        self, problem: Problem, params: Params, episodes: Episode, keys: Key[Array, " share"]
    ) -> tuple[Params, dict]:
        """The mean gradient on some episodes, and what to log."""
        model = dataclasses.replace(self.model, bfloat16=self.half)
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
        by_flops = self.flops_per_step / self.recipe.batch_size / FLOPS_PER_CPU_PASS
        each = 0 if self.placement.accelerators else max(by_flops, 1 / model.examples_per_cpu_pass)
        needed = each * len(keys)
        parts = next(
            (n for n in range(1, len(keys)) if n >= needed and len(keys) % n == 0), len(keys)
        )
        whole = functools.partial(jax.grad(batch_loss, has_aux=True), params)
        with self._precision():
            gradient = each_clipped if self.recipe.clip_each else whole
            return _mean_over_parts(gradient, parts, episodes, keys)

    def _precision(self) -> Any:
        """A GPU's default for float32 products is TF32."""
        return jax.default_matmul_precision(None if self.half else "highest")


def _mean_over_parts(function: Callable[..., Any], parts: int, *batch: Any) -> Any:
    if parts == 1:
        return function(*batch)
    split = jax.tree.map(lambda a: a.reshape(parts, -1, *a.shape[1:]), batch)
    shapes = jax.eval_shape(function, *jax.tree.map(lambda a: a[0], split))

    def add(total: Any, part: Any) -> tuple[Any, None]:
        return optax.tree.add_scale(total, 1 / parts, function(*part)), None

    return jax.lax.scan(add, optax.tree.zeros_like(shapes), split)[0]
