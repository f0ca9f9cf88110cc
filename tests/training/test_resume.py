"""Real processes, stopped and started again."""

import json
import os
import shutil
import signal
import socket
import time

import numpy as np
import pytest

from icl_dro.core.errors import DivergedError, StoppedError
from icl_dro.runs.store import exports
from icl_dro.runs.store.journal import FileJournal
from icl_dro.runs.store.loading import read_snapshot
from icl_dro.runs.store.workdir import latest_step


def wait_for(condition, process):
    deadline = time.monotonic() + 300
    while not condition():
        assert process.is_alive()
        assert time.monotonic() < deadline
        time.sleep(0.001)


def wait_for_a_new_checkpoint(workdir, process):
    before = latest_step(workdir)
    wait_for(lambda: latest_step(workdir) > before, process)


def assert_same_weights(first, second, tolerance=0.0):
    expected = read_snapshot(second)
    assert read_snapshot(first).progress.step == expected.progress.step
    for name, value in read_snapshot(first).params.items():
        np.testing.assert_allclose(value, expected.params[name], rtol=0, atol=tolerance)


def test_a_run_killed_in_every_way_ends_as_an_unbroken_one(command, finished_run, tmp_path):
    flags = (f"--workdir={tmp_path}", "--cpu_devices=1")
    for number in (signal.SIGTERM, signal.SIGINT):
        process = command.start(*flags)
        wait_for_a_new_checkpoint(tmp_path, process)
        os.kill(process.pid, number)
        _, err = command.finish(process, status=128 + number)
        assert f"saved at step {latest_step(tmp_path)};" in err

    process = command.start(*flags)
    wait_for(lambda: list(tmp_path.glob("checkpoints/*tmp*/params*")), process)
    process.kill()
    command.finish(process, status=-signal.SIGKILL)
    assert latest_step(tmp_path) < 600

    command.run(*flags)
    assert_same_weights(tmp_path, finished_run)
    lines = [json.loads(line) for line in (tmp_path / "metrics.jsonl").read_text().splitlines()]
    steps = [line["step"] for line in lines if "train/loss" in line]
    assert steps == sorted(set(steps))


def test_a_kill_while_an_old_checkpoint_is_being_deleted(tiny, finished_run, tmp_path, train_in):
    shutil.copytree(finished_run, tmp_path, dirs_exist_ok=True)
    shutil.rmtree(tmp_path / "checkpoints/600")
    (tmp_path / "checkpoints/550/params").mkdir(parents=True)
    train_in(tiny, tmp_path)
    assert_same_weights(tmp_path, finished_run)


def test_a_non_finite_loss_stops_the_run_and_keeps_the_last_checkpoint(tiny, tmp_path, train_in):
    # The weight decay overshoots, so the weights grow until they overflow.
    settings = tiny.updated({"train.weight_decay": 450.0, "train.checkpoint_every": 10})
    with pytest.raises(DivergedError, match=r"non-finite in steps \d+ to \d+; the checkpoint of"):
        train_in(settings, tmp_path)
    kept = read_snapshot(tmp_path)
    assert 0 < kept.progress.step < 600
    assert all(np.isfinite(value).all() for value in kept.params.values())


def test_time_limited_slots_add_up_through_an_export(tiny, finished_run, tmp_path, train_in):
    first = train_in(tiny, tmp_path / "first", time_limit=0.0)
    assert 0 < first.progress.step < 600
    exports.write(tmp_path / "export", first)
    carried = exports.read(tmp_path / "export")
    second = train_in(tiny, tmp_path / "second", carry_on=carried)
    assert second.progress.optimizer_restarts == (first.progress.step,)
    unbroken = read_snapshot(finished_run).progress
    assert second.progress.history[-1]["error"] == pytest.approx(unbroken.history[-1]["error"], 0.2)
    first_line = json.loads((tmp_path / "second/metrics.jsonl").read_text().splitlines()[0])
    assert first_line["step"] > first.progress.step


def test_devices_and_processes_give_the_same_weights(command, tmp_path):
    """Dropout and both perturbations are on, so that every use of randomness is covered."""
    experiment = [
        "--config.train.steps=150",
        "--config.model.dropout=0.1",
        "--config.perturbation.rho=0.5",
    ]
    experiment += ["--config.train.learning_rate=1e-3", "--config.train.checkpoint_every=10"]

    # Several processes cannot share one GPU.
    def alone(name, devices):
        flags = (*experiment, f"--workdir={tmp_path / name}", f"--cpu_devices={devices}")
        return command.start(*flags, platform="cpu")

    def pair():
        with socket.create_server(("127.0.0.1", 0)) as server:
            cluster = (f"--coordinator=127.0.0.1:{server.getsockname()[1]}", "--processes=2")
        flags = (*experiment, *cluster, f"--workdir={tmp_path / 'pair'}")
        return [command.start(*flags, f"--process_id={i}", platform="cpu") for i in range(2)]

    for process in [alone("one", 1), alone("two", 2)]:
        command.finish(process)
    assert_same_weights(tmp_path / "two", tmp_path / "one", 1e-4)

    processes = pair()
    wait_for_a_new_checkpoint(tmp_path / "pair", processes[0])
    for process in reversed(processes):
        process.kill()
        process.join()
    saved = latest_step(tmp_path / "pair")
    assert 0 < saved < 150
    shutil.copytree(tmp_path / "pair", tmp_path / "handed_over")

    # A signal to one process stops both, at the same step.
    processes = pair()
    wait_for_a_new_checkpoint(tmp_path / "pair", processes[1])
    processes[1].terminate()
    for process in processes:
        command.finish(process, status=128 + signal.SIGTERM)
    assert saved < latest_step(tmp_path / "pair") < 150

    (out, _), (silence, _) = (command.finish(process) for process in pair())
    assert "transformer" in out
    assert "transformer" not in silence
    assert_same_weights(tmp_path / "pair", tmp_path / "one", 1e-4)
    one, two = (json.loads((tmp_path / n / "results.json").read_text()) for n in ("one", "pair"))
    assert two["hardware"]["processes"] == 2
    np.testing.assert_allclose(*(r["curves"]["transformer"]["mean"] for r in (one, two)), rtol=1e-3)

    command.finish(alone("handed_over", 1))
    assert_same_weights(tmp_path / "handed_over", tmp_path / "one", 1e-4)


def test_a_signal_in_the_last_call_is_obeyed_and_a_cut_log_resumes(
    tiny, tmp_path, train_in, monkeypatch
):
    settings, save = tiny.updated({"train.checkpoint_every": 600}), FileJournal.save
    monkeypatch.setattr(
        FileJournal, "save", lambda *a: (signal.raise_signal(signal.SIGTERM), save(*a))
    )
    with pytest.raises(StoppedError, match="SIGTERM and saved at step 600"):
        train_in(settings, tmp_path)
    log = tmp_path / "metrics.jsonl"
    whole = log.read_text()
    log.write_text(f'{{"step": 1, "lo\n{whole}{{"step": 9')
    assert train_in(settings, tmp_path).finished
    assert log.read_text() == whole
