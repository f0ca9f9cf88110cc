"""The inner maximum: the worst context that can be found within a TV and a W2 budget."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array, Key, UInt32

from icl_dro.core.episode import joint
from icl_dro.core.errors import UsageError
from icl_dro.core.predictor import Loss, Predictor, as_array, as_count, is_pytree
from icl_dro.perturbations.attacks.budget import BOX, Attack, Rows, budget_of
from icl_dro.perturbations.attacks.search import Effort, error_of, search


def _squared(prediction: Array, target: Array) -> Array:
    return (prediction - target) ** 2


def attack(
    predict: Predictor,
    key: Key[Array, ""] | UInt32[Array, " 2"],
    x: Any,
    y: Any,
    x_query: Any,
    target: Any,
    epsilon: Any = 0.0,
    rho: Any = 0.0,
    box: Any = BOX,
    *,
    steps: int = 30,
    restarts: int = 3,
    surrogates: Sequence[Predictor] = (),
    loss: Loss = _squared,
    effort: int = 1,
) -> tuple[Array, Any]:
    """Search for the context (x [k, d], y [k]) that gives the largest mean loss at the queries.

    Ready-made attacks are tried first, on every pair of rows. Then gradient ascent takes turns with
    random changes to the rows and their values. Use `jax.vmap` for a batch of tasks.

    Args:
        predict: A function of x [k, d], y [k] and x_query [q, d] that gives an action a query.
        key: A JAX random key.
        x, y: The clean context, [k, d] and [k]. For rows without labels y is None, and stays so.
        x_query, target: The queries [q, d] and their right answers [q]. For a method that acts on
            the whole context, x_query is None, and its one action is scored at every target.
        epsilon: At most floor(epsilon k) rows are replaced.
        rho: The other rows move by a root mean square of at most this in (x, y).
        box: Where replaced rows may lie: so many robust standard deviations about each coordinate's
            median, or a pair (low, high) of numbers or of arrays [d + 1].
        steps: Of gradient ascent. A predictor that JAX cannot differentiate needs 0.
        restarts: How many of the best attacks the ascent starts from.
        surrogates: Predictors whose worst cases are tried too.
        loss: (prediction, target) -> one value a query. By default it is the squared error. It
            may be any cost or regret, such as `problem.loss_at(episode, rows)`.
        effort: The time is in proportion to it. At 0 there are only a few ready-made attacks and
            one ascent.
    """
    labelled, victims = (
        y is not None,
        [f if is_pytree(f) else Partial(f) for f in (*surrogates, predict)],
    )
    if x_query is None:
        x, y, x_query, victims = _with_queries(as_array("x", x), y, np.shape(target), victims)
    elif not labelled:
        raise UsageError(
            "y is None, so the method acts on the whole context, and x_query must be None"
        )
    given = {"x": x, "y": y, "x_query": x_query, "target": target}
    x, y, x_query, target = (jnp.asarray(as_array(*item)) for item in given.items())
    for name, array in zip(given, (x, y, x_query, target), strict=True):
        if _known(finite := jnp.isfinite(array).all()) and not finite:
            raise UsageError(f"{name} has a value that is not finite")
    _check(x, y, x_query, epsilon, rho, box)
    plan = Effort(
        restarts=as_count("restarts", restarts, 1),
        steps=as_count("steps", steps, 0),
        search=as_count("effort", effort, 0),
    )
    answers = jax.eval_shape(lambda: victims[-1](x, y, x_query))
    plain = loss is _squared or target.ndim == 1 == answers.ndim
    if target.ndim and plain and target.shape != answers.shape:
        raise UsageError(
            f"the predictions have shape {answers.shape}, but target has {target.shape}"
        )
    if not plain and (shape := jax.eval_shape(loss, answers, target).shape) not in (
        (),
        (len(x_query),),
    ):
        raise UsageError(f"a loss must give one value a query, not {shape}")
    if len(y):
        x, y = _attack(victims, key, joint(x, y), x_query, target, (epsilon, rho, box), plan, loss)
    return (x, y) if labelled else (joint(x, y), None)


def _with_queries(x: Any, y: Any, targets: tuple[int, ...], victims: list[Any]) -> tuple:
    """Methods for the whole context as predictors. Without labels, the last column stands in."""
    if x.ndim != 2 or x.shape[1] < 1 + (y is None):
        raise UsageError(f"x must be [k, d], with two columns or more if y is None, not {x.shape}")
    asking = _asked_with_labels if y is not None else _asked_without_labels
    x, y = (x, y) if y is not None else (x[:, :-1], x[:, -1])
    x_query = jnp.tile(x.mean(0, keepdims=True), (*(targets or [1])[:1], 1))
    return x, y, x_query, [Partial(asking, victim) for victim in victims]


def _asked_with_labels(method: Any, x: Array, y: Array, x_query: Array) -> Array:
    return jnp.repeat(method(x, y)[None], len(x_query), 0)


def _asked_without_labels(method: Any, x: Array, y: Array, x_query: Array) -> Array:
    return jnp.repeat(method(joint(x, y))[None], len(x_query), 0)


@functools.partial(jax.jit, static_argnums=(6, 7))
def _attack(
    victims: list[Any],
    key: Array,
    clean: Rows,
    x_query: Array,
    target: Array,
    limits: tuple,
    effort: Effort,
    loss: Loss,
) -> tuple[Array, Array]:
    budget = budget_of(clean, jnp.ones(len(clean), bool), *limits)
    attacks: list[Attack] = []
    for index, victim in enumerate(victims):
        error, own_key = error_of(victim, x_query, target, loss), jax.random.fold_in(key, index)
        attacks.append(search(own_key, error, budget, x_query, effort, attacks)[0])
    z = budget.rows(attacks[-1])
    return z[:, :-1], z[:, -1]


def _check(x: Array, y: Array, x_query: Array, epsilon: Any, rho: Any, box: Any) -> None:
    if x.ndim != 2 or y.shape != x.shape[:1] or x_query.shape[1:] != x.shape[1:]:
        shapes = f"{x.shape}, {y.shape} and {x_query.shape}"
        raise UsageError(f"x, y and x_query must be [k, d], [k] and [q, d], not {shapes}")
    if len(x_query) == 0:
        raise UsageError("an attack needs at least one query")
    sides = isinstance(box, tuple | list)
    budgets = {
        "epsilon": (epsilon, 1),
        "rho": (rho, math.inf),
        "box": (1 if sides else box, math.inf),
    }
    for name, (value, most) in budgets.items():
        if jnp.ndim(value) or (_known(value) and not (0 <= value <= most and math.isfinite(value))):
            raise UsageError(f"{name} must be a finite number in [0, {most}], not {value}")
    if sides:
        ends = [as_array("box", side) for side in box]
        if len(ends) != 2 or any(end.shape not in ((), (x.shape[1] + 1,)) for end in ends):
            raise UsageError("box must be a number, or (low, high) with numbers or arrays [d + 1]")
        width = ends[1] - ends[0]
        if _known(width) and not ((width >= 0) & (width < math.inf)).all():
            raise UsageError(f"box must be finite, with low no higher than high, not {box}")


def _known(value: Any) -> bool:
    """A value that is being traced cannot be checked."""
    return not isinstance(value, jax.core.Tracer)
