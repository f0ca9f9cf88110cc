"""The command, as its users meet it."""

import json
import shutil

import filelock
import numpy as np
import pytest
from tensorboardX.proto.event_pb2 import Event

import icl_dro


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def tensorboard_tags(folder):
    """Event files hold records of an 8-byte length, a checksum, the event and another checksum."""
    tags = set()
    for path in folder.glob("events.*"):
        data = path.read_bytes()
        while data:
            end = 12 + int.from_bytes(data[:8], "little")
            tags |= {value.tag for value in Event.FromString(data[12:end]).summary.value}
            data = data[end + 4 :]
    return tags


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
    assert expected <= tensorboard_tags(finished_run / "tensorboard")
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
        ("tv.py", ["--cpu_devices=3"], "train.batch_size"),
        ("studies/linear.py", ["--config.perturbation.rho=2"], "perturbation.rho"),
    ],
)
def test_a_bad_setting_gets_one_line_and_writes_nothing(command, tmp_path, config, flags, named):
    _, err = command.run(*flags, config=config, cwd=tmp_path, status=2)
    assert named in err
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
