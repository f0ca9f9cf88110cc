"""Layers that read their weights by name from a flat dict, in JAX or in NumPy.

A pass with no weights notes which ones the network asks for, so shapes are written down once.
"""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from icl_dro.models.architecture import Architecture, Params
from icl_dro.models.solver.arrays import Tensor, sigmoid

State = TypeVar("State")
Plan = dict[str, tuple[tuple[int, ...], float]]
"""Each weight's shape and first standard deviation."""

BLOCKS = "blocks/"


@dataclasses.dataclass(frozen=True)
class Weights:
    architecture: Architecture
    params: Mapping[str, Any]
    plan: Plan | None = None
    """If given, it is filled in, and every weight is zero."""

    def array(self, name: str, shape: tuple[int, ...], sd: float) -> Tensor:
        if self.plan is None:
            return self.params[name]
        self.plan[name] = (shape, sd)
        return np.zeros(shape)

    def dense(self, name: str, h: Tensor, outputs: int = 0, gain: float = 1.0) -> Tensor:
        """To the network's width, unless `outputs` says otherwise."""
        shape = (h.shape[-1], outputs or self.architecture.width)
        return h @ self.array(f"{name}/kernel", shape, gain / shape[0] ** 0.5)

    def readout(self, name: str, h: Tensor, outputs: int) -> Tensor:
        """It starts at zero. Only a weight named `kernel` would be left to Muon."""
        return h @ self.array(f"{name}/weight", (h.shape[-1], outputs), 0.0)

    def swiglu(self, name: str, h: Tensor) -> Tensor:
        gate, up = (self.dense(f"{name}/{n}", h, self.architecture.hidden) for n in ("gate", "up"))
        return self.dense(f"{name}/down", up * gate * sigmoid(gate), gain=0.0)

    def through_blocks(self, block: Callable[["Weights", State], State], state: State) -> State:
        """Apply `block` once for each layer, with that layer's weights."""
        a = self.architecture
        if self.plan is not None:
            inner: Plan = {}
            state = block(Weights(a, {}, inner), state)
            self.plan.update({BLOCKS + n: ((a.layers, *s), sd) for n, (s, sd) in inner.items()})
            return state
        stacks = {n.removeprefix(BLOCKS): v for n, v in self.params.items() if n.startswith(BLOCKS)}
        if not isinstance(jax.tree.leaves(state)[0], np.ndarray):
            return jax.lax.scan(lambda s, own: (block(Weights(a, own), s), None), state, stacks)[0]
        for layer in range(a.layers):
            state = block(Weights(a, {name: v[layer] for name, v in stacks.items()}), state)
        return state


def drawn(key: PRNGKeyArray, plan: Plan) -> Params:
    ends = np.cumsum([math.prod(shape) for shape, _ in plan.values()])
    parts = jax.numpy.split(jax.random.normal(key, (ends[-1],)), ends[:-1])
    pairs = zip(plan.items(), parts, strict=True)
    return {name: sd * part.reshape(shape) for (name, (shape, sd)), part in pairs}
