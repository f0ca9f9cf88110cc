"""The symmetries and the bound hold for any weights. The exports also hold up at other sizes."""

import functools

import jax
import numpy as np
import pytest
from scipy.stats import ortho_group

import icl_dro
from icl_dro.models import Equivariant
from icl_dro.models.trained import bind
from icl_dro.perturbations import TotalVariation
from icl_dro.tasks import Linear, Moments

RNG = np.random.default_rng(0)
X, Y, QUERIES = RNG.normal(size=(9, 4)) + 0.5, RNG.normal(size=9), RNG.normal(size=(3, 4))


@functools.cache
def random_model(by_column=True):
    """Weights that are nowhere zero, so that every path through the model counts."""
    model, rng = Equivariant(2, 8, by_column=by_column, dim=3, rows=8), np.random.default_rng(1)
    weights = model.shapes().items()
    return bind(model, {n: 0.4 * rng.normal(size=s).astype("f4") for n, s in weights})


def close(a, b):
    np.testing.assert_allclose(a, b, rtol=1e-3, atol=1e-4)


def test_the_order_of_rows_and_columns_and_the_signs_of_columns_change_nothing():
    predict, rows = random_model(), RNG.permutation(9)
    turn = np.eye(4)[[2, 0, 3, 1]] * [1, -1, -1, 1]
    usual = predict(X, Y, QUERIES)
    close(predict(X[rows] @ turn, Y[rows], QUERIES @ turn), usual)
    assert abs(predict(X, Y[rows], QUERIES) - usual).max() > 0.01


def test_a_rotation_changes_nothing_only_without_by_column():
    turn = ortho_group.rvs(4, random_state=0)
    changes = [
        abs(predict(X @ turn, Y, QUERIES @ turn) - predict(X, Y, QUERIES)).max()
        for predict in (random_model(by_column=False), random_model())
    ]
    assert changes[0] < 1e-4 < 1e-2 < changes[1]


def test_masked_rows_empty_columns_and_other_queries_have_no_effect():
    predict, mask = random_model(), np.arange(9) % 3 > 0
    usual = predict(X[mask], Y[mask], QUERIES)
    close(
        predict(np.where(mask[:, None], X, np.nan), np.where(mask, Y, np.inf), QUERIES, mask), usual
    )
    wider = [np.pad(a, ((0, 0), (0, 2))) for a in (X[mask], QUERIES)]
    close(predict(wider[0], Y[mask], wider[1]), usual)
    close(predict(X[mask], Y[mask], QUERIES * [[1], [50], [np.nan]])[0], usual[0])
    np.testing.assert_array_equal(predict(X[:0], Y[:0], QUERIES), 0)


def test_no_prompt_takes_a_prediction_beyond_a_fixed_multiple_of_the_labels_size():
    predict = random_model()
    x, y, queries = (RNG.standard_cauchy((256, *a.shape)) ** 3 for a in (X, Y, QUERIES))
    # The read-out sees a token whose root mean square is below 2.
    gain = 2 * 8**0.5 * np.linalg.norm(predict.params["read_out/kernel"][:, 0])
    bound = (1 + gain) * np.sqrt((y**2).mean(1, keepdims=True))
    assert (abs(predict(x, y, queries)) <= bound).all()


@pytest.mark.parametrize(("dim", "rows"), [(1, 20), (3, 90), (20, 300), (60, 30), (100, 200)])
def test_the_export_beats_zero_at_sizes_far_from_its_training(root, dim, rows):
    problem = icl_dro.Problem(Linear(dim), TotalVariation(0.1), rows + 8)
    tasks = jax.jit(lambda key: problem.sample(key, 16))(jax.random.key(0))
    predict = icl_dro.load(root / "results/models/linear_tv_equivariant")
    predictions = predict(tasks.x[:, :rows], tasks.y[:, :rows], tasks.x[:, rows:])
    target = tasks.target[:, rows:]
    assert ((predictions - target) ** 2).mean() < 0.6 * (target**2).mean()


def test_dropout_acts_in_training_alone():
    model, rng = Equivariant(1, 4, dropout=0.5, dim=2), np.random.default_rng(0)
    params = {name: rng.normal(size=shape).astype("f4") for name, shape in model.shapes().items()}
    prompt = jax.device_put((*(rng.normal(size=s) for s in ((6, 2), 6, (3, 2))), np.ones(6, bool)))
    keys = (None, jax.random.key(0), jax.random.key(1))
    tested, first, second = (model.outputs(params, *prompt, key)[0] for key in keys)
    np.testing.assert_array_equal(tested, Equivariant(1, 4, dim=2).predict(params, *prompt))
    assert abs(first - second).min() > 1e-4


def test_before_training_its_moments_are_nearly_the_samples_own():
    model, x = (
        Equivariant(1, 4).sized(Moments(3), 9),
        np.random.default_rng(0).normal(2, 3, (200, 3)),
    )
    estimate = bind(model, model.init(jax.random.key(0)))(x)
    np.testing.assert_allclose(estimate, np.r_[x.mean(0), x.std(0)], rtol=1e-3)
