import jax
import numpy as np

from icl_dro import Problem
from icl_dro.baselines.linear import ridge
from icl_dro.core.keys import Stream
from icl_dro.evaluation.scoring import lessons
from icl_dro.perturbations.adversarial import Pursuing
from icl_dro.tasks import Linear

TASKS, KEPT = 48, 15


def test_a_pursuit_keeps_to_the_radii_that_it_reports_and_does_harm():
    problem = Problem(Linear(3))
    clean = lessons(problem, 0, Stream.TUNING, TASKS, 4)
    clean = clean._replace(mask=clean.mask & (np.arange(clean.mask.shape[1]) < KEPT))
    pursuing = Pursuing(epsilon=0.3, rho=1.0, attack_steps=20)

    def attacked(key, lesson):
        found = pursuing.attack(key, ridge, lesson, problem.loss)
        before, after = (ridge(c.x, c.y, c.x_query, c.mask) - c.target for c in (lesson, found))
        return found, (after**2).mean() / (before**2).mean()

    keys = jax.random.split(jax.random.key(0), TASKS)
    found, harm = jax.device_get(jax.jit(jax.vmap(attacked))(keys, clean))
    (epsilon, rho), count = found.radii.T, found.replaced.sum(1)
    moves = ((found.x - clean.x) ** 2).sum(2) + (found.y - clean.y) ** 2
    assert not (found.replaced & ~clean.mask).any()
    assert (count <= epsilon * KEPT + 1e-4).all()
    assert (moves.sum(1, where=~found.replaced) <= rho**2 * (KEPT - count) + 1e-6).all()
    assert (count > 0).sum() > TASKS / 2
    assert harm[count > 0].min() > 10
