import itertools

import jax
import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import Ridge

from icl_dro.baselines import averaged


@pytest.mark.parametrize("trimmed", [1, 3])
def test_it_is_the_weighted_mean_of_the_ridge_fits_without_each_set(trimmed, monkeypatch):
    monkeypatch.setattr(averaged, "SETS_AT_ONCE", 8)
    rng = np.random.default_rng(0)
    x, queries = rng.normal(size=(9, 3)), rng.normal(size=(2, 3))
    y = x.sum(1) + rng.normal(size=9)
    objectives, predictions = [], []
    for kept in map(list, itertools.combinations(range(9), 9 - trimmed)):
        w = Ridge(0.5, fit_intercept=False).fit(x[kept], y[kept]).coef_
        objectives.append(((y - x @ w)[kept] ** 2).sum() + 0.5 * w @ w)
        predictions.append(queries @ w)
    found = jax.jit(averaged.averaging_over(trimmed))(
        x, y, queries, cut=100.0, penalty=0.5, temperature=2.0
    )
    np.testing.assert_allclose(found, softmax(-np.array(objectives) / 2) @ predictions, atol=1e-4)
