"""The shipped weights, and the loss that they were trained on."""

import functools
import runpy

import jax
import numpy as np
import pytest

from icl_dro.core.episode import Episode
from icl_dro.core.errors import UsageError
from icl_dro.runs import build
from icl_dro.runs.identity import identity
from icl_dro.runs.settings import Settings
from icl_dro.runs.store import exports
from icl_dro.tabular.fit.contexts import PRETRAINED
from icl_dro.training.losses import episode_loss


def test_the_weights_are_those_of_the_config_and_small(root):
    model = exports.read(PRETRAINED)
    config = runpy.run_path(root / "configs/tabular.py")["get_config"]()
    asked = Settings.from_dict(config.to_dict()).updated({"train.start_from": "runs/first"})
    assert identity(model.settings) == identity(asked)
    assert model.finished
    assert sum(path.stat().st_size for path in PRETRAINED.iterdir()) < 2e6


def drawn(options):
    settings = exports.read(PRETRAINED).settings.updated({"task.dim": 3, "task.options": options})
    return jax.device_get(build.problem(settings).sample(jax.random.key(0), 64))


@pytest.mark.slow
def test_the_shares_of_the_prior_can_be_set():
    exact = drawn("exact=1,precise=0,constant=0,clean=0,lone=1")
    assert set(exact.replaced.sum(1)) <= {0, 1, 2}
    assert exact.replaced.any(1).mean() > 0.8
    np.testing.assert_allclose(exact.y[:, 2:], exact.target[:, 2:], atol=1e-3)


@pytest.mark.parametrize("options", ["floor=2", "clean=0.9", "exact=0.95"])
def test_shares_that_cannot_be_are_refused(options):
    with pytest.raises(UsageError, match=options.split("=")[0]):
        drawn(options)


@pytest.mark.slow
def test_the_gradient_is_that_of_finite_differences_on_an_awkward_table(monkeypatch):
    """The network holds some statistics constant on purpose, so they are let go for this test."""
    monkeypatch.setattr(jax.lax, "stop_gradient", lambda value: value)
    model, rng = exports.read(PRETRAINED), np.random.default_rng(0)
    x = rng.normal(size=(20, 4)).astype(np.float32)
    x[:, 2], x[:, 3] = x[:, 0], 0
    mean = x.sum(1)
    y, wrong = mean + 0.3 * rng.normal(size=20).astype(np.float32), np.arange(20) == 6
    y[wrong], x[5, 1], x[0, 0] = 1e6, np.nan, np.nan
    episode = Episode(x, y, mean, wrong, np.float32(0), np.ones(20, bool), np.arange(4) < 3)
    settings = model.settings.updated({"train.queries": 4, "train.length_power": 1000})
    loss = functools.partial(episode_loss, build.problem(settings), model.model, settings.train)
    with jax.enable_x64():
        episode, params = jax.tree.map(in_float64, (episode, model.params))
        both = jax.jit(jax.value_and_grad(lambda p: loss(p, episode, jax.random.key(0))[0]))
        gradient = jax.device_get(both(params)[1])
        for name, weights in params.items():
            step = 1e-6 * rng.normal(size=weights.shape)
            up, down = (float(both(params | {name: weights + s})[0]) for s in (step, -step))
            expected = (gradient[name] * step).sum()
            assert (up - down) / 2 == pytest.approx(expected, rel=1e-3, abs=1e-10), name


def in_float64(array):
    return jax.numpy.asarray(array, float if array.dtype == np.float32 else None)
