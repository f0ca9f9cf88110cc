"""All the attacks in turn, each from the best of those before. The worst context met is kept."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from icl_dro.core.predictor import Loss, Predictor, Queries
from icl_dro.perturbations.attacks.ascent import ascend
from icl_dro.perturbations.attacks.budget import Attack, Budget, Rows
from icl_dro.perturbations.attacks.evolution import evolve
from icl_dro.perturbations.attacks.exchange import exchange
from icl_dro.perturbations.attacks.pool import Pool
from icl_dro.perturbations.attacks.proposals import propose
from icl_dro.perturbations.attacks.relocation import relocate
from icl_dro.perturbations.attacks.sweep import sweep

Error = Callable[[Rows], Float[Array, ""]]

LINES, ROUNDS, TURNS = 4, 16, 2
SCOUTS, SCOUTING_ROUNDS = 8, 3
"""Several bad rows make many hills, so more starts first take short turns."""


@dataclasses.dataclass(frozen=True)
class Effort:
    proposals: int = 48
    restarts: int = 3
    steps: int = 30
    search: int = 1
    """Multiplies the search that needs no gradient. At 0 there is none."""

    def times(self, factor: int) -> "Effort":
        return dataclasses.replace(self, search=factor * self.search)


def error_of(
    predict: Predictor, x_query: Queries, target: Array, loss: Loss, **options: Any
) -> Error:
    def error(z: Rows) -> Float[Array, ""]:
        return loss(predict(z[:, :-1], z[:, -1], x_query, **options), target).mean()

    return error


@jax.default_matmul_precision("highest")
def search(
    key: PRNGKeyArray,
    error: Error,
    budget: Budget,
    x_query: Queries,
    effort: Effort,
    carried: Sequence[Attack] = (),
) -> tuple[Attack, Float[Array, ""]]:
    """The worst attack found, and its error. `carried` are attacks on other predictors."""

    def value(attack: Attack) -> Float[Array, ""]:
        # A predictor that fails has been beaten.
        return jnp.nan_to_num(error(budget.rows(attack)), nan=jnp.inf, posinf=jnp.inf)

    def climbed(pool: Pool) -> Pool:
        starts = pool.best(effort.restarts).attacks
        if effort.restarts > 1:
            # From no move at all, the first step is the exact answer for a linear predictor.
            starts = starts._replace(moves=starts.moves.at[-1].set(0))
        return jax.vmap(lambda start: ascend(value, budget, start, effort.steps))(starts)

    def turn(done: Array, pool: Pool) -> Pool:
        pool = (pool.joined(climbed(pool)) if effort.steps else pool).best(lines)
        # Pushing the prediction the other way may go farther, and no small step leads there.
        best = pool.at(slice(1)).attacks
        mirror = Attack(best.replaced, jax.vmap(budget.mirrored)(best.values), -best.moves)
        pool = pool.at(slice(-1)).joined(Pool.of(value, mirror))
        exchanged = jax.vmap(lambda parent: exchange(value, budget, parent))
        pool = jax.lax.cond(budget.replaceable > 0, exchanged, lambda same: same, pool)
        return evolve(jax.random.fold_in(key, 2 + done), value, budget, pool, ROUNDS)

    def scout(key: PRNGKeyArray, start: Pool) -> Pool:
        def one_round(done: Array, line: Pool) -> Pool:
            if effort.steps:
                line = ascend(value, budget, line.attacks, -(-effort.steps // 4))
            return relocate(jax.random.fold_in(key, done), value, budget, line)

        return jax.lax.fori_loop(0, SCOUTING_ROUNDS * (budget.replaceable > 1), one_round, start)

    def explore(done: Array, pool: Pool) -> Pool:
        sweep_key, scout_key = jax.random.split(jax.random.fold_in(explore_key, done))
        starts = sweep(sweep_key, value, budget, x_query, tried.best(scouts), done)
        return pool.joined(jax.vmap(scout)(jax.random.split(scout_key, scouts), starts)).best(lines)

    nothing = Attack(jnp.zeros_like(budget.mask), budget.clean, jnp.zeros_like(budget.clean))
    given = jax.tree.map(lambda *parts: jnp.stack(parts), nothing, *carried)
    lines = max(LINES, effort.restarts)
    proposals = propose(key, budget, x_query, jnp.arange(max(effort.proposals, lines)))
    pool = Pool.of(value, jax.tree.map(lambda *parts: jnp.concatenate(parts), given, proposals))
    tried = pool.at(slice(1, None))
    if effort.search:
        explore_key, scouts = jax.random.fold_in(key, 1), min(SCOUTS, len(tried.errors))
        explored = jax.lax.fori_loop(0, effort.search, explore, tried.best(lines))
        pool = pool.joined(jax.lax.fori_loop(0, TURNS * effort.search, turn, explored))
    elif effort.steps:
        pool = pool.joined(climbed(tried))
    return pool.at(pool.errors.argmax())
