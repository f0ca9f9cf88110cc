"""Solver attention as a model: weights, predictions and the loss of its further outputs."""

import dataclasses

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, PRNGKeyArray

from icl_dro.models.architecture import Architecture, Params
from icl_dro.models.solver import kernels, network, weights
from icl_dro.models.solver.solve import Kernel
from icl_dro.predictor import Inputs, Labels, Mask, Predictions, Queries
from icl_dro.tasks.episode import Lesson

KERNELS: dict[str, Kernel] = {
    "linear": kernels.Linear(),
    "rbf": kernels.Mixture(kernels.gaussian),
    "relu": kernels.Mixture(kernels.arc_cosine),
}
CORRUPTION_WEIGHT = 1.0


@dataclasses.dataclass(frozen=True)
class Solver:
    """It takes any number of rows and columns. `dim` and `rows` are only those of its training."""

    architecture: Architecture
    kernel_name: str
    dim: int
    rows: int

    @property
    def kernel(self) -> Kernel:
        return KERNELS[self.kernel_name]

    def init(self, key: PRNGKeyArray) -> Params:
        return weights.initial(key, self.architecture, self.kernel.widths)

    def forward_flops(self) -> int:
        """Roughly, and counting the many small operations at what they cost beside a product."""
        a, size = self.architecture, self.dim if self.kernel_name == "linear" else self.rows
        solves = (a.layers + 1) * a.heads * 8 * self.rows * size**2
        return solves + 4 * a.layers * self.rows * a.width * (3 * a.hidden + a.width)

    # GPUs would otherwise round Gram matrices to three decimal digits.
    @jax.default_matmul_precision("highest")
    def predict(
        self, params: Params, x: Inputs, y: Labels, x_query: Queries, mask: Mask
    ) -> Predictions:
        reading = self._read(params, x, y, mask)
        prediction, _, _ = network.answer(params, self.kernel, reading, x_query)
        return jnp.where(mask.any(), reading.context.centre + reading.context.unit * prediction, 0)

    @jax.default_matmul_precision("highest")
    def inspect(
        self, params: Params, x: Inputs, y: Labels, x_query: Queries, mask: Mask
    ) -> dict[str, Array]:
        reading = self._read(params, x, y, mask)
        _, sd, _ = network.answer(params, self.kernel, reading, x_query)
        logits = jnp.where(mask, reading.logits[: len(mask)], -jnp.inf)
        return {
            "corruption_logit": logits,
            "corruption_probability": jax.nn.sigmoid(logits),
            "spread": abs(reading.context.unit) * sd,
        }

    @jax.default_matmul_precision("highest")
    def learn(
        self, params: Params, lesson: Lesson, key: PRNGKeyArray
    ) -> tuple[Predictions, Float[Array, ""]]:
        """The predictions, and the loss of the other outputs."""
        reading = self._read(params, lesson.x, lesson.y, lesson.mask, unroll=True)
        prediction, _, _ = network.answer(params, self.kernel, reading, lesson.x_query)
        surprise = optax.sigmoid_binary_cross_entropy(reading.logits, lesson.replaced)
        loss = CORRUPTION_WEIGHT * surprise.sum(where=lesson.mask) / (lesson.mask.sum() + 1)
        return reading.context.centre + reading.context.unit * prediction, loss

    def _read(
        self, params: Params, x: Inputs, y: Labels, mask: Mask, unroll: bool = False
    ) -> network.Reading:
        if len(y) == 0:
            x, y, mask = jnp.zeros((1, x.shape[1])), jnp.zeros(1), jnp.zeros(1, bool)
        return network.read(params, self.kernel, x, y, mask, unroll)
