"""Predictions beyond the table: at later times, at a floor, and for a new level."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from icl_dro import InContextRegressor

pytestmark = [
    pytest.mark.usefixtures("unchecked_shapes"),
    pytest.mark.filterwarnings("ignore:.*(far outside|new to the model)"),
]


@pytest.mark.parametrize(
    ("start", "days", "step"), [("2021-01", 365, 2), ("2021-04", 365, 3), ("2021-06", 200, 2)]
)
def test_a_season_is_not_taken_for_a_trend(start, days, step):
    rng, when = np.random.default_rng(0), pd.date_range(start, periods=days + 365)[::step]
    winter, damp = np.cos(2 * np.pi * when.day_of_year.to_numpy() / 365), rng.normal(size=len(when))
    x = pd.DataFrame({"day": when, "warmth": -14 * winter + 3 * rng.normal(size=len(when))})
    x, past = x.assign(dew=x.warmth + 4 * damp), days // step
    smog = np.exp(4.3 + 0.36 * damp + 0.35 * winter + 0.4 * rng.normal(size=len(when)))
    model = InContextRegressor().fit(x[:past], smog[:past])
    assert model.predict(x[past:]).mean() == pytest.approx(smog[past:].mean(), rel=0.25)
    assert model.score(x[past:], smog[past:]) > 0.2


@pytest.mark.parametrize("dated", [True, False])
@pytest.mark.parametrize("rows", [12, 100])
@pytest.mark.parametrize("rate", [0, 1])
def test_a_true_trend_is_carried_on_and_a_step_is_not(rate, rows, dated):
    time, rng = np.arange(2 * rows), np.random.default_rng(0)
    mean = 50 + 30 * (time / rows if rate else time >= 0.4 * rows)
    x = pd.DataFrame({"week": pd.Timestamp(0) + pd.to_timedelta(7 * time, "D") if dated else time})
    model = InContextRegressor().fit(x[:rows], mean[:rows] + rng.normal(size=rows))
    assert model.predict(x[rows:]).mean() == pytest.approx(mean[rows:].mean(), rel=0.08)


@pytest.mark.parametrize(("sign", "limit"), [(1, 0), (1, 7.25), (-1, 100)])
def test_a_target_that_is_cut_off_has_the_mean_of_a_censored_normal(sign, limit):
    errors = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(400, 3))
        latent = x[:, 0] - 0.5
        y = limit + sign * np.maximum(latent + rng.normal(size=400), 0)
        model = InContextRegressor().fit(x[:150], y[:150])
        answers = sign * (np.stack([model.predict(x), *model.predict_interval(x)]) - limit)
        assert answers.min() >= 0
        errors.append(answers[0] - latent * norm.cdf(latent) - norm.pdf(latent))
    # The mean excess is 0.35.
    assert abs(np.mean(errors)) < 0.035 and np.std(errors) < 0.12


@pytest.mark.parametrize("rate", [0.5, 6])
def test_a_count_is_not_predicted_below_zero(rate):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 2))
    model = InContextRegressor().fit(x[:80], rng.poisson(rate * (2 + x[:80, 0]).clip(0.3)))
    assert min(model.predict(2 * x).min(), model.predict_interval(2 * x)[0].min()) >= 0


@pytest.mark.parametrize("wrong", [[4000], [3.5], [0, 40]])
def test_a_wrong_row_beside_a_constant_is_sure(wrong):
    x = np.random.default_rng(0).normal(size=(30, 2))
    model = InContextRegressor().fit(x, [*wrong, *[4.0] * (30 - len(wrong))])
    assert (model.outlier_probability_ > 0.9).tolist() == [row < len(wrong) for row in range(30)]
    np.testing.assert_allclose(model.predict(x), 4)


@pytest.mark.parametrize(("shops", "spread"), [(90, 1.5), (12, 3), (30, 0)])
def test_intervals_for_a_new_level_are_as_wide_as_levels_differ(shops, spread):
    rng = np.random.default_rng(1)
    shop, x = np.r_[np.arange(180) % shops, shops + np.arange(100)], rng.normal(size=280)
    y = 50 + 5 * x + spread * rng.normal(size=190)[shop] + rng.normal(size=280)
    table = pd.DataFrame({"x": x, "shop": [f"s{number}" for number in shop]})
    lower, upper = InContextRegressor().fit(table[:180], y[:180]).predict_interval(table[180:])
    assert np.median(upper - lower) == pytest.approx(3.29 * np.hypot(spread, 1), rel=0.35)
    assert np.mean((lower <= y[180:]) & (y[180:] <= upper)) > 0.75
