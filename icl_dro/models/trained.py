"""A model with its weights, behind the predictor interface: any leading axes, checked inputs."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from icl_dro.core.actions import MeanAndSd
from icl_dro.core.errors import UsageError
from icl_dro.core.predictor import as_array, clear_masked, over_leading_axes
from icl_dro.models.architecture import RADII, Architecture, Params, digest
from icl_dro.models.generalist.law import quantiles_of
from icl_dro.models.generalist.model import Generalist
from icl_dro.models.preparation import Prepared, Ranges, prepared
from icl_dro.models.transformer import Transformer

Data = Any
"""Whatever `jnp.asarray` takes."""


@dataclasses.dataclass(frozen=True, eq=False)
class Trained:
    params: Params = dataclasses.field(repr=False)
    model: Architecture = dataclasses.field(metadata={"static": True})
    ranges: Ranges | None = dataclasses.field(default=None, repr=False)
    """What prompts are brought into. Without them, a prompt reaches the network as it is."""

    def __init_subclass__(cls) -> None:
        jax.tree_util.register_dataclass(cls)

    @property
    def digest(self) -> str:
        return digest(self.params)

    @property
    def bare(self) -> Any:
        """The network alone, which does not prepare its prompts."""
        return dataclasses.replace(self, ranges=None)

    def _rows(self, x: Data, y: Data, mask: Data, query: int = 1) -> dict[str, Array]:
        x = _matrix("x", x)
        rows, limited = x.shape[-2], "rows" in self.model.limits
        self.model.check_prompt(rows, x.shape[-1])
        if rows > (most := self.model.rows - query if limited else self.model.most_rows):
            raise UsageError(f"the context has {rows} rows, but this model takes at most {most}")
        y = jnp.zeros(rows) if y is None else jnp.asarray(as_array("y", y), jnp.float32)
        mask = jnp.ones(rows, bool) if mask is None else jnp.asarray(as_array("mask", mask), bool)
        for name, array in {"y": y, "mask": mask}.items():
            if array.shape[-1:] != (rows,):
                raise UsageError(
                    f"x has {rows} rows, so {name} must be [..., {rows}], not {array.shape}"
                )
        return {"x": self._widened(x), "y": y, "mask": mask}

    def _with_a_blank_query(self, x: Data, y: Data, mask: Data) -> dict[str, Array]:
        rows = self._rows(x, y, mask)
        return rows | {"x_query": jnp.zeros((1, rows["x"].shape[-1]))}

    def _widened(self, x: Array) -> Array:
        """Missing columns are zero, as masked dimensions are in the curriculum."""
        if "dim" not in self.model.limits:
            return x
        if x.shape[-1] != self.model.dim and not self.model.action.rescalable:
            raise UsageError(f"x has {x.shape[-1]} columns, but this model takes {self.model.dim}")
        if x.shape[-1] > (most := self.model.dim):
            raise UsageError(f"x has {x.shape[-1]} columns, but this model takes at most {most}")
        return jnp.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, most - x.shape[-1])])


class TrainedPredictor(Trained):
    def __call__(self, x: Data, y: Data, x_query: Data, mask: Data | None = None) -> Array:
        """x [..., k, d], y [..., k], x_query [..., q, d] and mask [..., k] give [..., q]."""
        return _run(_predict, self, **self._prompt(x, y, x_query, mask))

    def inspect(self, x: Data, y: Data, x_query: Data, mask: Data | None = None) -> dict:
        """`hidden` [..., layers + 1, tokens, width], and more; see `docs/reference.md`."""
        return _run(_inspect, self, **self._prompt(x, y, x_query, mask))

    def _prompt(self, x: Data, y: Data, x_query: Data, mask: Data | None) -> dict[str, Array]:
        x, x_query = _matrix("x", x), _matrix("x_query", x_query)
        if x_query.shape[-1] != x.shape[-1]:
            raise UsageError(f"x has {x.shape[-1]} columns, but x_query has {x_query.shape[-1]}")
        return self._rows(x, y, mask) | {"x_query": self._widened(x_query)}


class TrainedTransformer(TrainedPredictor):
    def prefixes(self, x: Data, y: Data) -> Array:
        """For every k, the prediction at row k from the rows before it. All rows set the units."""
        return _run(_prefixes, self, **self._rows(x, y, None, query=0))


class TrainedGeneralist(TrainedPredictor):
    def quantiles(
        self, x: Data, y: Data, x_query: Data, levels: Data = (0.05, 0.95), mask: Data | None = None
    ) -> Array:
        """[..., q, levels]: the quantiles of a clean label at each query. Levels lie in (0, 1)."""
        levels = as_array("levels", levels)
        known = not isinstance(levels, jax.core.Tracer)
        if levels.ndim != 1 or (known and not ((levels > 0) & (levels < 1)).all()):
            raise UsageError(f"levels must be a list of numbers between 0 and 1, not {levels}")
        return quantiles_of(
            self.inspect(x, y, x_query, mask)["law"], jnp.asarray(levels, jnp.float32)
        )

    def corruption_probability(self, x: Data, y: Data, mask: Data | None = None) -> Array:
        """[..., k]: the probability that each row of the context is corrupted."""
        return _run(_inspect, self, **self._with_a_blank_query(x, y, mask))[
            "corruption_probability"
        ]


class TrainedRule(Trained):
    def __call__(self, x: Data, y: Data, mask: Data | None = None) -> Array:
        """x [..., k, d], y [..., k] and mask [..., k] give one action for each context."""
        return _run(_act, self, **self._with_a_blank_query(x, y, mask))

    def inspect(self, x: Data, y: Data, mask: Data | None = None) -> dict[str, Array]:
        return _run(_inspect, self, **self._with_a_blank_query(x, y, mask))


class TrainedEstimator(Trained):
    def __call__(self, x: Data, mask: Data | None = None) -> Array:
        """x [..., k, d] and mask [..., k] give one action for each context."""
        return _run(_act, self, **self._with_a_blank_query(x, None, mask))

    def inspect(self, x: Data, mask: Data | None = None) -> dict[str, Array]:
        return _run(_inspect, self, **self._with_a_blank_query(x, None, mask))


class TrainedMoments(TrainedEstimator):
    def __call__(self, x: Data, mask: Data | None = None) -> Array:
        """x [..., k, d] and mask [..., k] give [..., 2 d]: means, then standard deviations."""
        return _narrowed(_run(_moments, self, **self._with_a_blank_query(x, None, mask)), x)


class TrainedMomentsTransformer(TrainedMoments):
    def prefixes(self, x: Data, mask: Data | None = None) -> Array:
        """For every k, the estimate from the unmasked rows before row k, in one pass."""
        return _narrowed(_run(_running_moments, self, **self._rows(x, None, mask, 0)), x)


@dataclasses.dataclass(frozen=True, eq=False)
class AwaitingRadii:
    """A model that becomes a predictor once it is given the radii."""

    predictor: TrainedPredictor
    largest: tuple[float, float] = dataclasses.field(metadata={"static": True})

    def at(self, epsilon: Data = 0.0, rho: Data = 0.0) -> TrainedPredictor:
        """The predictor for an attacker with this budget. Traced radii cannot be checked."""
        radii = {"epsilon": as_array("epsilon", epsilon), "rho": as_array("rho", rho)}
        for (name, radius), most in zip(radii.items(), self.largest, strict=True):
            traced = isinstance(radius, jax.core.Tracer)
            if radius.ndim or not (traced or 0 <= radius <= most):
                raise UsageError(
                    f"this model was trained for {name} from 0 to {most:g}, not {radius}"
                )
        params = self.predictor.params | {RADII: jnp.array([*radii.values()], jnp.float32)}
        return dataclasses.replace(self.predictor, params=params)

    def __getattr__(self, name: str) -> Any:
        if name not in ("digest", "ranges"):
            raise AttributeError(name)
        return getattr(self.predictor, name)

    @property
    def bare(self) -> Any:
        return dataclasses.replace(self, predictor=self.predictor.bare)

    def __call__(self, *prompt: Data, **named: Data) -> Array:
        raise UsageError("tell this model the radii first, as in model.at(epsilon=0.1, rho=0.0)")

    inspect = __call__


jax.tree_util.register_dataclass(AwaitingRadii)


def bind(
    model: Architecture,
    params: Params,
    ranges: Ranges | None = None,
    radii: tuple[float, float] = (1, math.inf),
) -> Any:
    """`ranges` and `radii` are those of the model's training."""
    ranges = ranges and Ranges(*(jnp.array(part, jnp.float32) for part in ranges))
    trained = _interface(model)(params, model, ranges)
    return AwaitingRadii(trained, radii) if model.takes_radii else trained


def _interface(model: Architecture) -> Any:
    sequential = isinstance(model, Transformer)
    if model.action == MeanAndSd():
        return TrainedMomentsTransformer if sequential else TrainedMoments
    if not model.action.per_query:
        return TrainedRule if model.labelled else TrainedEstimator
    if isinstance(model, Generalist):
        return TrainedGeneralist
    return TrainedTransformer if sequential else TrainedPredictor


_RANKS = {"x": 2, "y": 1, "x_query": 2, "mask": 1}


@functools.partial(jax.jit, static_argnums=0)
def _run(answer: Callable[..., Any], trained: Trained, **arrays: Array) -> Any:
    def one(x: Array, y: Array, mask: Array, x_query: Array | None = None) -> Any:
        asked, params = x[:0] if x_query is None else x_query, trained.params
        ones = (jnp.ones(x.shape[1]), jnp.ones(()), jnp.ones(len(asked)))
        prompt = Prepared(x, y, asked, mask, *ones)
        if trained.ranges:
            prompt = prepared(trained.ranges, x, y, asked, mask)
            params = trained.model.in_units(params, prompt.x_factors, prompt.y_factor)
        return answer(trained.model, params, prompt, mask)

    # A GPU's default for float32 products is TF32.
    with jax.default_matmul_precision(None if trained.model.bfloat16 else "highest"):
        return over_leading_axes(one, **{name: (a, _RANKS[name]) for name, a in arrays.items()})


def _predict(model: Architecture, params: Params, prompt: Prepared, mask: Array) -> Array:
    return jax.vmap(jnp.multiply)(model.predict(params, *prompt[:4]), prompt.answer_factors)


def _act(model: Architecture, params: Params, prompt: Prepared, mask: Array) -> Array:
    return model.predict(params, *prompt[:4])[0]


def _inspect(model: Architecture, params: Params, prompt: Prepared, mask: Array) -> dict:
    shown = model.outputs(params, *prompt[:4])[1]
    return model.for_the_caller(shown, mask & ~prompt.mask, prompt.answer_factors)


def _prefixes(model: Any, params: Params, prompt: Prepared, mask: Array) -> Array:
    """An absurd row becomes a row of zeros, which says nothing about a linear function."""
    return (
        model.prefixes(params, *clear_masked(prompt.x, prompt.y, prompt.mask)[:2]) / prompt.y_factor
    )


def _moments(model: Any, params: Params, prompt: Prepared, mask: Array) -> Array:
    return model.predict(params, *prompt[:4])[0] / jnp.tile(prompt.x_factors, 2)


def _running_moments(model: Any, params: Params, prompt: Prepared, mask: Array) -> Array:
    answers = model.masked_prefixes(params, prompt.x, prompt.y, prompt.mask)
    return answers / jnp.tile(prompt.x_factors, 2)[None]


def _matrix(name: str, value: Data) -> Array:
    array = jnp.asarray(as_array(name, value), jnp.float32)
    if array.ndim < 2:
        raise UsageError(f"{name} must be [..., rows, columns], not {array.shape}")
    return array


def _narrowed(moments: Array, x: Data) -> Array:
    dim = _matrix("x", x).shape[-1]
    return jnp.concatenate([half[..., :dim] for half in jnp.split(moments, 2, -1)], -1)
