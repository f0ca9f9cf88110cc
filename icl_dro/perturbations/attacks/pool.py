"""Attacks with the error that each one reaches."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from icl_dro.perturbations.attacks.budget import Attack

Value = Callable[[Attack], Float[Array, ""]]


class Pool(NamedTuple):
    attacks: Attack
    errors: Float[Array, "*count"]

    @classmethod
    def of(cls, value: Value, attacks: Attack) -> "Pool":
        return cls(attacks, jax.vmap(value)(attacks))

    def joined(self, other: "Pool") -> "Pool":
        return jax.tree.map(lambda a, b: jnp.concatenate([a, b]), self, other)

    def at(self, index: Array | slice) -> "Pool":
        return jax.tree.map(lambda a: a[index], self)

    def best(self, count: int) -> "Pool":
        """Those with the highest errors, in order."""
        return self.at(jax.lax.top_k(self.errors, count)[1])
