"""Any Flax module whose `__call__` has a predictor's signature, as an architecture."""

import dataclasses
import inspect
import math
from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import traverse_util
from jaxtyping import Array, PRNGKeyArray

from icl_dro.core.errors import UsageError
from icl_dro.core.predictor import clear_masked, shaped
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

    @property
    def prepares(self) -> bool:
        return self.labelled and super().prepares

    def check_action(self) -> None:
        """A loss may have no floor outside the actions that are allowed."""
        if self.action.example(self.dim).ndim:
            x = jax.random.normal(key := jax.random.key(0), (self.rows, self.dim))
            actions = self.predict(self.init(key), x, x[:, 0], x, jnp.ones(self.rows, bool))
            if not self.action.allows(actions).all():
                raise UsageError("this model's actions must sum to one, and not be negative")

    def _prompt(self, x: Array, y: Array, x_query: Array) -> tuple[Array, ...]:
        return (x, *[y] * self.labelled, *[x_query] * self.action.per_query)

    def init(self, key: PRNGKeyArray) -> Params:
        x = jnp.zeros((self.rows - 1, self.dim))
        prompt = self._prompt(x, x[:, 0], x[:1])
        variables = self.module.init(key, *prompt, mask=jnp.ones(len(x), bool))
        if state := set(variables) - {"params"}:
            raise UsageError(f"a model may hold params alone, and this one has {min(state)}")
        return flat(variables)

    def forward_flops(self) -> int:
        return 2 * self.rows * sum(map(math.prod, self.shapes().values()))

    def outputs(
        self, params: Params, x: Any, y: Any, x_query: Any, mask: Any, key: Any = None
    ) -> tuple[Array, dict[str, Array]]:
        prompt = self._prompt(*clear_masked(x, y, mask)[:2], x_query)
        options = {"mutable": "intermediates", "rngs": None if key is None else {"dropout": key}}
        predictions, sown = apply(self.module, params, *prompt, mask=mask, **options)
        predictions = self.action.ask(lambda *_, mask: predictions, (), x_query, mask)
        predictions = shaped("a model", predictions, (len(x_query), *self.action.shape(x.shape[1])))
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
