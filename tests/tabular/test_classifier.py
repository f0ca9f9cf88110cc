import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import roc_auc_score

from icl_dro import InContextClassifier

pytestmark = pytest.mark.usefixtures("unchecked_shapes")


def tables(count=8):
    for seed in range(count):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(400, 3))
        chance = expit(x @ [3, -2, 0])
        yield x, 1 * (rng.random(400) < chance), chance


def test_probabilities_are_near_the_true_ones_with_a_tenth_of_the_labels_flipped():
    found, flipped = [], np.arange(120) < 12
    for x, y, chance in tables():
        seen = np.where(flipped, 1 - y[:120], y[:120])
        ours, rival = (
            m.fit(x[:120], seen) for m in (InContextClassifier(), LogisticRegressionCV(cv=3))
        )
        errors = [abs(m.predict_proba(x[120:])[:, 1] - chance[120:]).mean() for m in (ours, rival)]
        found.append([*errors, roc_auc_score(flipped, ours.outlier_probability_)])
    ours, rival, ranking = np.mean(found, 0)
    assert ours < 0.09 and ours < rival and ranking > 0.85


def test_it_learns_a_boundary_that_no_line_draws():
    x = np.random.default_rng(0).normal(size=(400, 2))
    y = np.where((x**2).sum(1) < 1.4, "inside", "outside")
    assert InContextClassifier().fit(x[:120], y[:120]).score(x[120:], y[120:]) > 0.88


def test_which_class_is_which_does_not_matter():
    x, y, _ = next(tables())
    one, other = (InContextClassifier().fit(x[:60], labels[:60]) for labels in (y, 1 - y))
    np.testing.assert_allclose(one.predict_proba(x), other.predict_proba(x)[:, ::-1], atol=1e-6)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0, 1, 2] * 4, "has 3 classes"),
        ([1] * 12, "one class"),
        (["a", "b", None] * 4, "holds NaN"),
    ],
)
def test_bad_labels_are_named(labels, message):
    with pytest.raises(ValueError, match=message):
        InContextClassifier().fit(np.arange(12)[:, None], pd.Series(labels))
