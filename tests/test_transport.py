import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from icl_dro import transport

assignment = jax.jit(transport.assignment)


@given(st.integers(0, 10**6), st.integers(1, 16), st.sampled_from([1e-3, 1, 1e3]), st.booleans())
def test_the_assignment_costs_what_scipys_does(seed, active, scale, repeated):
    rng = np.random.default_rng(seed)
    source, target = scale * (rng.normal(size=(2, 16, 3)) + 5 * rng.normal(size=(2, 1, 3)))
    if repeated:
        source, target = source[np.arange(16) % 2], target[np.arange(16) % 3]
    found = np.asarray(assignment(source, target, np.arange(16) < active))[:active]
    cost = cdist(source[:active], target[:active], "sqeuclidean")
    assert sorted(found) == list(range(active))
    best = cost[linear_sum_assignment(cost)].sum()
    assert cost[np.arange(active), found].sum() == pytest.approx(best, rel=1e-6)


def test_the_sinkhorn_plan_is_a_coupling_of_the_unmasked_rows():
    source, target = np.random.default_rng(0).normal(size=(2, 16, 3))
    solution = jax.jit(transport.sinkhorn_plan, static_argnums=3)(
        source, target, np.arange(16) < 12, 0.2
    )
    received = np.asarray(jax.nn.softmax(solution.logits))[:12].sum(0)
    assert solution.converged
    np.testing.assert_allclose(received, np.arange(16) < 12, atol=0.05)
