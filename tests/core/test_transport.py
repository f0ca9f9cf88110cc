import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from icl_dro.core import transport
from icl_dro.core.augmenting import cheapest_columns
from icl_dro.perturbations.wasserstein import SOLVERS, Wasserstein

assignment = jax.jit(transport.assignment)
sinkhorn_plan = jax.jit(transport.sinkhorn_plan, static_argnums=3)
moved, KEY = jax.jit(Wasserstein.destinations, static_argnums=0), jax.random.key(0)
SOURCE, TARGET = np.random.default_rng(0).normal(size=(2, 16, 3))
ROWS = np.arange(16) < 12
SCALES = st.sampled_from([1e-30, 1e-3, 1, 1e3, 1e12, 1e30])


@given(st.integers(0, 10**6), st.integers(1, 16), SCALES, st.booleans())
def test_the_assignment_costs_what_scipys_does(seed, active, scale, repeated):
    rng = np.random.default_rng(seed)
    source, target = scale * (rng.normal(size=(2, 16, 3)) + 5 * rng.normal(size=(2, 1, 3)))
    if repeated:
        source, target = source[np.arange(16) % 2], target[np.arange(16) % 3]
    found = np.asarray(assignment(source, target, np.arange(16) < active))[:active]
    cost = cdist(source[:active], target[:active], "sqeuclidean")
    assert sorted(found) == list(range(active))
    best = cost[linear_sum_assignment(cost)].sum()
    assert cost[np.arange(active), found].sum() == pytest.approx(best, rel=1e-6, abs=0)


def test_the_sinkhorn_plan_is_one_coupling_of_the_unmasked_rows_at_any_scale():
    solutions = [sinkhorn_plan(s * SOURCE, s * TARGET, ROWS, 0.003) for s in (1, 1e-20, 1e20)]
    assert all(solution.converged for solution in solutions)
    plan, *others = (np.asarray(jax.nn.softmax(solution.logits))[:12] for solution in solutions)
    assert abs(plan.sum(0) - ROWS).sum() / 12 < 0.011
    np.testing.assert_allclose(others, [plan, plan], atol=0.01)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_row_that_is_not_finite_makes_every_destination_nan_unless_it_is_masked(solver):
    def move(source, target):
        return moved(Wasserstein(solver=solver), KEY, source, target, ROWS)

    for value in (np.nan, np.inf):
        first, last = (np.where(np.arange(16)[:, None] == row, value, SOURCE) for row in (0, 15))
        assert np.isnan(move(first, TARGET)).all()
        assert np.isnan(move(TARGET, first)).all()
        np.testing.assert_array_equal(move(last, TARGET)[:12], move(SOURCE, TARGET)[:12])


def test_a_plan_that_does_not_converge_moves_no_row_to_a_number():
    ball = Wasserstein(solver="sinkhorn", sinkhorn_regularisation=1e-7)
    assert np.isnan(moved(ball, KEY, SOURCE, TARGET, ROWS)).all()


def test_a_failed_linear_program_is_an_error(monkeypatch):
    linprog = optimize.linprog
    monkeypatch.setattr(
        optimize, "linprog", lambda *a, **k: linprog(*a, **k | {"options": {"maxiter": 1}})
    )
    with pytest.raises(RuntimeError, match="between 16 and 7 points failed"):
        transport.exact_distance(cdist(SOURCE, TARGET[:7]))


@pytest.mark.parametrize("size", [1, 2, 7, 48])
def test_the_accelerators_assignment_costs_what_scipys_does(size):
    rng = np.random.default_rng(size)
    costs = np.concatenate(
        [rng.normal(size=(20, size, size)), rng.integers(3, size=(20, size, size))]
    )
    for cost, found in zip(costs, jax.vmap(cheapest_columns)(costs.astype("f4")), strict=True):
        assert sorted(found.tolist()) == list(range(size))
        best = cost[linear_sum_assignment(cost)].sum()
        assert cost[np.arange(size), found].sum() == pytest.approx(best, abs=1e-4)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_the_accelerators_assignment_ends_on_costs_that_are_not_finite(value):
    costs = np.where(
        np.random.default_rng(0).random((8, 7, 7)) < np.linspace(0.1, 1, 8)[:, None, None], value, 1
    )
    found = jax.vmap(cheapest_columns)(costs.astype("f4"))
    np.testing.assert_array_equal(np.sort(found), np.tile(np.arange(7), (8, 1)))
