import jax
import numpy as np
import pytest

from icl_dro import baselines

REGRESSION = baselines.built_in("linear", 0.1)
MOMENTS = baselines.built_in("moments", 0.1)

RNG = np.random.default_rng(0)
X, QUERIES = RNG.normal(size=(9, 3)).astype("f4"), RNG.normal(size=(2, 3)).astype("f4")
Y = X.sum(1) + RNG.normal(size=9).astype("f4") / 4
MASK = np.array([1, 0, 1, 1, 1, 0, 1, 1, 1], bool)


@pytest.mark.parametrize("name", REGRESSION)
def test_masked_rows_have_no_effect_and_no_rows_predict_zero(name):
    predict = jax.jit(REGRESSION[name].predict)
    spoilt = np.where(MASK[:, None], X, np.nan), np.where(MASK, Y, np.inf)
    expected = predict(X[MASK], Y[MASK], QUERIES)
    np.testing.assert_allclose(predict(*spoilt, QUERIES, MASK), expected, atol=0.02)
    np.testing.assert_array_equal(predict(*spoilt, QUERIES, np.zeros(9, bool)), [0, 0])
    np.testing.assert_array_equal(predict(X[:0], Y[:0], QUERIES), [0, 0])


@pytest.mark.parametrize("name", MOMENTS)
def test_masked_rows_have_no_effect_on_moments(name):
    estimate = jax.jit(MOMENTS[name].predict)
    spoilt = np.where(MASK[:, None], X, np.nan)
    np.testing.assert_allclose(estimate(spoilt, MASK), estimate(X[MASK]), atol=1e-5)
    np.testing.assert_array_equal(estimate(spoilt, np.zeros(9, bool)), np.zeros(6))
