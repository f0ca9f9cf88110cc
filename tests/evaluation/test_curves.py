import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats
from sklearn.metrics import roc_auc_score

from icl_dro import Baseline, baselines, evaluate
from icl_dro.baselines import linear
from icl_dro.core.keys import Stream
from icl_dro.core.predictor import as_predictor
from icl_dro.evaluation import tuning
from icl_dro.evaluation.attention import auc
from icl_dro.evaluation.bootstrap import Tally
from icl_dro.evaluation.protocol import Protocol
from icl_dro.evaluation.scoring import Scorer
from icl_dro.runs import build, stock
from icl_dro.studies.study import variant

# From a separate float64 NumPy implementation: 12,800 tasks at k = 19, with standard errors to 5%.
REFERENCE = {
    "tv": {"zero": 1.66, "ols": 0.216, "ridge": 0.196, "cauchy": 0.086, "oracle": 0.0259},
    "tvw": {"zero": 1.41, "ols": 0.142, "ridge": 0.126, "cauchy": 0.071, "oracle": 0.0469},
    "w": {"ridge": 0.113, "screened": 0.0890},
}
PROTOCOL = {"tasks": 256, "costly_tasks": 128, "tuning_tasks": 256}


def small(kind):
    return variant(stock.settings("tv:small"), kind)


@pytest.mark.slow
@pytest.mark.parametrize("kind", REFERENCE)
def test_baselines_match_the_reference_errors(kind):
    problem = build.problem(small(kind))
    table = evaluate(
        problem, problem.baselines(*REFERENCE[kind]), tuning_tasks=2048, lengths=1
    ).table()
    for name, expected in REFERENCE[kind].items():
        mean, low, high = table.loc[name]
        # Both figures are means of 12,800 tasks. Allow 2.5 standard errors of their difference.
        standard_error = 2**0.5 * (high - low) / (2 * 1.645)
        assert mean == pytest.approx(expected, abs=2.5 * standard_error), name


def test_tuning_finds_the_bayes_penalty_on_clean_data():
    scorer = Scorer(build.problem(small("clean")))
    table = tuning.best_settings(scorer, baselines.ridge, Protocol())
    assert np.median(table["penalty"][3:12]) == pytest.approx(0.5**2, rel=0.25)


def test_costly_methods_are_paired_on_their_own_tasks_and_fixed_settings_stay():
    fixed = (("penalty", 1.0),)
    rivals = {
        "same": Baseline(linear.ridge, costly=True, fixed=fixed),
        "zero": Baseline(linear.zero),
    }
    methods = {"model": as_predictor(linear.ridge), **rivals}
    found = evaluate(build.problem(small("tv")), methods, **PROTOCOL).results
    same = found["curves"]["same"]
    assert (same["tasks"], len(same["k"]), same["k"][-1]) == (128, 8, 19)
    assert same["settings"] == {"penalty": [1.0] * 8}
    np.testing.assert_allclose(found["differences"]["model"]["same"]["high"], 0, atol=1e-4)
    assert found["differences"]["model"]["zero"]["high"][-1] < -0.5


def test_a_function_of_three_arguments_is_given_only_the_unmasked_rows():
    predict = as_predictor(lambda x, y, x_query: jnp.full(len(x_query), jnp.median(y)))
    x, y = jnp.ones((5, 2)), jnp.array([9.0, 1, 2, 9, 4])
    assert predict(x, y, x[:1], mask=y < 9) == 2
    assert predict(x, y, x[:1], mask=y < 0) == 0


def test_tuning_and_evaluation_share_no_task():
    problem = build.problem(small("tv"))
    first, second = (
        next(Scorer(problem).batches(0, s, 64)).x for s in (Stream.TUNING, Stream.EVALUATION)
    )
    assert not np.isin(first[:, 0, 0], second[:, 0, 0]).any()


def test_the_band_is_the_normal_interval_and_differences_are_paired():
    errors = np.random.default_rng(0).exponential(size=(4000, 1))
    tally = Tally()
    for part in np.split(errors, 8):
        tally.add({"a": part, "b": part + 0.01})
    band, half_width = tally.band("a"), 1.645 * errors.std() / 4000**0.5
    assert band["mean"][0] == pytest.approx(errors.mean())
    assert band["high"][0] - band["low"][0] == pytest.approx(2 * half_width, rel=0.1)
    np.testing.assert_allclose(list(tally.band("b", minus="a").values()), 0.01)


def test_auc_is_scikit_learns_at_each_position():
    rng = np.random.default_rng(0)
    positive = np.tile(np.arange(60)[:, None] < 15, (1, 2))
    scores = (rng.normal(size=(60, 2)) + positive + np.array([0, 50])).round(1)
    expected = np.mean([roc_auc_score(positive[:, i], scores[:, i]) for i in range(2)])
    assert auc(scores[:, None, None], positive)[0, 0] == pytest.approx(expected)


def test_a_band_over_seeds_is_students_interval():
    offsets = np.array([0.0, 0.3, 0.9])
    band = Tally({"a": offsets[:, None, None] + np.ones((3, 500, 1))}).band("a")
    low, high = scipy.stats.ttest_1samp(1 + offsets, 0).confidence_interval(0.9)
    np.testing.assert_allclose(band["seeds"], 1 + offsets)
    assert band["high"][0] - band["low"][0] == pytest.approx(high - low, rel=0.15)
    assert band["mean"][0] == pytest.approx(1.4)


def test_clean_and_replaced_queries_are_reported_apart():
    problem = build.problem(small("tv"))
    curve = evaluate(problem, {"zero": baselines.zero}, 512, lengths=1).results["curves"]["zero"]
    episodes = Scorer(problem).episodes(0, Stream.EVALUATION, 512)
    errors, replaced = episodes.target[:, -1] ** 2 / 5, episodes.replaced[:, -1]
    for kind, chosen in {"clean_queries": ~replaced, "replaced_queries": replaced}.items():
        assert curve[kind]["tasks"] == chosen.sum()
        assert curve[kind]["mean"][0] == pytest.approx(errors[chosen].mean(), rel=1e-4)


def test_tuning_is_recalled_only_for_the_same_method_on_the_same_data(tmp_path):
    def tune(kind, shrink):
        def mine(x, y, x_query, mask=None, penalty=1.0):
            return shrink * linear.ridge(x, y, x_query, mask, penalty)

        protocol = Protocol(tuning_tasks=64, lengths=1)
        tuning.best_settings(Scorer(build.problem(small(kind))), Baseline(mine), protocol, tmp_path)
        return len(list(tmp_path.iterdir()))

    assert [tune("tv", 1), tune("tv", 1), tune("tv", 0.9), tune("clean", 1)] == [1, 1, 2, 3]


def test_an_error_that_is_not_finite_is_named():
    broken = {"broken": lambda x, y, x_query, mask: x_query[:, 0] * jnp.nan}
    with pytest.warns(UserWarning, match="broken has an error that is not finite"):
        evaluate(build.problem(small("tv")), broken, 64, lengths=1)
