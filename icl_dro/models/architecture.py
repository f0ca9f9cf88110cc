"""What the rest of the library asks of a model. Its methods are pure functions of its weights."""

import dataclasses
import hashlib
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax import traverse_util
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from icl_dro.core.actions import Action, Number
from icl_dro.core.episode import Episode, Lesson
from icl_dro.core.errors import UsageError
from icl_dro.core.predictor import Inputs, Labels, Mask, Queries
from icl_dro.core.rules import require, whole
from icl_dro.tasks import TaskClass

Params = dict[str, ArrayLike]
"""Weights by path, such as `blocks/attention/query/kernel`, whose first axis counts layers."""
Errors = Callable[[Array], Array]
"""From predictions at all of an episode's rows to the loss at each."""

MOST_WEIGHTS = 2**31
RADII = "radii"


@dataclasses.dataclass(frozen=True)
class Architecture:
    layers: int = 10
    width: int = 32
    heads: int = 2
    hidden: int = 0
    """The feed-forward width. 0 takes `width`."""
    _: dataclasses.KW_ONLY
    dim: int = 0
    rows: int = 0
    labelled: bool = True
    action: Action = dataclasses.field(default_factory=Number)
    """`sized` sets these four from a problem."""
    bfloat16: bool = False
    """Training sets this for the matrix products."""

    title: ClassVar[str]
    family: ClassVar[str] = "model"
    """What a study calls such a model."""
    method: ClassVar[str] = "transformer"
    """What a run's results call it."""
    core_flops: ClassVar[float] = 20e9
    """Roughly the operations in matrix products that one CPU core trains it at in a second."""
    limits: ClassVar[tuple[str, ...]] = ("dim", "rows")
    """The sizes in which a prompt may not exceed the training problem."""
    most_rows: ClassVar[int] = 16_384
    """Where "rows" is no limit. Memory grows with the square of the rows, to some 4 GB at this."""
    standardises: ClassVar[bool] = False
    """If so, it needs no preparation of its prompts."""
    takes_radii: ClassVar[bool] = False
    """If so, it finds epsilon and rho among its weights, under `RADII`."""
    examples_per_cpu_pass: ClassVar[int] = 2**31
    """The most examples whose activations should be in a CPU's caches at once."""
    recipe: ClassVar[Mapping[str, Any]] = {"queries": 8}
    """How `train` departs from its usual recipe for this model."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "hidden", self.hidden or self.width)
        require(self, "model.", layers=whole(1, 1024), width=whole(1, 16_384))
        require(self, "model.", heads=whole(1, 1024), hidden=whole(1, 65_536))
        if self.layers * self.width * (4 * self.width + 3 * self.hidden) > MOST_WEIGHTS:
            sizes = "model.layers, model.width and model.hidden"
            raise UsageError(f"{sizes} give more than the limit of {MOST_WEIGHTS:,} weights")

    @property
    def caption(self) -> str:
        return f"{self.title}, {self.layers} layers, width {self.width}"

    @property
    def prepares(self) -> bool:
        """Whether its prompts are brought into the units of its training."""
        return self.action.rescalable and not self.standardises

    @property
    def needs_queries(self) -> bool:
        """Whether it trains only on queries that are kept apart from the context."""
        return True

    def sized(self, task: TaskClass, rows: int) -> Any:
        about: Any = {"dim": task.dim, "labelled": task.labelled, "action": task.action}
        return dataclasses.replace(self, rows=rows, **about)

    def check(self, queries: int) -> None:
        """Refuse a training that this model cannot take."""
        self.check_action()
        if self.needs_queries and not queries:
            raise UsageError("this model.name needs a positive train.queries for these tasks")

    def check_action(self) -> None:
        if self.action != Number():
            raise UsageError("this model.name needs tasks with labels, and a number as the action")

    def check_prompt(self, rows: int, dim: int) -> None:
        """Refuse a size that this model cannot take, beyond what `limits` and `most_rows` say."""

    def init(self, key: PRNGKeyArray) -> Params:
        raise NotImplementedError

    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {n: a.shape for n, a in jax.eval_shape(self.init, jax.random.key(0)).items()}

    def grown_from(self, smaller: "Architecture", params: Params) -> Params:
        """Weights with which this model predicts as `smaller` does, if it can make any."""
        return params

    def forward_flops(self) -> int:
        """The operations for one episode, roughly."""
        raise NotImplementedError

    def outputs(
        self,
        params: Params,
        x: Inputs,
        y: Labels,
        x_query: Queries,
        mask: Mask,
        key: PRNGKeyArray | None = None,
    ) -> tuple[Array, dict[str, Array]]:
        """The predictions, and what `inspect` shows. There is a `key` in training only."""
        raise NotImplementedError

    def predict(self, params: Params, x: Inputs, y: Labels, x_query: Queries, mask: Mask) -> Array:
        return self.outputs(params, x, y, x_query, mask)[0]

    def in_units(self, params: Params, x_factors: Array, y_factor: Array) -> Params:
        """The weights for a prompt that has been multiplied by these factors."""
        return params

    def for_the_caller(
        self, shown: dict[str, Array], left_out: Mask, answer_factors: Array
    ) -> dict[str, Array]:
        """What `inspect` shows of a prepared prompt, in the terms of the prompt as it was given."""
        return shown

    def learn(
        self, params: Params, lesson: Lesson, key: PRNGKeyArray
    ) -> tuple[Array, Float[Array, ""]]:
        """The predictions at separate queries in training, and the loss of any further outputs."""
        x_query = lesson.x_query if self.action.per_query else jnp.zeros_like(lesson.x_query)
        prompt = (lesson.x, lesson.y, x_query, lesson.mask)
        return self.outputs(params, *prompt, key)[0], jnp.zeros(())

    def label_unit(self, key: PRNGKeyArray, recipe: Any) -> Any:
        """What the labels of a lesson are multiplied by before `learn` sees them."""
        return 1

    def spare_rows(self, recipe: Any) -> int:
        """The rows that a training episode needs beyond the problem's."""
        return max(recipe.queries - 1, 0)

    def learn_rows(
        self, params: Params, episode: Episode, errors_of: Errors, recipe: Any, key: PRNGKeyArray
    ) -> tuple[Float[Array, ""], Float[Array, ""]]:
        """Without separate queries: the loss on an episode, and its unweighted error."""
        raise NotImplementedError


def digest(params: Params) -> str:
    """A hash of the weights' names and float32 values, however they are stored."""
    parts = (name.encode() + np.asarray(a, "<f4").tobytes() for name, a in sorted(params.items()))
    return hashlib.sha256(b"".join(parts)).hexdigest()


def for_each_prompt(params: Params, prompt: Array) -> Params:
    """The same weights, of which `vmap` over prompts makes a copy for each."""
    return {name: jnp.where((prompt > 0).any(), w, w) for name, w in params.items()}


def flat(variables: Any) -> Params:
    return traverse_util.flatten_dict(variables["params"], sep="/")


def apply(module: nn.Module, params: Params, *arguments: Any, **options: Any) -> Any:
    variables = {"params": traverse_util.unflatten_dict(params, sep="/")}
    return module.apply(variables, *arguments, **options)
