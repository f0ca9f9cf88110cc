import re
import runpy

import pytest

from icl_dro import UsageError, config
from icl_dro.configs.presets import PRESETS
from icl_dro.runs import build, library, stock
from icl_dro.runs.identity import identity, labels, named_after
from icl_dro.runs.settings import Settings
from icl_dro.runs.store.migrations import stored_settings
from icl_dro.runs.store.workdir import claimed, without_data
from icl_dro.studies.study import Study

TV = stock.settings("tv:small")


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize(
    ("kind", "radii"), {"tv": (0.1, 0), "w": (0, 1), "tvw": (0.05, 0.5)}.items()
)
def test_the_configs_are_the_benchmark(kind, radii, preset):
    settings = stock.settings(f"{kind}:{preset}")
    build.trainer(settings)
    assert (settings.perturbation.epsilon, settings.perturbation.rho) == radii
    assert (settings.task.dim, settings.task.rows) == (
        (5, 20) if preset in ("small", "quick") else (20, 40)
    )
    assert settings.name == f"linear_{kind}_{preset}"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("perturbation.epsilon", -0.1),
        ("perturbation.epsilon", float("nan")),
        ("perturbation.rho", float("inf")),
        ("perturbation.solver", "fast"),
        ("perturbation.name", "no_such_module:flip"),
        ("task.name", "cubic"),
        ("task.name", "math:pi"),
        ("task.noise", -1),
        ("model.heads", 5),
        ("train.steps", 0),
        ("train.steps", 1.5),
        ("seed", -1),
        ("seeds", 1),
        ("eval.baselines", "ridge,magic"),
        ("eval.fixed", "ridge.alpha=1"),
        ("eval.fixed", "ridge.penalty=big"),
        ("model.name", "solver"),
        ("model.context", "half"),
        ("task.rows", 10**6),
        ("task.dim", 10**6),
        ("model.width", 10**6),
        ("model.width", 16_000),
        ("task.rows", 16_000),
        ("train.batch_size", 10**9),
        ("eval.tuning_tasks", 10**9),
        ("perturbation.options", "tau=0.3"),
        ("task.options", "0.3"),
        ("perturbation.name", "adversarial"),
        ("task.most_noise", 0.2),
        ("train.sizes", "5x20"),
        ("train.error_power", 0.5),
    ],
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(UsageError, match=re.escape(name)):
        build.trainer(TV.updated({name: value}))


@pytest.mark.parametrize(
    ("choice", "name"),
    [
        ("labels:large", "linear_labels_large"),
        ("mixed", "linear_mixed_solver"),
        ("tabular", "tables_solver"),
        ("encoder", "linear_clean_encoder_small"),
        ("adversarial:small", "linear_adversarial_small"),
        ("adversarial:solver", "linear_adversarial_solver"),
        ("minimax", "linear_minimax_solver"),
        ("robust:large", "linear_robust_large"),
        ("garg", "linear_garg_large"),
        ("subpopulation", "subpopulations_mean_small"),
        ("sinkhorn", "linear_sinkhorn_small"),
        ("mmd:large", "linear_mmd_large"),
    ],
)
def test_every_recipe_is_valid_and_has_its_name(root, choice, name):
    file, *preset = choice.split(":")
    fields = runpy.run_path(root / f"configs/{file}.py")["get_config"](*preset).to_dict()
    build.trainer(Settings.from_dict(fields))
    assert fields["name"] == name


def test_identity_is_what_affects_the_weights():
    same = {"eval.tasks": 1, "train.checkpoint_every": 1, "perturbation.solver": "sinkhorn"}
    assert identity(TV.updated(same)) == identity(TV)
    changes = same | {"seed": 2, "task.name": "rbf"}
    assert named_after(TV.updated(changes), changes).name == "rbf_tv_small_seed=2"
    for change in ({"train.steps": 1}, {"task.noise": 0.1}, {"perturbation.outliers": "gross"}):
        assert identity(TV.updated(change)) != identity(TV)


def test_a_changed_study_does_not_take_a_presets_name():
    study = config.study("linear", "large")
    study.train.checkpoint_every = 5
    assert Study.of(study).label == "large"
    study.eval.tasks, study.study.seeds = 64, 2
    assert Study.of(study).label == "large_eval.tasks=64_study.seeds=2"


def test_a_field_that_a_file_lacks_does_not_follow_todays_default(monkeypatch):
    saved = TV.to_dict()
    del saved["train"]["momentum"]
    monkeypatch.setitem(stock.base.FIELDS["train"], "momentum", 0.5)
    assert (stored_settings(saved), Settings.from_dict(saved).train.momentum) == (TV, 0.5)


def test_a_config_of_ones_own_starts_from_a_preset_or_a_recipe():
    assert Settings.from_dict(config.experiment(epsilon=0.1).to_dict()) == TV
    assert config.experiment("large", task="moments").task.rows == 100
    robust = config.experiment("large", task="rbf", epsilon=0.1, recipe="robust")
    assert (robust.perturbation.epsilon, robust.train.start_from) == (0.3, "rbf_labels_large")
    assert config.experiment(rho=1, recipe="encoder").perturbation.rho == 1
    assert config.experiment(recipe="subpopulations").task.dim == 8
    with pytest.raises(UsageError, match="no stock config 'magic'"):
        config.experiment(recipe="magic")


def test_a_run_keeps_its_folder_under_another_name_and_never_takes_another_runs(tmp_path):
    with claimed(first := library.find_workdir(TV, tmp_path), without_data(TV)):
        assert first.name == "linear_tv_small"
    assert library.find_workdir(TV.updated({"name": "renamed"}), tmp_path) == first
    assert library.find_workdir(TV.updated({"seed": 1}), tmp_path) != first


def test_runs_are_labelled_by_their_differences_and_by_few_of_many():
    runs = [{"rate": 0.1, "width": 8, "steps": 5}, {"rate": 0.2, "width": 4, "steps": 5}]
    assert labels(runs) == ["rate=0.1, width=8", "rate=0.2, width=4"]
    presets = [identity(stock.settings(f"tv:{p}")) for p in ("small", "large", "solver")]
    assert labels(presets)[1] == "model.name=plain, task.dim=20"


def test_fixed_settings_reach_their_baseline():
    settings = TV.updated({"eval.baselines": "wassdro", "eval.fixed": "wassdro.rho=1"})
    assert build.baselines(settings, build.problem(TV))["wassdro"].fixed == (("rho", 1.0),)


def test_the_manual_explains_every_field(root):
    manual = (root / "docs/configuration.md").read_text()
    assert [name for name in TV.fields() if f"`{name}`" not in manual] == []
