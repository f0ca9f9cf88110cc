"""What a method answers with: a number or a vector, for each query or for the whole context."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from icl_dro.core.rules import require, whole

SIMPLEX_TOLERANCE = 1e-3


@dataclasses.dataclass(frozen=True)
class Action:
    per_query: ClassVar[bool] = True
    """If not, a method is given no queries, and its one action is scored at each of them."""
    rescalable: ClassVar[bool] = False
    """Whether it is known how the action changes when a prompt is put in other units."""

    def shape(self, dim: int) -> tuple[int, ...]:
        """That of one action, for x with `dim` columns."""
        raise NotImplementedError

    def size(self, dim: int) -> int:
        return math.prod(self.shape(dim))

    def made_of(self, outputs: Float[Array, "n size"]) -> Float[Array, "n ..."]:
        """Actions from a network's free outputs."""
        return outputs

    def allows(self, actions: Float[Array, "n ..."]) -> Bool[Array, " n"]:
        return jnp.ones(len(actions), bool)

    def example(self, dim: int) -> Float[Array, "..."]:
        return jnp.ones(self.shape(dim))

    def ask(
        self, method: Callable[..., Any], context: Sequence[Any], x_query: Array, mask: Any
    ) -> Any:
        """The method's action at each query. The context is (x, y), or (x,) without labels."""
        if self.per_query:
            return method(*context, x_query, mask=mask)
        action = jnp.asarray(method(*context, mask=mask))
        return jnp.broadcast_to(action[None], (len(x_query), *action.shape))

    def to_list(self) -> list[Any]:
        return [type(self).__name__, *dataclasses.astuple(self)]


class Number(Action):
    """One number for each query, in the units of the labels: a prediction, or an amount."""

    rescalable = True

    def shape(self, dim: int) -> tuple[int, ...]:
        return ()

    def made_of(self, outputs: Float[Array, "n size"]) -> Float[Array, "n ..."]:
        return outputs[:, 0]


@dataclasses.dataclass(frozen=True)
class Vector(Action):
    """Any `length` numbers for each query. A method gives [q, length]."""

    length: int

    def __post_init__(self) -> None:
        require(self, "an action's ", length=whole(1, 16_384))

    def shape(self, dim: int) -> tuple[int, ...]:
        return (self.length,)


class ContextVector(Vector):
    """Any `length` numbers for the whole context. A method takes no queries, and gives [length]."""

    per_query = False


class MeanAndSd(Action):
    """For the whole context: the columns' means, and then their standard deviations."""

    per_query, rescalable = False, True

    def shape(self, dim: int) -> tuple[int, ...]:
        return (2 * dim,)

    def made_of(self, outputs: Float[Array, "n size"]) -> Float[Array, "n ..."]:
        mean, sd = jnp.split(outputs, 2, axis=1)
        return jnp.concatenate([mean, jax.nn.softplus(sd)], axis=1)


class _Simplex(Action):
    def made_of(self, outputs: Float[Array, "n size"]) -> Float[Array, "n ..."]:
        return jax.nn.softmax(outputs)

    def allows(self, actions: Float[Array, "n ..."]) -> Bool[Array, " n"]:
        return (actions.min(1) > -SIMPLEX_TOLERANCE) & (abs(actions.sum(1) - 1) < SIMPLEX_TOLERANCE)

    def example(self, dim: int) -> Float[Array, "..."]:
        return jnp.full(self.shape(dim), 1 / self.size(dim))


class Shares(_Simplex):
    """For the whole context: a share for each column. They are not negative, and sum to one."""

    per_query = False

    def shape(self, dim: int) -> tuple[int, ...]:
        return (dim,)


class Arms(_Simplex, Vector):
    """For each query: the probabilities of `length` arms.

    A row of x holds the arm that was taken, from 0, then the probability with which it was taken,
    and then the features. A query's first two columns are ignored.
    """

    LOGGED: ClassVar[int] = 2

    def taken(self, x: Float[Array, "k d"]) -> Bool[Array, "k arms"]:
        """A perturbation may have moved an arm's number, so it is rounded."""
        arm = jnp.clip(jnp.round(x[:, :1]), 0, self.length - 1)
        return arm == jnp.arange(self.length)[None]


KINDS = {k.__name__: k for k in (Number, Vector, ContextVector, MeanAndSd, Shares, Arms)}


def from_list(description: Sequence[Any]) -> Action:
    return KINDS[description[0]](*description[1:])
