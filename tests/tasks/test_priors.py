"""The samplers against their moments in closed form."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats

from icl_dro.baselines.kernel import arc_cosine, gaussian
from icl_dro.core.episode import Stage
from icl_dro.tasks import RBF, Correlated, Linear, Moments, ReLU
from icl_dro.tasks.inputs import sample_isotropy
from icl_dro.tasks.rbf import PrintedRBF
from icl_dro.training.curriculum import Curriculum

DIM = 4
FINAL = Stage.final(DIM, 8, 1.0)


def many(function, count=20_000):
    return jax.device_get(jax.jit(jax.vmap(function))(jax.random.split(jax.random.key(0), count)))


@pytest.mark.parametrize("alpha", [1.0, 20.0])
def test_isotropy_is_beta(alpha):
    r = many(lambda key: sample_isotropy(key, alpha))
    assert scipy.stats.kstest(r, scipy.stats.beta(alpha, 1).cdf).pvalue > 0.001


def test_rows_of_one_task_have_its_mean_and_covariance():
    law = Correlated().for_task(jax.random.key(3), FINAL)._replace(isotropy=jnp.array(0.3))
    x, factor = np.asarray(law(jax.random.key(1), 100_000)), np.asarray(law.factor)
    np.testing.assert_allclose(x.mean(0), law.mean, atol=0.015)
    expected = 0.3**2 * np.eye(DIM) + 0.7**2 * factor.T @ factor
    np.testing.assert_allclose(np.cov(x.T), expected, atol=0.015)


@pytest.mark.parametrize(("active", "keep_variance"), [(4, False), (2, False), (2, True)])
def test_linear_tasks_have_the_right_moments(active, keep_variance):
    stage = Curriculum(1.0, active / DIM, 1.0, 1.0, keep_variance, 0.0).stage(
        jnp.array(0), 10, FINAL
    )

    def draw(key):
        task_key, row_key = jax.random.split(key)
        task = Linear(DIM).sample(task_key, stage)
        x, y = task.draw(row_key, 8)
        return x, y, task.target(x)

    x, y, target = many(draw)
    # E x^2 = 1 + E r^2 + E (1 - r)^2 = 5/3, of which 1 is shared by the rows of a task.
    np.testing.assert_allclose((x**2).mean((0, 1))[:active], 5 / 3, rtol=0.03)
    np.testing.assert_allclose((x[:, 0] * x[:, 1]).mean(0)[:active], 1, atol=0.05)
    assert not x[..., active:].any()
    assert (target**2).mean() == pytest.approx(5 / 3 * (DIM if keep_variance else active), rel=0.05)
    assert (y - target).std() == pytest.approx(0.5, rel=0.01)


@pytest.mark.parametrize(("task", "kernel"), [(RBF, gaussian), (ReLU, arc_cosine)])
def test_function_classes_have_their_kernels_as_covariance(task, kernel):
    x = jax.random.normal(jax.random.key(5), (3, DIM))
    values = many(lambda key: task(DIM).function(key)(x), 6000)
    expected = np.asarray(DIM * kernel(x, x, 1.0))
    np.testing.assert_allclose(np.cov(values.T), expected, atol=0.06 * expected.max())


def test_rbf_as_printed_has_a_narrow_kernel_and_a_small_variance():
    x = jnp.array([[0.0, 0, 0, 0], [1, 0, 0, 0]])
    covariance = np.cov(many(lambda key: PrintedRBF(DIM).function(key)(x), 6000).T)
    np.testing.assert_allclose(covariance[0], DIM / 256 * np.exp([0, -0.5]), rtol=0.08)


def test_moments_tasks_follow_algorithm_2():
    def draw(key):
        task_key, row_key = jax.random.split(key)
        task = Moments(DIM).sample(task_key, FINAL)
        x, _ = task.draw(row_key, 2)
        return x[0], task.target(x)[0]

    x, target = many(draw)
    mean, sd = np.split(target, 2, axis=1)
    # Var sd = E (1 - r)^2 Var Gamma(2, rate 2) = 1/3 * 1/2.
    np.testing.assert_allclose([sd.mean(), sd.var(), mean.var()], [1, 1 / 6, 1], rtol=0.04)
    assert scipy.stats.kstest(((x - mean) / sd).ravel(), "norm").pvalue > 0.001


def test_the_moments_error_is_w2_between_gaussians():
    error = Moments(2).metric(jnp.array([[3.0, 0, 1, 5]]), jnp.array([[0.0, 0, 1, 1]]))
    assert error == pytest.approx(5)


def test_the_curriculum_grows_linearly_and_then_stays():
    curriculum = Curriculum(0.1, 0.5, 0.5, 20.0, False, 0.0)
    final = Stage(jnp.ones(20, bool), jnp.ones(40, bool), 1.0)
    stages = [curriculum.stage(jnp.array(step), 1000, final) for step in (0, 50, 100, 500)]
    sizes = [(int(s.dims.sum()), int(s.rows.sum()), float(s.alpha)) for s in stages]
    assert sizes == [(10, 20, 20), (15, 30, 10.5), (20, 40, 1), (20, 40, 1)]
