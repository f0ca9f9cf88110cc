"""The faults and the inputs that are kept out of training, against what their names say."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from icl_dro import Problem
from icl_dro.perturbations import unseen
from icl_dro.tasks import Linear
from icl_dro.tasks import unseen as inputs

KEY = jax.random.key(0)


@pytest.mark.parametrize("fault", [name for name in unseen.FAULTS if name != "none"])
def test_a_fault_changes_the_rows_that_it_marks_and_spares_the_query(fault):
    clean, seen = (
        Problem(Linear(4), unseen.Unseen(name), 21).sample(KEY, 200) for name in ("none", fault)
    )
    changed = (clean.x != seen.x).any(2) | (clean.y != seen.y)
    assert not (changed & ~seen.replaced).any() and not seen.replaced[:, -1].any()
    assert 0.12 < changed[:, :-1].mean() <= seen.replaced[:, :-1].mean() < 0.31


def test_sliding_moves_the_label_into_the_first_column():
    _, x, y = unseen.slid(KEY, jnp.array([[1.0, 2.0]]), jnp.array([3.0]), jnp.array([True]))
    assert (x.tolist(), y.tolist()) == ([[3, 1]], [2])


def test_powers_categories_and_waves_are_what_they_say():
    x = inputs.powers(KEY, 50, 5)
    np.testing.assert_allclose(x[:, [1, 2, 4]], x[:, [0, 0, 3]] ** np.array([[2, 3, 2]]), atol=1e-6)
    assert ((inputs.categories(KEY, 50, 10).reshape(50, 2, 5) != 0).sum(2) == 1).all()
    x = inputs.waves(KEY, 20_000, 6)
    np.testing.assert_allclose(x.T @ x / 20_000, np.eye(6), atol=0.03)
