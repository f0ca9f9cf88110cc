"""Trained models on prompts in other units, with absurd cells and with masked rows."""

import functools
from pathlib import Path

import hypothesis
import hypothesis.strategies as st
import jax
import numpy as np
import pytest

import icl_dro
from icl_dro import UsageError
from icl_dro.core.predictor import at_radii
from icl_dro.models import Plain
from icl_dro.models.preparation import medians
from icl_dro.models.trained import bind
from icl_dro.runs import stock
from icl_dro.runs.store.training_data import TrainingData
from icl_dro.tasks import Linear, Moments

MODELS = Path(__file__).parents[2] / "results/models"
FAMILIES = ["tv_equivariant", "tv_small", "tv_narrow_gpt2", "clean_encoder_small"]
FAMILIES += ["mixed_solver", "robust_solver", "minimax_solver"]
FEW = hypothesis.settings(max_examples=4, phases=[hypothesis.Phase.generate])


@functools.cache
def load(name):
    return at_radii(icl_dro.load(MODELS / f"linear_{name}"), 0.1, 0.0)


@functools.cache
def tasks(dim, rows, count=64):
    """Algorithm 1 of Kim and Yang, in NumPy: x, y, four queries and their targets."""
    rng = np.random.default_rng(0)
    r, shape = rng.uniform(size=(count, 1, 1)), (count, rows + 4, dim)
    x = rng.normal(size=(count, 1, dim)) + r * rng.normal(size=shape)
    x += (1 - r) * rng.normal(size=shape) @ rng.normal(size=(count, dim, dim)) / dim**0.5
    f = (x @ rng.normal(size=(count, dim, 1)))[..., 0]
    return x[:, :rows], f[:, :rows] + 0.5 * rng.normal(size=(count, rows)), x[:, rows:], f[:, rows:]


def prompt(name):
    return tasks(load(name).model.dim, load(name).model.rows - 1)


def cost(name, x_factor=1.0, y_factor=1.0, cell=None):
    """The error in the prompt's own units, over the usual one."""
    x, y, x_query, target = prompt(name)
    rows = np.concatenate([x_factor * x, y_factor * y[..., None]], -1)
    if cell:
        rows[:, cell[0], cell[1]] = 1e6
    changed = load(name)(rows[..., :-1], rows[..., -1], x_factor * x_query) / y_factor
    return ((changed - target) ** 2).mean() / ((load(name)(x, y, x_query) - target) ** 2).mean()


@pytest.mark.slow
@pytest.mark.parametrize("name", FAMILIES)
@FEW
@hypothesis.example(powers=(0.18, 0.48), cell=(3, 1))  # Such a prompt can pass for a usual one.
@hypothesis.given(
    powers=st.tuples(st.floats(-3, 3), st.floats(-3, 3)),
    cell=st.tuples(st.integers(0, 18), st.integers(-1, 4)),
)
def test_other_units_and_an_absurd_cell_cost_little_and_masked_rows_nothing(name, powers, cell):
    limit = 1.5 if "equivariant" in name else 3
    assert cost(name, x_factor=10 ** powers[0]) < limit
    assert cost(name, cell=cell) < limit
    assert cost(name, y_factor=10 ** powers[1]) < limit

    x, y, x_query, _ = prompt(name)
    mask, junk = np.arange(y.shape[1]) > cell[0], 10 ** (10 * powers[0])
    spoilt = np.where(mask[:, None], x, junk), np.where(mask, y, np.nan)
    np.testing.assert_array_equal(
        load(name)(*spoilt, x_query, mask), load(name)(x, y, x_query, mask)
    )


def test_a_prompt_like_trainings_is_unchanged_and_the_bare_network_still_fails():
    predict, (x, y, x_query, target) = load("tv_small"), prompt("tv_small")
    same = np.isclose(predict(x, y, x_query), predict.bare(x, y, x_query), atol=1e-5).all(1)
    assert same.mean() > 0.95
    assert ((predict.bare(10 * x, y, 10 * x_query) - target) ** 2).mean() > 10 * (target**2).mean()


def test_one_column_in_other_units_a_far_query_and_jit():
    predict, (x, y, x_query, target) = load("tv_small"), prompt("tv_small")
    usual, units = ((predict(x, y, x_query) - target) ** 2).mean(), np.array([1, 1e4, 1, 1, 1e-3])
    assert ((jax.jit(predict)(x * units, y, x_query * units) - target) ** 2).mean() < 3 * usual
    assert ((predict(x, y, 1e4 * x_query) / 1e4 - target) ** 2).mean() < 3 * usual


def test_the_solver_names_an_absurd_row_and_gives_its_spread_in_the_prompts_units():
    x, y, x_query, _ = (a[0] for a in tasks(5, 19))
    usual, large = (
        load("mixed_solver").inspect(x, factor * np.r_[y[:-1], 1e9], x_query) for factor in (1, 1e3)
    )
    assert usual["corruption_probability"][-1] == large["corruption_probability"][-1] == 1
    np.testing.assert_allclose(large["spread"] / 1e3, usual["spread"], rtol=0.5)


def test_the_medians_are_numpys():
    x, y = (jax.numpy.asarray(a[0], "f4") for a in tasks(5, 19)[:2])
    found, columns = medians(x, y, jax.numpy.ones(19, bool)), np.median(abs(x), 0)
    np.testing.assert_allclose(np.exp(found.x + found.columns), columns, rtol=1e-3)
    np.testing.assert_allclose(np.exp(found.y), np.median(abs(y)) / 5**0.5, rtol=1e-3)


@pytest.mark.parametrize("task", ["moments", "logistic"])
def test_moments_follow_the_units_of_x_and_log_odds_do_not(task):
    settings = stock.settings("tv:quick").updated({"task.name": task, "task.dim": 2})
    model, rng = (
        Plain(1, 4).sized(Moments(2) if task == "moments" else Linear(2), 20),
        np.random.default_rng(0),
    )
    params = {name: rng.normal(size=shape).astype("f4") for name, shape in model.shapes().items()}
    predict = bind(model, params, TrainingData.of_version_1(settings).ranges_for(settings))
    x, y = rng.normal(size=(19, 2)), rng.integers(0, 2, 19)
    if task == "moments":
        np.testing.assert_allclose(predict(1e6 * x), 1e3 * predict(1e3 * x), rtol=0.01)
    else:
        np.testing.assert_allclose(
            predict(1e6 * x, y, 1e6 * x), predict(1e3 * x, y, 1e3 * x), atol=0.05
        )


def test_a_context_too_large_for_memory_is_refused_at_once():
    with pytest.raises(UsageError, match="40000 rows, but this model takes at most 16384"):
        load("mixed_solver")(np.ones((40_000, 2)), np.ones(40_000), np.ones((1, 2)))
