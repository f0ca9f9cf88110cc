"""The pretrained model's prior holds what its page says."""

import jax
import numpy as np
import pytest

from icl_dro import Problem
from icl_dro.perturbations.assorted import Assorted
from icl_dro.tasks import Broad


@pytest.mark.slow
def test_tied_labels_are_a_clean_floor_at_zero_or_a_fault():
    problem = Problem(Broad(3), Assorted(0.3, 1.5), 40)
    drawn = jax.device_get(jax.jit(lambda key: problem.sample(key, 3000))(jax.random.key(0)))
    assert all(np.isfinite(a).all() for a in (drawn.x, drawn.y, drawn.target, drawn.label))
    tied = (drawn.y[:, :, None] == drawn.y[:, None]).sum(2) > 2
    clean = tied & ~drawn.replaced & (drawn.moved == 0)[:, None]
    assert not drawn.y[clean].any() and not drawn.target[clean].any()
    assert 0.02 < clean.any(1).mean() < 0.045
    assert 0.06 < (tied & drawn.replaced).any(1).mean() < 0.1
