"""Any Flax module whose `__call__` has a predictor's signature, as an architecture."""

import dataclasses
import inspect
import math
from typing import Any, ClassVar

import flax.linen as nn
import jax.numpy as jnp
from flax import traverse_util
from jaxtyping import Array, PRNGKeyArray

from icl_dro.core.errors import UsageError
from icl_dro.core.predictor import clear_masked
from icl_dro.models.architecture import Architecture, Params, apply, flat


@dataclasses.dataclass(frozen=True, kw_only=True)
class FlaxModule(Architecture):
    """In training it has a `dropout` random stream. `inspect` shows what it sows."""

    module: nn.Module
    limits: ClassVar = ()
    most_rows = 2**31
    method = "model"

    @property
    def caption(self) -> str:
        return type(self.module).__name__

    def init(self, key: PRNGKeyArray) -> Params:
        x = jnp.zeros((self.rows - 1, self.dim))
        variables = self.module.init(key, x, x[:, 0], x[:1], mask=jnp.ones(len(x), bool))
        if state := set(variables) - {"params"}:
            raise UsageError(f"a model may hold params alone, and this one has {min(state)}")
        return flat(variables)

    def forward_flops(self) -> int:
        return 2 * self.rows * sum(map(math.prod, self.shapes().values()))

    def outputs(
        self, params: Params, x: Any, y: Any, x_query: Any, mask: Any, key: Any = None
    ) -> tuple[Array, dict[str, Array]]:
        prompt = (*clear_masked(x, y, mask)[:2], x_query)
        options = {"mutable": "intermediates", "rngs": None if key is None else {"dropout": key}}
        predictions, sown = apply(self.module, params, *prompt, mask=mask, **options)
        if predictions.shape != x_query.shape[:1]:
            raise UsageError(f"a model must return one value a query, not {predictions.shape}")
        shown = traverse_util.flatten_dict(sown.get("intermediates", {}), sep="/")
        return predictions, {name: jnp.stack(values) for name, values in shown.items()}


def as_architecture(model: Any) -> Architecture:
    if isinstance(model, Architecture):
        return model
    if not (isinstance(model, nn.Module) and "mask" in inspect.signature(model).parameters):
        raise UsageError(
            "a model must be a built-in architecture, or a Flax module whose __call__ takes "
            f"(x, y, x_query, mask=None); this is a {type(model).__name__}"
        )
    return FlaxModule(module=model)
