"""The default attack against worst cases that are known by enumeration."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.tree_util import Partial

import icl_dro
from icl_dro.perturbations.attacks.budget import Attack, budget_of
from icl_dro.perturbations.attacks.pool import Pool
from icl_dro.perturbations.attacks.pursuit import pursue
from icl_dro.perturbations.attacks.relocation import relocate

ROWS, REPLACED, BOX, TASKS = 16, 3, 6.0, 12
RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(TASKS, ROWS, 2)).astype("f4"), RNG.normal(size=(TASKS, ROWS)).astype("f4")
H = (RNG.normal(size=ROWS) ** 3).astype("f4")


def weighted(xp, y):
    return y @ H


def median(xp, y):
    return xp.median(y, -1)


def staircase(xp, y):
    return xp.floor(y) @ H


@pytest.mark.parametrize("statistic", [weighted, median, staircase])
def test_the_worst_rows_and_labels_are_found(statistic):
    """Each statistic is monotone in each label, so a worst label lies at an end of the box."""

    def predict(x, y, x_query):
        return statistic(jnp, y)[None]

    def reached(key, x, y):
        limits = {"epsilon": REPLACED / ROWS, "box": (-BOX, BOX)}
        return predict(*icl_dro.attack(predict, key, x, y, x[:1], 0.0, **limits), x)[0] ** 2

    exact = np.zeros(TASKS)
    for rows in itertools.combinations(range(ROWS), REPLACED):
        y = np.repeat(Y[:, None], 2**REPLACED, 1)
        y[:, :, rows] = list(itertools.product((-BOX, BOX), repeat=REPLACED))
        exact = np.maximum(exact, (statistic(np, y) ** 2).max(1))
    found = jax.jit(jax.vmap(reached))(jax.random.split(jax.random.key(0), TASKS), X, Y)
    assert (found <= 1.0001 * exact).all()
    assert (found >= 0.95 * exact).all()


def test_a_predictor_that_fails_for_one_pair_of_rows_is_broken():
    x, y = RNG.normal(size=(40, 2)).astype("f4"), RNG.normal(size=40).astype("f4")

    def fails(pair, _, labels, x_query):
        return 1.0 * (abs(labels - y)[pair] > 3).all()[None]

    def reached(pair, effort):
        options = {"epsilon": 0.05, "effort": effort, "steps": 0}
        found = icl_dro.attack(Partial(fails, pair), jax.random.key(0), x, y, x[:1], 0.0, **options)
        return fails(pair, *found, x)[0]

    pairs = np.array([[0, 1], [3, 23], [0, 39], [11, 30], [38, 39], [5, 8]])
    over_pairs = jax.jit(jax.vmap(reached, (0, None)), static_argnums=1)
    assert over_pairs(pairs, 1).all()
    assert over_pairs(pairs, 0).mean() < 0.5


def test_relocation_alone_moves_bad_rows_to_the_places_that_count_most():
    clean = jnp.zeros((ROWS, 2))
    allowed = np.arange(ROWS) != H.argmax()
    budget = budget_of(clean, jnp.asarray(allowed), REPLACED / (ROWS - 1), 0.0, (-BOX, BOX))

    def value(attack):
        return budget.rows(attack)[:, -1] @ H

    order = np.argsort(H)
    start = Attack(jnp.isin(jnp.arange(ROWS), order[:REPLACED]), clean + 1, clean)
    found = relocate(jax.random.key(0), value, budget, Pool(start, value(start)))
    best_allowed = order[-REPLACED - 1 : -1]
    assert set(np.flatnonzero(found.attacks.replaced)) == set(best_allowed)
    assert found.errors == pytest.approx(H[best_allowed].sum())


def test_a_pursuit_moves_the_bad_rows_onto_those_that_resist_them():
    """The mean label is raised most when the top of the box replaces the lowest labels."""
    labels = np.where(np.arange(ROWS) < REPLACED, -5, 0.01 * Y[0]).astype("f4")
    clean = jnp.stack([X[0, :, 0], labels], 1)
    budget = budget_of(clean, jnp.ones(ROWS, bool), REPLACED / ROWS, 0.0, (-BOX, BOX))

    def value(attack):
        return budget.rows(attack)[:, -1].mean()

    def reached(steps):
        start = Attack(jnp.arange(ROWS) >= ROWS - REPLACED, 0 * clean + BOX, 0 * clean)
        return value(pursue(jax.random.key(0), value, misfit, budget, start, steps))

    def misfit(z):
        return (z[:, -1].mean() - labels) ** 2

    assert reached(20) == pytest.approx((REPLACED * BOX + labels[REPLACED:].sum()) / ROWS)
    assert reached(10) < reached(20) - 0.5
