"""Proposals that replace every pair of rows in turn. A gradient cannot say which rows to pick."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from icl_dro.core.order import ranks
from icl_dro.core.predictor import Queries
from icl_dro.perturbations.attacks.budget import Budget
from icl_dro.perturbations.attacks.pool import Pool, Value
from icl_dro.perturbations.attacks.proposals import WILDEST, propose

AT_ONCE = 48
FEWEST_TRIES, MOST_TRIES = 384, 4096


def sweep(
    key: PRNGKeyArray, value: Value, budget: Budget, x_query: Queries, pool: Pool, earlier: Array
) -> Pool:
    """The best of `pool` and the proposals. Each pair is tried with wild rows, then with any kind.

    Any further rows that may be replaced are those that the proposal itself picks. A sweep
    goes on from where so many `earlier` ones ended.
    """
    rows = len(budget.mask)
    pairs = rows * max(rows // 2, 1)
    sets = jnp.array([0, rows, pairs])[jnp.minimum(budget.replaceable, 2)]
    parts = -(-jnp.clip(2 * sets, FEWEST_TRIES, MOST_TRIES) // AT_ONCE)

    def next_part(part: Array, best: Pool) -> Pool:
        kind_key, proposal_key = jax.random.split(jax.random.fold_in(key, part))
        index = part * AT_ONCE + jnp.arange(AT_ONCE)
        kinds = jnp.where(index < sets, WILDEST, jax.random.randint(kind_key, (AT_ONCE,), 0, 2**20))
        proposals = propose(proposal_key, budget, x_query, kinds)
        first, places = index % rows, jnp.arange(rows)[None]
        second = (first + 1 + index % pairs // rows) % rows
        wish = 4 * (places == first[:, None]) + 2 * (places == second[:, None]) + proposals.replaced
        order = jax.vmap(ranks)(jnp.where(budget.mask[None], -1.0 * wish, jnp.inf))
        attacks = jax.vmap(budget.project)(proposals._replace(replaced=order < budget.replaceable))
        return best.joined(Pool.of(value, attacks)).best(len(best.errors))

    return jax.lax.fori_loop(earlier * parts, (earlier + 1) * parts, next_part, pool)
