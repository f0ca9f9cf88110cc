"""The library, as a researcher with components of their own meets it."""

import dataclasses
import json
import runpy

import jax
import numpy as np
import optax
import pytest
from jax.flatten_util import ravel_pytree

import icl_dro
from icl_dro import Problem, UsageError, train
from icl_dro.evaluation import tuning
from icl_dro.models import GPT2, Encoder, Plain, Solver
from icl_dro.perturbations import Mixed, TotalVariation, outliers
from icl_dro.runs import build
from icl_dro.runs.store.training_data import TrainingData
from icl_dro.tasks import Linear, Regression

KEY = jax.random.key(0)


@pytest.fixture
def example(root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tuning, "SEARCH_FACTORS", (3.0,))
    return lambda name: runpy.run_path(root / f"examples/{name}.py")


@pytest.mark.slow
def test_the_first_example_reports_draws_and_saves(example, tmp_path):
    report = example("first_model")["main"](steps=100, tasks=256)
    table = report.table()
    assert (list(table.index), list(table)) == (
        ["ours", "ridge", "screened"],
        ["error", "low", "high"],
    )
    assert table.error["screened"] < table.error["ridge"] < table.error["ours"] < 1
    saved = json.loads((tmp_path / "first_model.json").read_text())
    assert saved["curves"]["ours"]["mean"][-1] == table.error["ours"]
    assert saved["best_baseline"] == "screened"


@pytest.mark.slow
def test_an_own_architecture_learns_resumes_and_needs_its_module_to_load(example, capsys):
    names = example("own_architecture")
    errors = names["main"](steps=100, tasks=256).table().error
    assert errors["smoother"] < errors["zero"] / 2
    with pytest.raises(UsageError, match="Hand it over"):
        icl_dro.load("runs/smoother")
    with pytest.raises(UsageError, match="does not fit"):
        icl_dro.load("runs/smoother/export", model=names["Smoother"](width=3))
    problem = Problem(names["RBF"](dim=2), TotalVariation(0.1))
    capsys.readouterr()
    train(problem, names["Smoother"](), steps=100, workdir="runs/smoother")
    assert "step" not in capsys.readouterr().err
    with pytest.raises(UsageError, match=r"model\.width is 16 there, not 3"):
        train(problem, names["Smoother"](3), steps=100, workdir="runs/smoother")


@pytest.mark.slow
def test_an_own_class_brings_its_oracle(example):
    errors = example("own_class")["main"](steps=20, tasks=256).table().error
    assert errors["oracle"] < errors["lasso"] / 2 < errors["zero"]


@pytest.mark.slow
def test_an_own_perturbation_loss_and_seeds(example):
    results = example("own_perturbation")["main"](steps=20, tasks=256).results
    assert len(set(results["curves"]["transformer"]["seeds"])) == 2
    assert results["curves"]["cauchy"]["mean"][-1] < results["curves"]["ridge"]["mean"][-1]
    assert results["ylabel"] == "absolute_error"


def test_an_own_predictor_is_attacked_and_certified(example):
    errors, low, worst, high = example("attack_and_certify")["main"]()
    assert errors["least squares"] > 100 * errors["median"]
    assert ((low - 1e-5 <= worst) & (worst <= high + 1e-5)).all()


def test_a_config_names_own_components_with_their_options(root, tiny, monkeypatch):
    monkeypatch.syspath_prepend(root / "examples")
    task = {"name": "own_class:Sparse", "options": "active=2", "inputs": "own_class:uniform"}
    task |= {"loss": "own_perturbation:absolute_error"}
    fields = {f"task.{name}": value for name, value in task.items()}
    fields |= {
        "perturbation.name": "own_perturbation:StaleLabels",
        "perturbation.options": "share=1.0",
    }
    problem = build.trainer(tiny.updated(fields)).problem
    episodes = problem.sample(KEY, 8)
    assert (problem.task.active, episodes.replaced.all()) == (2, True)
    assert 1.5 < abs(episodes.x).max() <= 2
    assert (
        problem.loss(episodes.y[0], episodes.y[0] + 3)[0],
        problem.metric(episodes.y[0], episodes.y[0] + 3)[0],
    ) == pytest.approx((3, 4.5))


def test_a_misspelt_usual_baseline_is_refused():
    class Misspelt(Linear):
        usual_baselines = ("zero", "rigde")

    with pytest.raises(UsageError, match="no baseline 'rigde'"):
        Problem(Misspelt()).baselines()


def test_a_class_with_no_known_oracle_reports_none():
    class Constant(Regression):
        def function(self, key):
            return lambda x: x[:, 0] * 0 + 1

    assert "oracle" in Problem(Linear()).baselines()
    assert "oracle" not in Problem(Constant()).baselines()
    assert list(Problem(Constant()).baselines("ridge", "oracle")) == ["ridge"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", [GPT2, Encoder, Solver])
def test_every_architecture_trains_from_python_and_loads_with_its_hidden_states(kind, tmp_path):
    problem = Problem(Linear(dim=2), TotalVariation(0.1), rows=6)
    trained = train(problem, kind(1, 4, 2, 4), steps=3, workdir=tmp_path, batch_size=2)
    x = np.eye(2)
    np.testing.assert_array_equal(icl_dro.load(tmp_path)(x, x[0], x), trained(x, x[0], x))
    hidden = trained.inspect(x, x[0], x)["hidden"]
    assert hidden.shape[::2] == (2, 4)
    assert abs(hidden[1] - hidden[0]).max() > 0


def test_a_runs_identity_covers_its_priors_constants_but_not_a_new_outlier_kind(tiny, monkeypatch):
    trainer = dataclasses.replace(build.trainer(tiny), problem=Problem(Linear(2), Mixed(0.3), 8))
    before = TrainingData.of(trainer, tiny)
    monkeypatch.setitem(outliers.OUTLIERS, "new", outliers.OUTLIERS["gross"])
    assert not TrainingData.of(trainer, tiny).differs(before)
    monkeypatch.setattr(outliers, "LEVERAGE_DISTANCE", 4.2)
    assert TrainingData.of(trainer, tiny).differs(before)


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda: Problem(Linear(), rows=1), "rows"),
        (lambda: TotalVariation(1.5), "epsilon"),
        (lambda: Problem(Linear(inputs=lambda key, rows, dim: np.ones(dim))).sample(KEY, 2), "law"),
        (lambda: train(Problem(Linear()), lambda x: x), "Flax module"),
        (lambda: train(Problem(Linear()), Plain(), rate=0.1), "rate"),
        (lambda: train(Problem(Linear()), Plain(), optimizer=optax.adam), "transformation"),
        (
            lambda: train(Problem(Linear()), Plain(), optimizer=optax.sgd(1), momentum=0.5),
            "momentum",
        ),
        (lambda: icl_dro.evaluate(Problem(Linear()), {"none": []}), "none must be a predictor"),
    ],
)
def test_a_mistake_is_named(call, named):
    with pytest.raises(UsageError, match=named):
        call()


@pytest.mark.slow
def test_an_optax_optimiser_takes_its_own_steps_under_a_callback_and_resumes(tmp_path):
    problem, seen = Problem(Linear(dim=2), rows=4), []
    options = {"batch_size": 2, "steps_per_call": 1, "checkpoint_every": 2, "workdir": tmp_path}

    def watch(step, metrics, model):
        seen.append((step, metrics["gradient_norm"], ravel_pytree(model.params)[0]))
        if len(seen) == 3:
            raise KeyboardInterrupt

    def run():
        return train(problem, Plain(1, 4), 4, optimizer=optax.sgd(0.01), callback=watch, **options)

    with pytest.raises(KeyboardInterrupt):
        run()
    last = run()
    steps, norms, weights = zip(*seen, strict=True)
    assert steps == (1, 2, 3, 3, 4)
    # Plain gradient descent moves by the rate times the gradient.
    assert np.linalg.norm(weights[1] - weights[0]) == pytest.approx(0.01 * norms[1], rel=1e-4)
    np.testing.assert_array_equal(weights[2], weights[3])
    np.testing.assert_array_equal(weights[4], ravel_pytree(last.params)[0])


@pytest.mark.slow
def test_a_trained_model_is_fine_tuned_and_its_workdir_knows_which(root, tmp_path):
    start, other = (
        icl_dro.load(root / f"results/models/linear_{kind}_small") for kind in ("tv", "w")
    )
    problem = Problem(Linear(5), rows=20)
    brief = {"steps": 2, "batch_size": 8, "learning_rate": 1e-5, "workdir": tmp_path}
    tuned = train(problem, start, **brief)
    assert 0 < max(abs(tuned.params[n] - w).max() for n, w in start.params.items()) < 1e-4
    assert train(problem, start, **brief).digest == tuned.digest
    with pytest.raises(UsageError, match=r"train\.start_from is the weights"):
        train(problem, other, **brief)
