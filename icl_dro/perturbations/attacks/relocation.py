"""Keep the bad rows' values, and find the clean rows that they had best take the place of."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from icl_dro.perturbations.attacks.budget import Attack, Budget
from icl_dro.perturbations.attacks.pool import Pool, Value

MOST_ROWS = 3


def relocate(key: PRNGKeyArray, value: Value, budget: Budget, parent: Pool) -> Pool:
    """A few bad rows in turn each try every free place. The error never falls."""
    places = jnp.arange(len(budget.mask))
    order = jnp.argsort(jax.random.uniform(key, places.shape) - parent.attacks.replaced)

    def move_one(done: Array, best: Pool) -> Pool:
        (replaced, values, moves), row = best.attacks, order[done]

        def to(place: Array) -> Attack:
            free = budget.mask[place] & ~replaced[place] & replaced[row]
            chosen = replaced ^ (free & ((places == row) | (places == place)))
            moved = jnp.where((free & (places == place))[:, None], values[row][None], values)
            return budget.project(Attack(chosen, moved, moves))

        errors = jax.vmap(lambda place: value(to(place)))(places)
        return Pool(to(errors.argmax()), errors.max())

    return jax.lax.fori_loop(0, jnp.minimum(budget.replaceable, MOST_ROWS), move_one, parent)
