"""A classical method, with what evaluation needs to know of it."""

import dataclasses
import inspect
import math
from typing import Any

import jax.numpy as jnp

from icl_dro.core.errors import UsageError
from icl_dro.core.predictor import Predictor, as_array


class SmallSteps(float):
    """A default that tuning moves in steps of a few percent, and not by factors."""


@dataclasses.dataclass(frozen=True)
class Baseline:
    """A predictor, and how to evaluate it. It can be called as the predictor is.

    Its settings are the arguments whose default is a positive float. They are tuned for each
    context length, starting from the default.

    Args:
        predict: A predictor, with its settings as further arguments.
        oracle: Whether the replaced rows are masked for it.
        costly: Whether it is measured on fewer tasks and context lengths.
        fixed: Pairs of a setting and a value that is not tuned, as `fix` makes them.
        terms: If positive, `predict` is linear in this many `coefficients`, which tuning fits last.
    """

    predict: Predictor
    oracle: bool = False
    costly: bool = False
    fixed: tuple[tuple[str, float], ...] = ()
    terms: int = 0

    def __post_init__(self) -> None:
        if isinstance(inner := self.predict, Baseline):
            object.__setattr__(self, "fixed", (*inner.fixed, *self.fixed))
            object.__setattr__(self, "terms", self.terms or inner.terms)
            object.__setattr__(self, "predict", inner.predict)
        object.__setattr__(self, "__signature__", inspect.signature(self.predict))

    def __call__(self, *arguments: Any, **settings: Any) -> Any:
        given = inspect.signature(self).bind_partial(*arguments, **settings).arguments
        for name in given.keys() & {"x", "y", "x_query"}:
            given[name] = jnp.asarray(as_array(name, given[name]))
        if given.get("mask") is not None:
            given["mask"] = jnp.asarray(given["mask"], bool)
        return self.predict(**(dict(self.fixed) | given))

    def defaults(self) -> dict[str, float]:
        parameters = inspect.signature(self).parameters.values()
        return {
            p.name: p.default for p in parameters if isinstance(p.default, float) and p.default > 0
        }

    def fix(self, **settings: float) -> "Baseline":
        """A copy whose named settings take these values and are not tuned."""
        for name, value in settings.items():
            if name not in self.defaults():
                offered = ", ".join(self.defaults()) or "none"
                raise UsageError(f"there is no setting {name!r}; the settings are: {offered}")
            if not 0 <= value < math.inf:
                raise UsageError(f"{name} must be zero or more, and finite, not {value!r}")
        return dataclasses.replace(self, fixed=(*self.fixed, *settings.items()))
