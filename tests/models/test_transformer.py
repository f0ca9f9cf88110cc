import dataclasses
import functools

import jax
import numpy as np
import pytest
import scipy.stats

from icl_dro import UsageError
from icl_dro.models import GPT2, Plain
from icl_dro.models.dropout import dropout
from icl_dro.models.trained import bind
from icl_dro.tasks import Linear, Moments

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(8, 3)).astype("f4"), RNG.normal(size=8).astype("f4")
QUERIES = RNG.normal(size=(4, 3)).astype("f4")
MASK = np.array([0, 1, 1, 0, 1, 1, 0], bool)
KINDS = {"plain": functools.partial(Plain, context="causal"), "full": Plain, "gpt2": GPT2}


@functools.cache
def random_model(name, moments=False):
    """Weights that are nowhere zero, so that every path through the model counts."""
    model = KINDS[name](2, 16, 2, 16).sized(Moments(3) if moments else Linear(3), 8)
    rng = np.random.default_rng(1)
    weights = model.shapes().items()
    return bind(model, {n: 0.3 * rng.normal(size=s).astype("f4") for n, s in weights})


@pytest.fixture(params=KINDS)
def predict(request):
    return random_model(request.param)


def close(a, b):
    np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-4)


def test_a_prediction_depends_on_earlier_rows_and_its_own_x_alone(predict):
    by_x, by_y = jax.jit(jax.jacobian(predict.prefixes, (0, 1)))(X, Y)
    np.testing.assert_array_equal(by_y != 0, np.tri(8, k=-1))
    np.testing.assert_array_equal((by_x != 0).any(-1), np.tri(8))


def test_one_pass_gives_every_prefix(predict):
    masks = np.tri(8, 7, k=-1, dtype=bool)
    close(predict(X[:7], Y[:7], X[:, None], masks)[:, 0], predict.prefixes(X, Y))
    close(predict(X[:0], Y[:0], X[:1]), predict.prefixes(X, Y)[:1])


def test_masked_rows_have_no_effect(predict):
    x, y = np.where(MASK[:, None], X[:7], np.nan), np.where(MASK, Y[:7], np.inf)
    close(predict(x, y, QUERIES, MASK), predict(X[:7][MASK], Y[:7][MASK], QUERIES))
    gradient = jax.grad(lambda x: predict(x, y, QUERIES, MASK).sum())(x)
    np.testing.assert_array_equal(abs(gradient).sum(1) > 0, MASK)
    assert np.isfinite(gradient).all()


def test_queries_do_not_affect_each_other_however_many(predict):
    queries = RNG.normal(size=(150, 3))
    close(predict(X[:7], Y[:7], queries), predict(X[:7], Y[:7], queries[:, None])[:, 0])


def test_missing_columns_are_masked_dimensions(predict):
    padded = predict(X[:7] * [1, 1, 0], Y[:7], QUERIES * [1, 1, 0])
    close(predict(X[:7, :2], Y[:7], QUERIES[:, :2]), padded)


def test_it_takes_lists_and_leading_axes_and_can_be_jitted(predict):
    expected = predict(X[:7].tolist(), Y[:7].tolist(), QUERIES.tolist())
    stacked = jax.jit(predict)(np.tile(X[:7], (2, 3, 1, 1)), Y[:7], QUERIES)
    close(stacked, np.tile(expected, (2, 3, 1)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X, Y, QUERIES), "8 rows, but this model takes at most 7"),
        ((np.ones((2, 4)), Y[:2], np.ones((1, 4))), "4 columns, but this model takes at most 3"),
        ((X[:7], Y[:6], QUERIES), r"y must be \[..., 7\]"),
        ((X[:7], Y[:7], QUERIES[0]), "x_query must be"),
        ((X[:7], Y[:7], QUERIES[:, :2]), "x has 3 columns, but x_query has 2"),
        ((X[:7], Y[:7], QUERIES, MASK[:3]), "mask must be"),
        ((np.ones((2, 7, 3)), np.ones((3, 7)), QUERIES), "leading axes"),
    ],
)
def test_a_bad_shape_is_named(arguments, message):
    with pytest.raises(UsageError, match=message):
        random_model("plain")(*arguments)


@pytest.mark.parametrize("name", ["plain", "gpt2"])
def test_an_estimator_agrees_with_its_prefixes_and_ignores_masked_rows(name):
    estimate = random_model(name, moments=True)
    mask = np.append(MASK, True)
    spoilt = np.where(mask[:, None], X, np.nan)
    close(estimate(spoilt[:7], MASK), estimate(X[:7][MASK]))
    close(estimate.prefixes(spoilt, mask), estimate(X[:7], np.tri(8, 7, k=-1, dtype=bool) & MASK))
    assert (estimate(X[:7][MASK])[3:] > 0).all()


def test_attention_goes_to_earlier_unmasked_rows_only():
    weights = random_model("plain").inspect(X[:7], Y[:7], QUERIES[:1], MASK)["attention"]
    assert weights.shape == (2, 2, 8, 8)
    np.testing.assert_array_equal(weights[1, 0] > 0, np.tri(8, k=-1) * np.append(MASK, False))
    assert (weights.sum(-1) < 1).all()


def test_bfloat16_stays_close_to_float32(predict):
    half = bind(dataclasses.replace(predict.model, bfloat16=True), predict.params).prefixes(X, Y)
    full = predict.prefixes(X, Y)
    assert half.dtype == np.float32
    assert 0 < abs(half - full).max() < 0.1 * abs(full).max()


def test_dropout_masks_are_independent_coin_flips():
    ones = jax.numpy.ones((400, 500))
    first, second = (np.asarray(dropout(jax.random.key(s), ones, 0.1)) for s in (0, 1))
    np.testing.assert_allclose(np.unique(first), [0, 1 / 0.9], rtol=1e-6)
    assert scipy.stats.binomtest(int((first == 0).sum()), first.size, 0.1).pvalue > 0.001
    for other in (second, np.roll(first, 1, 0), np.roll(first, 1, 1), np.roll(first, 256)):
        assert scipy.stats.pearsonr(first.ravel(), other.ravel()).pvalue > 0.001


def test_the_full_context_has_no_order():
    predict, order = random_model("full"), RNG.permutation(7)
    close(predict(X[order], Y[order], QUERIES), predict(X[:7], Y[:7], QUERIES))


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bad_query_spoils_itself_alone_and_a_bad_row_every_answer(predict, bad):
    found = predict(X[:7], Y[:7], np.r_[QUERIES[:3], np.full((1, 3), bad)])
    close(found[:3], predict(X[:7], Y[:7], QUERIES)[:3])
    assert np.isnan(found[3])
    assert np.isnan(predict(X[:7], np.r_[Y[:6], bad], QUERIES)).all()


def test_a_masked_array_is_refused():
    with pytest.raises(UsageError, match="y is a masked array"):
        random_model("plain")(X[:7], np.ma.masked_where(MASK, Y[:7]), QUERIES)


def test_float32_products_ask_for_full_precision(predict):
    with jax.default_matmul_precision(None):
        lines = jax.jit(predict).lower(X[:7], Y[:7], QUERIES).as_text().splitlines()
    products = [line for line in lines if "dot_general" in line]
    assert products
    assert all("HIGHEST" in line for line in products)
