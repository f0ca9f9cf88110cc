"""The interface shared by everything that learns from a context.

    predict(x [k, d], y [k], x_query [q, d], mask=None) -> [q]

Rows whose mask is false have no effect. A predictor is a `jax.tree_util.Partial`, so its weights
are arguments of a compiled program and new weights do not recompile it.
"""

import contextlib
import inspect
import operator
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array, Bool, Float

from icl_dro.core.errors import UsageError

Predictor = Callable[..., Array]
Loss = Callable[[Array, Array], Array]
"""(prediction, target) -> one value for each query."""
Inputs = Float[Array, "k d"]
Labels = Float[Array, " k"]
Queries = Float[Array, "q d"]
Mask = Bool[Array, " k"]
Predictions = Float[Array, " q"]
Scalar = float | Float[Array, ""]


def as_array(name: str, value: Any) -> Array | np.ndarray:
    """The argument `name` as floats. JAX arrays stay in JAX, and the rest become NumPy's float64.

    A plain conversion would read the values behind a mask, and drop imaginary parts.
    """
    leaves = jax.tree.leaves(value)
    if any(np.ma.isMaskedArray(leaf) and np.ma.is_masked(leaf) for leaf in leaves):
        raise UsageError(
            f"{name} is a masked array with masked entries: drop those rows, or pass a plain array "
            "and mark the rows to keep with `mask=`"
        )
    xp = jnp if any(isinstance(leaf, jax.Array) for leaf in leaves) else np
    try:
        if np.iscomplexobj(array := xp.asarray(value)):
            raise TypeError("it is complex")
        return array.astype(float)
    except (TypeError, ValueError) as error:
        raise UsageError(f"{name} is not an array of numbers: {error}") from None


def as_count(name: str, value: Any, least: int) -> int:
    """The argument `name` as a whole number of at least `least`."""
    with contextlib.suppress(TypeError):
        if (count := operator.index(value)) >= least:
            return count
    raise UsageError(f"{name} must be a whole number of at least {least}, not {value!r}")


def shaped(source: str, values: Any, shape: tuple[int, ...]) -> Array:
    """What `source` returned for some queries. Any other shape would be broadcast to nonsense."""
    if (values := jnp.asarray(values)).shape != shape:
        wrong = f"the shape {shape}, not {values.shape}"
        raise UsageError(f"{source} must give one value a query: here {wrong}")
    return values


def is_pytree(function: Predictor) -> bool:
    return not jax.tree_util.all_leaves([function])


def at_radii(predict: Any, epsilon: Scalar, rho: Scalar) -> Predictor:
    """`predict` at these radii, if it is a model that waits to be told them."""
    return predict.at(epsilon, rho) if hasattr(predict, "at") else predict


def as_predictor(function: Predictor) -> Predictor:
    """`function` as a pytree that takes a mask.

    A function of three arguments cannot be told which rows to skip, and a compiled program has one
    shape. So it is compiled for every context length, and the one that fits the mask is run.
    """
    if is_pytree(function):
        return function
    if "mask" in inspect.signature(function).parameters:
        return Partial(function)

    def predict(*prompt: Array, mask: Array | None = None, **settings: Any) -> Array:
        if mask is None:
            return function(*prompt, **settings)
        order = jnp.argsort(~mask, stable=True)
        context = [jax.vmap(jnp.where, (0, 0, None))(mask, a, 0)[order] for a in prompt[:2]]
        by_length = [
            jnp.asarray(function(*(a[:k] for a in context), *prompt[2:], **settings))
            for k in range(1, len(mask) + 1)
        ]
        by_length = [shaped("a predictor", answers, by_length[0].shape) for answers in by_length]
        return jnp.stack([jnp.zeros(by_length[0].shape), *by_length])[mask.sum()]

    return Partial(predict)


def clear_masked(x: Inputs, y: Labels, mask: Mask | None) -> tuple[Inputs, Labels, Labels]:
    """The rows with the masked ones set to zero, whatever they held, and the mask as 0 and 1."""
    if mask is None:
        return x, y, jnp.ones_like(y)
    return jnp.where(mask[:, None], x, 0), jnp.where(mask, y, 0), mask.astype(y.dtype)


def kept_first(x: Inputs, y: Labels, mask: Mask) -> tuple[Inputs, Labels, Array]:
    """The unmasked rows in their order, then zeros; and how many they are."""
    x, y, _ = clear_masked(x, y, mask)
    order = jnp.argsort(~mask, stable=True)
    return x[order], y[order], mask.sum()


def share_of(epsilon: Scalar, rows: int | Array) -> Array:
    """floor(epsilon rows). The margin keeps 0.29 * 100 from rounding down to 28."""
    return jnp.floor(epsilon * rows + 1e-4).astype(int)


def in_parts(function: Callable[[Any], Any], batch: Any, most: int) -> Any:
    """`jax.vmap` over at most `most` examples at a time, which bounds the memory.

    The last part is padded. `jax.lax.map` would compile it apart and run it beside the others, and
    on two cores two batched LAPACK calls at once can deadlock.
    """
    count = len(jax.tree.leaves(batch)[0])
    parts = -(-count // most)
    index = (jnp.arange(parts * -(-count // parts)) % count).reshape(parts, -1)
    outputs = jax.lax.map(jax.vmap(function), jax.tree.map(lambda a: jnp.asarray(a)[index], batch))
    return jax.tree.map(lambda a: a.reshape(index.size, *a.shape[2:])[:count], outputs)


def over_leading_axes(function: Callable[..., Any], **arguments: tuple[Array, int]) -> Any:
    """Apply `function` to one example at a time. Each argument is (array, rank of one example)."""
    leading = {name: a.shape[: a.ndim - rank] for name, (a, rank) in arguments.items()}
    try:
        batch = jnp.broadcast_shapes(*leading.values())
    except ValueError:
        raise UsageError(f"the leading axes do not agree: {leading}") from None
    for _ in batch:
        function = jax.vmap(function)
    full = {
        n: jnp.broadcast_to(a, batch + a.shape[a.ndim - r :]) for n, (a, r) in arguments.items()
    }
    return function(**full)
