"""A model with its weights, behind the predictor interface: any leading axes, checked inputs."""

import dataclasses
import functools
import math
import warnings
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from icl_dro.core.errors import UsageError
from icl_dro.core.predictor import as_array, over_leading_axes
from icl_dro.models.architecture import RADII, Architecture, Params, digest
from icl_dro.models.transformer import Transformer

Data = Any
"""Whatever `jnp.asarray` takes."""

# A prompt whose typical value lies outside these multiples of training's gets a warning.
SMALLEST_SCALE, LARGEST_SCALE = 1 / 50, 20
FEWEST_ROWS_FOR_A_SCALE = 5


@dataclasses.dataclass(frozen=True, eq=False)
class Trained:
    params: Params = dataclasses.field(repr=False)
    model: Architecture = dataclasses.field(metadata={"static": True})
    scales: tuple[float, float] = dataclasses.field(default=(0, 0), metadata={"static": True})
    """The typical size of x and of y in training, or zeros if that is not known."""

    def __init_subclass__(cls) -> None:
        jax.tree_util.register_dataclass(cls)

    @property
    def digest(self) -> str:
        return digest(self.params)

    def _rows(self, x: Data, y: Data, mask: Data, query: int = 1) -> dict[str, Array]:
        x = _matrix("x", x)
        rows, most = x.shape[-2], self.model.rows - query
        if rows > most and "rows" in self.model.limits:
            raise UsageError(f"the context has {rows} rows, but this model takes at most {most}")
        y = jnp.zeros(rows) if y is None else jnp.asarray(as_array("y", y), jnp.float32)
        mask = jnp.ones(rows, bool) if mask is None else jnp.asarray(as_array("mask", mask), bool)
        for name, array in {"y": y, "mask": mask}.items():
            if array.shape[-1:] != (rows,):
                raise UsageError(
                    f"x has {rows} rows, so {name} must be [..., {rows}], not {array.shape}"
                )
        _check_scale("x", x, mask[..., None], self.scales[0], rows)
        _check_scale("y", y, mask, self.scales[1], rows)
        return {"x": self._widened(x), "y": y, "mask": mask}

    def _widened(self, x: Array) -> Array:
        """Missing columns are zero, as masked dimensions are in the curriculum."""
        if "dim" not in self.model.limits:
            return x
        if x.shape[-1] > (most := self.model.dim):
            raise UsageError(f"x has {x.shape[-1]} columns, but this model takes at most {most}")
        return jnp.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, most - x.shape[-1])])


class TrainedPredictor(Trained):
    def __call__(self, x: Data, y: Data, x_query: Data, mask: Data | None = None) -> Array:
        """x [..., k, d], y [..., k], x_query [..., q, d] and mask [..., k] give [..., q]."""
        return _run(type(self.model).predict, self, **self._prompt(x, y, x_query, mask))

    def inspect(self, x: Data, y: Data, x_query: Data, mask: Data | None = None) -> dict:
        """`hidden` [..., layers + 1, tokens, width], and more; see `docs/reference.md`."""
        return _run(type(self.model).outputs, self, **self._prompt(x, y, x_query, mask))[1]

    def _prompt(self, x: Data, y: Data, x_query: Data, mask: Data | None) -> dict[str, Array]:
        x, x_query = _matrix("x", x), _matrix("x_query", x_query)
        if x_query.shape[-1] != x.shape[-1]:
            raise UsageError(f"x has {x.shape[-1]} columns, but x_query has {x_query.shape[-1]}")
        return self._rows(x, y, mask) | {"x_query": self._widened(x_query)}


class TrainedTransformer(TrainedPredictor):
    def prefixes(self, x: Data, y: Data) -> Array:
        """For every k, the prediction at row k from the rows before it."""
        rows = self._rows(x, y, None, query=0)
        return _run(type(self.model).prefixes, self, x=rows["x"], y=rows["y"])  # type: ignore[attr-defined]


class TrainedEstimator(Trained):
    def __call__(self, x: Data, mask: Data | None = None) -> Array:
        """x [..., k, d] and mask [..., k] give [..., 2 d]: means, then standard deviations."""
        return _narrowed(_run(Transformer.predict, self, **self._prompt(x, mask))[..., 0, :], x)

    def inspect(self, x: Data, mask: Data | None = None) -> dict[str, Array]:
        return _run(Transformer.outputs, self, **self._prompt(x, mask))[1]

    def prefixes(self, x: Data, mask: Data | None = None) -> Array:
        """For every k, the estimate from the unmasked rows before row k, in one pass."""
        return _narrowed(_run(Transformer.masked_prefixes, self, **self._rows(x, None, mask, 0)), x)

    def _prompt(self, x: Data, mask: Data | None) -> dict[str, Array]:
        return self._rows(x, None, mask) | {"x_query": jnp.zeros((1, self.model.dim))}


@dataclasses.dataclass(frozen=True, eq=False)
class AwaitingRadii:
    """A model that becomes a predictor once it is told the radii."""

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

    @property
    def digest(self) -> str:
        return self.predictor.digest

    def __call__(self, *prompt: Data, **named: Data) -> Array:
        raise UsageError("tell this model the radii first, as in model.at(epsilon=0.1, rho=0.0)")

    inspect = __call__


jax.tree_util.register_dataclass(AwaitingRadii)


def bind(
    model: Architecture,
    params: Params,
    scales: tuple[float, float] = (0, 0),
    radii: tuple[float, float] = (1, math.inf),
) -> Any:
    """`scales` and `radii` are those of the model's training."""
    kind = TrainedTransformer if isinstance(model, Transformer) else TrainedPredictor
    known = (0, 0) if model.standardises else scales
    if model.takes_radii:
        return AwaitingRadii(kind(params, model, known), radii)
    return (kind if model.labelled else TrainedEstimator)(params, model, known)


_RANKS = {"x": 2, "y": 1, "x_query": 2, "mask": 1}


@functools.partial(jax.jit, static_argnums=0)
def _run(method: Callable[..., Any], trained: Trained, **arrays: Array) -> Any:
    one = functools.partial(method, trained.model, trained.params)
    # A GPU's default for float32 products is TF32.
    with jax.default_matmul_precision(None if trained.model.bfloat16 else "highest"):
        return over_leading_axes(one, **{name: (a, _RANKS[name]) for name, a in arrays.items()})


def _matrix(name: str, value: Data) -> Array:
    array = jnp.asarray(as_array(name, value), jnp.float32)
    if array.ndim < 2:
        raise UsageError(f"{name} must be [..., rows, columns], not {array.shape}")
    return array


def _narrowed(moments: Array, x: Data) -> Array:
    dim = _matrix("x", x).shape[-1]
    return jnp.concatenate([half[..., :dim] for half in jnp.split(moments, 2, -1)], -1)


def _check_scale(name: str, values: Array, kept: Array, usual: float, rows: int) -> None:
    """By medians of each column, which outliers do not move. Traced values cannot be checked."""
    traced = any(isinstance(array, jax.core.Tracer) for array in (values, kept))
    if traced or not usual or rows < FEWEST_ROWS_FOR_A_SCALE:
        return
    sizes, shown = np.broadcast_arrays(abs(np.asarray(values)), kept)
    columns = np.ma.masked_where(~(shown & (sizes > 0)), sizes).reshape(
        -1, sizes.shape[-1] if name == "x" else 1
    )
    medians = np.ma.median(columns, 0).compressed()
    if len(medians) and not SMALLEST_SCALE <= (ratio := medians.max() / usual) <= LARGEST_SCALE:
        message = f"{name} is on {ratio:.2g} times the scale that this model was trained on"
        warnings.warn(f"{message}, so its answers are unreliable; rescale {name}", stacklevel=5)
