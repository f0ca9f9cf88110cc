"""Methods and metrics that break the interface, or are not positive errors."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.tree_util import Partial

from icl_dro import Problem, UsageError, attack, baselines, evaluate
from icl_dro.core import formats
from icl_dro.tasks import Isotropic, Linear

TASK, FEW = Linear(dim=2, inputs=Isotropic()), {"tasks": 64, "tuning_tasks": 64}
PROBLEM = Problem(TASK, rows=6)
MISSHAPEN = {
    "column": lambda x, y, x_query, mask=None, gain=1.0: gain * x_query[:, :1],
    "by_row": lambda x, y, x_query, mask=None: y,
    "one_number": Partial(lambda x, y, x_query, mask=None: y.mean()),
    "without_a_mask": lambda x, y, x_query: x_query[:, :1],
}


@pytest.mark.parametrize("name", MISSHAPEN)
def test_a_misshapen_prediction_is_refused(name):
    with pytest.raises(UsageError, match="a predictor must give one value a query"):
        evaluate(PROBLEM, {name: MISSHAPEN[name]}, **FEW)
    x = np.ones((3, 2))
    with pytest.raises(UsageError, match="the predictions have shape"):
        attack(MISSHAPEN[name], jax.random.key(0), x, x[:, 0], x[:2], np.zeros(2), rho=1)


def test_a_metric_that_is_already_a_mean_is_refused():
    problem = Problem(TASK, rows=6, metric=lambda guess, target: abs(guess - target).mean())
    with pytest.raises(UsageError, match="a metric must give one value a query"):
        evaluate(problem, {"zero": baselines.zero}, **FEW)


def test_a_method_that_ignores_its_mask_reads_nothing_outside_the_context():
    def nearest(x, y, x_query, mask=None):
        return y[((x_query[:, None] - x[None]) ** 2).sum(-1).argmin(1)]

    curves = evaluate(PROBLEM, {"mine": nearest, "zero": baselines.zero}, **FEW).results["curves"]
    assert curves["mine"]["mean"][0] == curves["zero"]["mean"][0]


def test_a_negative_metric_has_differences_and_a_linear_axis_but_no_ratio():
    problem = Problem(TASK, rows=6, metric=lambda guess, target: -jnp.tanh(guess) * target)
    methods = {"model": Partial(baselines.ridge.predict), "zero": baselines.zero}
    report = evaluate(problem, methods | {"averaging": baselines.averaging}, lengths=2, **FEW)
    assert np.isnan(report.results["ratios"]["model"]["averaging"]["mean"]).all()
    assert report.results["best_baseline"] == "averaging"
    assert "better" in str(report) and "times" not in str(report)
    assert [axes.get_yscale() for axes in report.plot().axes] == ["linear"]


def test_a_failed_method_leaves_valid_json_and_a_figure(tmp_path):
    methods = {"ols": baselines.ols, "broken": lambda x, y, x_query, mask: jnp.nan * x_query[:, 0]}
    with pytest.warns(UserWarning, match="broken has an error that is not finite"):
        report = evaluate(PROBLEM, methods, lengths=1, **FEW)
    report.save(path := tmp_path / "a.json")
    assert json.loads(path.read_text(), parse_constant=pytest.fail)["best_baseline"] is None
    saved = formats.read("results", path)
    assert np.isnan(saved["curves"]["broken"]["mean"]).all() and saved["seal"] == formats.seal(
        saved
    )
    assert report.plot().axes[0].get_yscale() == "log"


def test_baselines_that_call_back_to_python_do_not_share_their_tuning(tmp_path):
    def times(factor):
        def predict(x, y, x_query, mask, scale=1.0):
            def host(fit, scale):
                return np.asarray(factor * scale * fit, "f4")

            fit = baselines.ols(x, y, x_query, mask)
            return jax.pure_callback(host, fit, fit, scale, vmap_method="sequential")

        return {"mine": predict}

    reports = [evaluate(PROBLEM, times(c), cache=tmp_path, lengths=1, **FEW) for c in (1, 10)]
    first, second = (r.results["curves"]["mine"]["settings"]["scale"][0] for r in reports)
    assert second == pytest.approx(first / 10, rel=0.3)
