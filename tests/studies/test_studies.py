import json
from dataclasses import replace

import jax
import numpy as np
import pytest

from icl_dro import UsageError
from icl_dro.runs import build, library, stock
from icl_dro.runs.identity import identity
from icl_dro.runs.store import exports
from icl_dro.runs.store.loading import read_parent, read_snapshot
from icl_dro.runs.store.migrations import stored_settings
from icl_dro.runs.store.workdir import without_data
from icl_dro.runs.verification import verify
from icl_dro.studies import bench, runner
from icl_dro.studies.study import Study

OF_THE_PAPER = ("linear", "rbf", "relu", "moments", "attention", "radius", "dropout")


def plan_of(name, preset):
    return runner.planned(Study.of(stock.config(f"studies/{name}:{preset}")))


@pytest.mark.parametrize("name", OF_THE_PAPER)
def test_every_model_of_the_paper_preset_has_the_papers_shapes(name):
    for settings in plan_of(name, "paper").values():
        trainer = build.trainer(settings)
        model, sample = trainer.model, trainer.sampler(trainer.problem)

        def forward(params, model=model, sample=sample):
            episodes = jax.jit(sample)(np.uint32(0), np.arange(1), np.arange(1))
            episode = jax.tree.map(lambda a: a[0, 0], episodes)
            return model.prefixes(params, episode.x, episode.y, jax.random.key(0)), episode.target

        weights = jax.eval_shape(model.init, jax.random.key(0))
        prediction, target = jax.eval_shape(forward, weights)
        assert prediction.shape == target.shape == ((40,) if model.labelled else (100, 40))
        assert sum(array.size for array in weights.values()) == pytest.approx(9.5e6, rel=0.01)


def test_committed_results_come_from_the_models_that_their_studies_plan_today(root):
    paths = [p for p in root.glob("results/*/*.json") if p.parent.name != "benchmarks"]
    assert set(OF_THE_PAPER) <= {path.parent.name for path in paths}
    for path in paths:
        plan = plan_of(path.parent.name, path.stem)
        saved = json.loads(path.read_text())["models"]
        used = {model: fields_of(stored_settings(s["config"])) for model, s in saved.items()}
        assert used == {model: fields_of(settings) for model, settings in plan.items()}, path


def fields_of(settings):
    """A model that another starts from is in the plan too, and its folder's name may change."""
    return identity(settings) | {"train.start_from": bool(settings.train.start_from)}


@pytest.mark.slow
def test_a_study_trains_once_survives_an_interruption_and_shares_its_models(
    tiny, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    config = stock.config("studies/moments:quick")
    config.update(tiny.updated({"train.checkpoint_every": 600}).to_dict())
    config.update({"task": {"name": "moments", "rows": 20}, "eval": {"baselines": ""}})
    config.perturbation.epsilon = 0.0

    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(runner, "laid_out", interrupt)
        runner.run(config, tmp_path / "runs")
    assert capsys.readouterr().out.count("train 600 steps, about") == 2

    monkeypatch.setattr(bench, "evaluate", interrupt)
    runner.run(config, tmp_path / "runs")
    assert "There is nothing to train." in capsys.readouterr().out
    (path,) = tmp_path.glob("results/moments/*.json")
    assert path.stem != "quick"
    assert path.with_suffix(".png").exists()
    curves = json.loads(path.read_text())["panels"][0]["curves"]
    assert curves["model_ideal"]["mean"][-1] < curves["model_clean"]["mean"][-1]
    assert curves["oracle"]["mean"][-1] < curves["averaging"]["mean"][-1]
    assert verify(path, tmp_path / "runs")


def test_saved_parts_are_kept_apart_by_the_studys_config_and_by_its_weights(tiny):
    config, saved = stock.config("studies/garg"), without_data(tiny)
    models = [{"model": replace(saved, params={"w": np.full(2, n)})} for n in (1, 2)]
    hashes = [runner._inputs_hash(config, weights) for weights in (*models, models[0])]
    config.study.seeds += 1
    hashes.append(runner._inputs_hash(config, models[0]))
    assert hashes[0] == hashes[2] and len(set(hashes)) == 3


@pytest.mark.slow
def test_a_missing_parent_is_trained_by_a_study_and_named_to_a_lone_run(
    tiny, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    child = tiny.updated({"train.start_from": "rbf_{kind}_large"})
    with pytest.raises(UsageError, match=r"--config=tv:large --config\.task\.name=rbf"):
        read_parent(without_data(child), tmp_path)
    parent = library.parent_to_train(child)
    assert identity(parent) == identity(stock.settings("tv:large").updated({"task.name": "rbf"}))

    parent = tiny.updated({"name": "rbf_tv_large"})
    trained = library.obtain_each([child], tmp_path, planned=[parent])[0]
    assert trained.progress.started_from == read_snapshot(tmp_path / "rbf_tv_large").digest


def test_an_export_is_reused_only_for_its_own_experiment(tiny, finished_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exports.write(tmp_path / "results/models/any_name", read_snapshot(finished_run))
    assert library.obtain(tiny, tmp_path / "runs").finished
    assert not (tmp_path / "runs").exists()
    assert library.find_export(tiny.updated({"seed": 1})) is None


@pytest.mark.parametrize(
    ("name", "cores"), [("linear_tv_gpt2", 2), ("linear_w_large", 1), ("rbf_long_equivariant_w", 1)]
)
def test_the_estimate_of_a_training_is_near_the_time_that_its_export_records(
    monkeypatch, name, cores
):
    monkeypatch.setattr(runner.devices, "cores", lambda: cores)
    monkeypatch.setattr(runner.devices, "on_cpu", lambda: True)
    saved = exports.describe(exports.MODELS / name)
    estimate = saved.settings.train.steps * runner._seconds_per_step(saved.settings)
    assert 0.5 < estimate / saved.progress.seconds < 2
