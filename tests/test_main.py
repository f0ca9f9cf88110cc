"""The command, as its users meet it."""

import json
import shlex
import shutil
from dataclasses import replace

import filelock
import numpy as np
import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

import icl_dro
from icl_dro import figures
from icl_dro.runs import learning_curve
from icl_dro.runs.store import exports


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def events(folder):
    return EventAccumulator(str(folder)).Reload()


def test_a_run_leaves_results_a_figure_logs_and_a_trace(finished_run):
    results = json.loads((finished_run / "results.json").read_text())
    model, zero = (results["curves"][name] for name in ("transformer", "zero"))
    assert model["k"] == list(range(8))
    assert model["low"][-1] < model["mean"][-1] < model["high"][-1]
    assert results["differences"]["transformer"]["zero"]["high"][-1] < 0
    assert model["mean"][-1] < 0.7 * zero["mean"][-1]
    assert results["config"]["train"]["steps"] == results["model"]["training"]["step"] == 600
    assert {"commit", "versions", "hardware", "seconds", "format_version"} <= set(results)
    assert (finished_run / "figure.png").read_bytes().startswith(b"\x89PNG")

    logged = "loss gradient_norm learning_rate tasks_per_second replaced_share moved_distance"
    expected = {f"train/{name}" for name in logged.split()}
    expected |= {"eval/error", "final_error/zero", "figure", "config/text_summary"}
    logs = events(finished_run / "tensorboard")
    assert expected | {"eval/error_at_k_2", "_hparams_/session_start_info"} <= set(
        logs.Tags()["tensors"]
    )
    line = events(finished_run / "tensorboard/zero").Tensors("eval/error")
    assert [point.step for point in line] == [0, 600]
    assert list(finished_run.glob("tensorboard/plugins/profile/*/*.xplane.pb"))


def test_the_workdir_and_its_export_load_as_the_same_predictor(finished_run):
    x = np.random.default_rng(0).normal(size=(6, 2))
    first, second = (
        icl_dro.load(p)(x, x.sum(1), x) for p in (finished_run, finished_run / "export")
    )
    np.testing.assert_array_equal(first, second)
    assert np.corrcoef(first, x.sum(1))[0, 1] > 0.8


def test_a_finished_run_does_not_train_again(command, finished_run, tmp_path):
    shutil.copytree(finished_run, tmp_path / "run")
    before = contents(tmp_path / "run/checkpoints")
    flags = ("--config.train.checkpoint_every=7", "--config.eval.seed=3", "--cpu_devices=1")
    out, err = command.run(f"--workdir={tmp_path / 'run'}", f"--export={tmp_path / 'kept'}", *flags)
    assert "step/s" not in err
    assert "transformer is" in out
    assert contents(tmp_path / "run/checkpoints") == before
    assert {p.name for p in (tmp_path / "kept").iterdir()} == {
        "model.json",
        "weights.npz",
        "results.json",
        "figure.png",
    }
    command.run(f"--redraw={tmp_path / 'kept/results.json'}")
    assert (tmp_path / "kept/figure.pdf").read_bytes().startswith(b"%PDF")


def test_a_learning_curve_is_drawn_from_the_errors_that_training_logged(
    command, finished_run, tmp_path
):
    logged = map(json.loads, (finished_run / "metrics.jsonl").read_text().splitlines())
    points = [[line["step"], line["eval/error"]] for line in logged if "eval/error" in line]
    (line,) = figures.figure(learning_curve.of(finished_run)).axes[0].lines
    np.testing.assert_allclose(line.get_xydata(), points, rtol=1e-5)

    folder = shutil.copytree(finished_run / "export", tmp_path / "kept")
    command.run(f"--learning_curve={folder}", config=None)
    assert (folder / "learning_curve.png").read_bytes().startswith(b"\x89PNG")

    saved = exports.read(folder)
    exports.write(folder, replace(saved, progress=replace(saved.progress, history=())))
    _, err = command.run(f"--learning_curve={folder}", config=None, status=2)
    assert "eval.every" in err


def test_a_saved_model_is_evaluated_under_other_settings(command, finished_run, tmp_path):
    before = contents(finished_run)
    flags = (f"--evaluate={finished_run}", "--config.perturbation.epsilon=0.4", "--cpu_devices=1")
    command.run(*flags, cwd=tmp_path)
    (path,) = tmp_path.glob("runs/*/results.json")
    harder, usual = (json.loads(p.read_text()) for p in (path, finished_run / "results.json"))
    assert harder["model"]["config"]["perturbation"]["epsilon"] == 0.1
    assert sum(harder["curves"]["transformer"]["mean"]) > sum(
        usual["curves"]["transformer"]["mean"]
    )
    assert contents(finished_run) == before


@pytest.mark.parametrize(
    ("config", "flags", "named"),
    [
        ("tv.py", ["--config.perturbation.epsilon=1"], "perturbation.epsilon"),
        ("w.py", ["--config.perturbation.rho=-1"], "perturbation.rho"),
        ("tv.py:huge", [], "huge"),
        ("absent.py", [], "absent.py"),
        ("tv.py", ["--config.train.stepz=3"], "stepz"),
        ("tv.py", ["--config.train.steps=many"], "train.steps"),
        ("tv.py", ["--config.perturbation.tau=0.3"], "perturbation.tau"),
        ("tv.py", ["--cpu_devices=3"], "train.batch_size"),
        ("studies/linear.py", ["--config.perturbation.rho=2"], "perturbation.rho"),
    ],
)
def test_a_bad_setting_gets_one_line_and_writes_nothing(command, tmp_path, config, flags, named):
    _, err = command.run(*flags, config=config, cwd=tmp_path, status=2)
    assert named in err
    assert "\\n" not in err
    assert len(err.splitlines()) == 1
    assert not list(tmp_path.iterdir())


def test_a_workdir_of_another_experiment_or_in_use_is_refused(command, finished_run, tmp_path):
    shutil.copytree(finished_run, tmp_path, dirs_exist_ok=True)
    before = contents(tmp_path)
    _, err = command.run(f"--workdir={tmp_path}", "--config.seed=1", status=2)
    assert "different experiment (seed is 0 there, not 1)" in err
    with filelock.FileLock(tmp_path / ".lock"):
        _, err = command.run(f"--workdir={tmp_path}", status=2)
    assert "is in use" in err
    assert contents(tmp_path) == before


def test_a_workdir_from_an_older_preset_prints_the_flags_that_resume_it(root, command, tmp_path):
    shutil.copytree(root / "tests/fixtures/version_1", tmp_path / "old")
    same = ("--workdir=old", "--cpu_devices=1")
    _, err = command.run(*same, config="tv.py:small", cwd=tmp_path, status=2)
    command.run(
        *same, *shlex.split(err.partition("by adding: ")[2]), config="tv.py:small", cwd=tmp_path
    )
    results = json.loads((tmp_path / "old/results.json").read_text())
    assert results["model"]["training"]["step"] == results["config"]["train"]["steps"] > 20


def test_runs_are_compared_and_their_seeds_pooled(command, finished_run, tmp_path):
    for name, change in {"seed": {"seed": 1}, "other": {"train.learning_rate": 1.0}}.items():
        saved = exports.read(finished_run / "export")
        params = {n: 0.9 * value for n, value in saved.params.items()}
        exports.write(
            tmp_path / name, replace(saved, settings=saved.settings.updated(change), params=params)
        )
    command.run(
        f"--compare={finished_run},seed,other", "--workdir=out", "--cpu_devices=1", cwd=tmp_path
    )
    curves = json.loads((tmp_path / "out/results.json").read_text())["curves"]
    assert list(curves) == ["train.learning_rate=0.005", "train.learning_rate=1.0", "zero"]
    pooled, other, zero = curves.values()
    alone = json.loads((finished_run / "results.json").read_text())["curves"]
    np.testing.assert_allclose(
        pooled["seeds"], [alone["transformer"]["mean"][-1], other["mean"][-1]], rtol=1e-4
    )
    np.testing.assert_allclose(zero["mean"], alone["zero"]["mean"], rtol=1e-4)
    report = icl_dro.compare([finished_run, tmp_path / "seed"], tasks=64, tuning_tasks=8, lengths=1)
    assert report.table().error["transformer"] == pytest.approx(pooled["mean"][-1], rel=1e-4)


def test_a_stock_config_runs_by_name_in_any_folder_and_its_result_verifies(command, tmp_path):
    command.run("--config.seed=1", "--cpu_devices=1", config="tv:quick", cwd=tmp_path)
    (path,) = tmp_path.glob("runs/linear_tv_quick_*/results.json")
    out, _ = command.run("--verify=runs", "--cpu_devices=1", config=None, cwd=tmp_path)
    assert out == f"{path.relative_to(tmp_path)} holds\n"
    shutil.rmtree(path.parent / "export")
    out, _ = command.run("--verify=runs", "--cpu_devices=1", config=None, cwd=tmp_path, status=1)
    assert "cannot be checked: no export holds the weights of transformer" in out
