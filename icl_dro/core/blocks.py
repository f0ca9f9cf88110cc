"""The blocks of both solver networks, as functions of a flat dict of weights, in JAX or NumPy.

They are not Flax modules because the table regressor answers in NumPy, with nothing to compile
and no JAX to import. A pass without weights notes which ones a network asks for, so each shape is
written down once.
"""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from icl_dro.core.arrays import State, Tensor, bounded, fold, namespace, norm

Plan = dict[str, tuple[tuple[int, ...], float]]
"""Each weight's shape and first standard deviation."""

BLOCKS = "blocks/"
NEIGHBOUR_HEADS, MESSAGE = 2, 7


@dataclasses.dataclass(frozen=True)
class Blocks:
    params: Mapping[str, Any]
    layers: int
    width: int
    heads: int
    hidden: int
    gate: Callable[[Tensor], Tensor]
    """From a SwiGLU's gate to the share that it lets through."""
    unroll: bool = False
    """A rolled loop compiles sooner, but copies every activation that a gradient needs."""
    plan: Plan | None = None
    """If given, it is filled in, and every weight is zero."""

    def initial(self, key: Any, network: Callable[["Blocks"], Any]) -> dict[str, Any]:
        """Random first weights for all that `network` asks for."""
        import jax

        plan: Plan = {}
        jax.eval_shape(lambda: network(dataclasses.replace(self, plan=plan)))
        ends = np.cumsum([math.prod(shape) for shape, _ in plan.values()])
        parts = jax.numpy.split(jax.random.normal(key, (ends[-1],)), ends[:-1])
        pairs = zip(plan.items(), parts, strict=True)
        return {name: sd * part.reshape(shape) for (name, (shape, sd)), part in pairs}

    def array(self, name: str, shape: tuple[int, ...], sd: float) -> Tensor:
        if self.plan is None:
            return self.params[name]
        self.plan[name] = (shape, sd)
        return np.zeros(shape)

    def dense(self, name: str, h: Tensor, outputs: int = 0, gain: float = 1.0) -> Tensor:
        """To the network's width, unless `outputs` says otherwise."""
        shape = (h.shape[-1], outputs or self.width)
        return h @ self.array(f"{name}/kernel", shape, gain / shape[0] ** 0.5)

    def readout(self, name: str, h: Tensor, outputs: int) -> Tensor:
        """It starts at zero. Only a weight named `kernel` would be left to Muon."""
        return h @ self.array(f"{name}/weight", (h.shape[-1], outputs), 0.0)

    def swiglu(self, name: str, h: Tensor) -> Tensor:
        gate, up = (self.dense(f"{name}/{n}", h, self.hidden) for n in ("gate", "up"))
        return self.dense(f"{name}/down", up * gate * self.gate(gate), gain=0.0)

    def with_summary(self, name: str, messenger: str, states: Tensor, summary: Tensor) -> Tensor:
        """Each of the `states` after a SwiGLU that also reads the summary of the whole context."""
        message = self.dense(messenger, norm(summary)) / 2
        return states + self.swiglu(name, norm(states) + message[None])

    def from_neighbours(self, rows: Tensor, affinity: Tensor, crowding: float) -> Tensor:
        """Softmax attention to the other rows, by their affinity and by how much each asks for it.

        The softmax's denominator is passed on too: it says how crowded a row's place is.
        """
        xp, count = namespace(rows), len(rows)
        offered = self.dense("neighbours/value", norm(rows), NEIGHBOUR_HEADS * (1 + MESSAGE))
        offered = offered.reshape(count, NEIGHBOUR_HEADS, -1).swapaxes(0, 1)
        appeal = xp.exp(bounded(offered[..., :1], 5.0))
        sums = affinity @ xp.concatenate([appeal, appeal * offered[..., 1:]], axis=2)
        mass = sums[..., :1] + 1e-3
        heard = xp.concatenate([crowding * xp.log(mass), sums[..., 1:] / mass], axis=2)
        return self.dense("neighbours/output", heard.swapaxes(0, 1).reshape(count, -1), gain=0.0)

    def through(self, block: Callable[["Blocks", State], State], state: State) -> tuple[State, Any]:
        """Apply `block` with each layer's weights. Also the state's first part at every stage."""
        if self.plan is not None:
            inner: Plan = {}
            state = block(dataclasses.replace(self, plan=inner), state)
            self.plan.update({BLOCKS + n: ((self.layers, *s), sd) for n, (s, sd) in inner.items()})
            return state, state[0][None]

        def step(state: State, own: Mapping[str, Any]) -> State:
            return block(dataclasses.replace(self, params=own), state)

        stacks = {n.removeprefix(BLOCKS): v for n, v in self.params.items() if n.startswith(BLOCKS)}
        return fold(step, state, stacks, self.unroll)
