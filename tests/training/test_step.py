import dataclasses

import jax
import numpy as np
import optax
import pytest
from jax.flatten_util import ravel_pytree

from icl_dro.core.episode import Episode
from icl_dro.models import Plain
from icl_dro.runs import build, stock
from icl_dro.training import optimizer
from icl_dro.training.program import Program


def papers_recipe(**changes):
    return dataclasses.replace(stock.settings("tv:paper").train, **changes)


def loaded(settings):
    program = Program([trainer := build.trainer(settings)], [0])
    program.load([trainer.initial_state(0)])
    return program


@pytest.mark.slow
def test_the_paper_preset_has_its_size_and_takes_a_step():
    settings = stock.settings("tv:paper")
    assert sum(map(np.prod, build.trainer(settings).model.shapes().values())) == pytest.approx(
        9.5e6, 0.01
    )

    settings = settings.updated({"train.batch_size": jax.device_count(), "train.steps_per_call": 1})
    program = loaded(settings)
    (before,) = program.states()
    assert program.advance(0, 1).finite
    (after,) = program.states()
    # Adam's first step moves every weight that has a gradient by the rate.
    name = "blocks/feed_forward/up/kernel"
    moved = np.median(abs(np.asarray(after.params[name]) - before.params[name]))
    assert moved == pytest.approx(1e-4, rel=0.01)


def test_training_learns_however_the_steps_fall_into_calls(tiny):
    whole, parts, losses = loaded(tiny), loaded(tiny), []
    for start in range(0, 600, 10):
        losses.append(whole.advance(start, start + 10).metrics["loss"])
        parts.advance(start, start + 3)
        parts.advance(start + 3, start + 10)
    (whole,), (parts,) = whole.states(), parts.states()
    assert np.mean(losses[-10:]) < 0.6 * 5 / 3  # 5/3 is the error of predicting zero.
    exact = jax.default_backend() == "cpu"
    for name, value in whole.params.items():
        np.testing.assert_allclose(parts.params[name], value, rtol=0, atol=0 if exact else 0.05)


def test_an_example_depends_on_seed_step_and_index_alone(tiny):
    sample = jax.jit(build.trainer(tiny).sampler(build.problem(tiny)))
    block = np.asarray(sample(np.uint32(0), np.arange(100, 104), np.arange(4)).y)
    shifted = sample(np.uint32(0), np.arange(102, 106), np.arange(1, 5)).y
    np.testing.assert_allclose(shifted[:2, :3], block[2:, 1:], atol=1e-5)
    assert len(np.unique(block[..., 0])) == 16
    assert not np.isin(sample(np.uint32(1), np.arange(100, 104), np.arange(4)).y, block).any()


def losses(context, errors, **recipe):
    model, rows = Plain(1, 4, context=context, dim=2, rows=4), jax.numpy.arange(4) < 3
    x = jax.numpy.ones((4, 2))
    episode, key = Episode(x, x[:, 0], x[:, 0], ~rows, x[0, 0], rows, rows[:2]), jax.random.key(0)
    return model.learn_rows(
        model.init(key), episode, lambda _: errors, papers_recipe(**recipe), key
    )


def test_the_loss_weights_lengths_and_skips_masked_rows():
    errors = jax.numpy.array([9.0, 1, 2, 100])
    assert losses("causal", errors)[0] == pytest.approx(4)
    assert losses("causal", errors, length_power=2.0)[0] == pytest.approx(31 / 14)


def test_balancing_leaves_the_best_prediction_at_the_mean():
    """The loss is linear in the errors, with weights that do not depend on them."""
    slope = jax.jit(jax.grad(lambda errors: losses("full", errors)[0]))
    first, second = slope(jax.numpy.array([9.0, 1, 2, 100])), slope(jax.numpy.ones(4))
    np.testing.assert_allclose(first, second, rtol=1e-5)
    np.testing.assert_allclose(first, [1 / 3, 1 / 3, 1 / 3, 0], rtol=0.01)


def test_float32_training_asks_for_full_precision(tiny):
    trainer = build.trainer(tiny.updated({"model.dtype": "float32"}))
    episodes, keys = (
        trainer.problem.sample(jax.random.key(0), 2),
        jax.random.split(jax.random.key(0)),
    )

    def step(state):
        grads, _ = trainer.gradient(trainer.problem, state.params, episodes, keys)
        return trainer.updated(state, grads)

    with jax.default_matmul_precision(None):
        lines = jax.jit(step).lower(trainer.initial_state(0)).as_text().splitlines()
    assert {"HIGHEST" in line for line in lines if "dot_general" in line} == {True}


def test_each_examples_gradient_can_be_clipped_before_the_mean(tiny):
    problem, params = build.problem(tiny), build.trainer(tiny).initial_state(0).params
    batch = problem.sample(jax.random.key(0), 4), jax.random.split(jax.random.key(0), 4)

    def gradient_at(limit):
        trainer = build.trainer(tiny.updated({"train.clip_each": limit}))
        return jax.jit(lambda batch: ravel_pytree(trainer.gradient(problem, params, *batch)[0])[0])

    plain = gradient_at(0.0)
    each = np.stack([plain(jax.tree.map(lambda a, i=i: a[i : i + 1], batch)) for i in range(4)])
    norms = np.linalg.norm(each, axis=1, keepdims=True)
    limit = float(np.median(norms))
    expected = (each * np.minimum(1, limit / norms)).mean(0)
    np.testing.assert_allclose(gradient_at(limit)(batch), expected, atol=1e-5 * limit)


def test_the_rate_warms_up_holds_and_decays():
    train = papers_recipe(steps=100, learning_rate=1.0, warmup_steps=10, decay_fraction=0.5)
    rates = [optimizer.learning_rate(train, jax.numpy.array(s)) for s in (0, 9, 50, 75, 99)]
    np.testing.assert_allclose(rates, [0.1, 1, 1, 0.5, 0.02], rtol=1e-6)


def test_muon_orthogonalises_each_layer_and_adam_takes_the_rest():
    rng = np.random.default_rng(0)
    shapes = {"blocks/a/kernel": (2, 16, 8), "read_in/kernel": (3, 16)}
    grads = {n: jax.numpy.asarray(rng.normal(size=s), "f4") for n, s in shapes.items()}
    params = optax.tree.zeros_like(grads)
    chain = optimizer.chain(papers_recipe(optimizer="muon", learning_rate=1.0))
    moved, _ = chain.update(grads, chain.init(params), params)
    for gradient, change in zip(grads["blocks/a/kernel"], moved["blocks/a/kernel"], strict=True):
        u, _, v = np.linalg.svd(gradient, full_matrices=False)
        along = -u.T @ np.asarray(change) @ v.T
        np.testing.assert_allclose(along, np.diag(np.diag(along)), atol=0.02)
        assert (abs(np.diag(along) - 1) < 0.9).all()
    np.testing.assert_allclose(
        moved["read_in/kernel"], -np.sign(grads["read_in/kernel"]), atol=1e-3
    )
