import jax
import numpy as np
import pytest

from icl_dro import UsageError, baselines
from icl_dro.tasks import Linear, Moments

REGRESSION = Linear().baselines()
MOMENTS = Moments().baselines()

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
    from_nothing = np.repeat([0, 1 if name == "mixture_mean" else 0], 3)  # It has a prior.
    np.testing.assert_array_equal(estimate(spoilt, np.zeros(9, bool)), from_nothing)


def test_a_baseline_is_called_with_lists_and_its_fixed_settings():
    expected = QUERIES @ np.linalg.solve(X.T @ X + 7 * np.eye(3), X.T @ Y)
    heavy = baselines.ridge.fix(penalty=7.0)
    np.testing.assert_allclose(heavy(X.tolist(), Y.tolist(), QUERIES), expected, atol=1e-4)
    with pytest.raises(UsageError, match="the settings are: penalty"):
        heavy.fix(alpha=1.0)
