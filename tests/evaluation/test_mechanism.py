import jax.numpy as jnp
import numpy as np
import pytest
from jax.tree_util import Partial
from sklearn.linear_model import LinearRegression

from icl_dro import Problem
from icl_dro.baselines.linear import ridge
from icl_dro.baselines.reweighted import cauchy
from icl_dro.core.keys import Stream
from icl_dro.evaluation.behaviour import DISTANCES, Behaviour, tasks_at
from icl_dro.evaluation.probes import Erasure, Probe, erased
from icl_dro.evaluation.protocol import Protocol
from icl_dro.models import Plain
from icl_dro.models.trained import bind
from icl_dro.perturbations import TotalVariation
from icl_dro.tasks import Linear

PROBLEM = Problem(Linear(2), TotalVariation(0.1), rows=12)


def test_a_probe_is_least_squares_and_finds_nothing_after_an_erasure():
    rng = np.random.default_rng(0)
    marked = rng.random(500) < 0.2
    states = rng.normal(size=(500, 4)) @ rng.normal(size=(4, 4)) + 2 * marked[:, None]
    theirs = LinearRegression().fit(states, marked)
    ours = Probe.fitted(states, 1.0 * marked[:, None])(states)[:, 0]
    np.testing.assert_allclose(ours, theirs.predict(states), atol=0.01)

    def explained(random):
        left = Erasure.fitted(states, marked, random)(jnp.array(states))
        return LinearRegression(tol=1e-4).fit(left, marked).score(left, marked)

    assert explained(None) < 0.01
    assert explained(rng) > 0.3 * theirs.score(states, marked) > 0.1


def test_an_erasure_acts_on_the_context_in_its_own_layer():
    model, rng = Plain(3, 4).sized(Linear(2), 8), np.random.default_rng(0)
    trained = bind(model, {n: jnp.array(rng.normal(size=s) / 2) for n, s in model.shapes().items()})
    x, y, x_query = (jnp.array(rng.normal(size=shape)) for shape in ((1, 2), (1,), (2, 2)))
    hidden = trained.inspect(x, y, x_query)["hidden"]
    # At this level, the one row has nothing to lose as it enters the second layer.
    erasure = Erasure(np.ones(4, "f4"), np.ones(4, "f4"), np.asarray(hidden[1, 0].sum()))
    answers = np.array([erased(trained, erasure.alone(n, 3), x, y, x_query) for n in range(3)])
    changes = abs(answers - trained(x, y, x_query)[None]).max(1)
    assert changes[1] < 1e-4 < min(changes[0], changes[2])


def test_the_influence_of_a_label_grows_for_ridge_and_redescends_for_cauchy():
    methods = {"ridge": [Partial(ridge)], "cauchy": [Partial(cauchy)]}
    curves = Behaviour(PROBLEM, Protocol(64), methods).influence(on_label=True)
    batch = tasks_at(PROBLEM, 0.0, 0, Stream.EVALUATION, 64)
    gram = batch.x.swapaxes(1, 2) @ batch.x + np.eye(2)
    slope = abs(batch.x_query @ np.linalg.solve(gram, batch.x[:, 0, :, None])).mean()
    assert curves["ridge"]["mean"][-1] == pytest.approx(DISTANCES[-1] * slope, rel=0.02)
    assert curves["cauchy"]["mean"][-1] < max(curves["cauchy"]["mean"]) / 5


def test_a_corrupted_context_keeps_its_task_and_its_clean_queries():
    clean, spoilt = (tasks_at(PROBLEM, e, 0, Stream.EVALUATION, 64) for e in (0.0, 0.3))
    np.testing.assert_array_equal(spoilt.x_query, clean.x_query)
    np.testing.assert_array_equal(abs(spoilt.y - clean.y) > 1e-4, spoilt.replaced)
    assert spoilt.replaced.mean() == pytest.approx(0.3, abs=0.05)
