"""Solver attention, the encoder and the adversary go through the one training loop."""

import json

import numpy as np
import pytest

import icl_dro
from icl_dro import UsageError
from icl_dro.configs import adversarial, encoder
from icl_dro.core.keys import Stream
from icl_dro.evaluation.scoring import Scorer
from icl_dro.runs import build, stock
from icl_dro.runs.store.loading import first_weights, read_parent, read_snapshot
from icl_dro.runs.store.workdir import without_data

BRIEF = {"train.steps": 200, "train.checkpoint_every": 200, "curriculum.fraction": 0.0}


def logged(workdir, name):
    lines = map(json.loads, (workdir / "metrics.jsonl").read_text().splitlines())
    return np.array([line[f"train/{name}"] for line in lines if "train/loss" in line])


def test_the_solver_learns_to_find_gross_errors_and_loads(tiny, tmp_path, train_in):
    changes = {"model.name": "solver", "train.queries": 4, "perturbation.outliers": "gross"}
    train_in(tiny.updated(BRIEF | changes | {"train.error_power": 0}), tmp_path)
    x = np.random.default_rng(0).normal(size=(7, 2))
    y = x.sum(1) + 12 * (np.arange(7) == 3)
    probability = icl_dro.load(tmp_path).inspect(x, y, x)["corruption_probability"]
    assert np.array_equal(probability > 0.5, np.arange(7) == 3)


def test_the_encoder_learns_a_pool_of_one_task(tiny, tmp_path, train_in):
    settings = tiny.updated(BRIEF | encoder.PROBLEM | {"task.pool": 1, "perturbation.epsilon": 0})
    first, second = (
        next(Scorer(build.problem(settings)).batches(seed, Stream.EVALUATION, 64))
        for seed in (0, 1)
    )
    x, target = (np.concatenate([*getattr(first, n), *getattr(second, n)]) for n in ("x", "target"))
    assert np.linalg.lstsq(x, target)[1] < 1e-6
    train_in(settings, tmp_path)
    from_memory = icl_dro.load(tmp_path)(x[:0], target[:0], x)
    assert np.mean((from_memory - target) ** 2) < 0.2 * np.mean(target**2)


def test_adversarial_training_starts_from_weights_and_spends_its_budget(
    tiny, finished_run, tmp_path, train_in
):
    settings = tiny.updated(adversarial.PROBLEM | BRIEF | {"perturbation.attack_steps": 1})
    settings = settings.updated({"perturbation.epsilon": 0.3})
    settings = settings.updated(
        {"train.start_from": str(finished_run), "train.learning_rate": 2.5e-3}
    )
    parent = read_parent(without_data(settings), tmp_path)
    start = first_weights(without_data(settings), parent)
    np.testing.assert_equal(start, read_snapshot(finished_run).params)
    with pytest.raises(UsageError, match="a model of another shape"):
        first_weights(without_data(settings.updated({"model.layers": 2})), parent)

    train_in(settings, tmp_path)
    # Two tasks in five move by rho = 1, and one by half of it.
    assert logged(tmp_path, "moved_distance").mean() == pytest.approx(0.5, abs=0.05)
    assert 0.05 < logged(tmp_path, "replaced_share").mean() < 0.15
    losses = logged(tmp_path, "loss")
    assert losses[-5:].mean() < losses[:5].mean()


def test_tables_have_the_targets_and_the_mistakes_that_they_claim(tiny):
    settings = stock.settings("tabular")
    trainer = build.trainer(settings.updated({"task.dim": 4, "task.rows": 21}))
    tables = Scorer(trainer.drawn(trainer.problem)).episodes(0, Stream.EVALUATION, 1024)
    # The first three rows may lie far out, and the queries end at 24.
    noise, mean = (tables.y - tables.target)[:, 3:24], tables.target[:, 3:24]
    assert abs(noise.mean()) < 0.02
    assert abs(np.corrcoef(noise.ravel(), mean.ravel())[0, 1]) < 0.03
    assert tables.y[:, 3:24].var() == pytest.approx(1, abs=0.1)
    assert not tables.replaced[:, :24].any()
    assert 0.04 < tables.replaced[:, 24:].mean() < 0.12
    assert np.median(abs(tables.y - tables.target)[tables.replaced]) > 3
    assert 0 < np.isnan(tables.x).mean() < 0.05
    assert not tables.x.swapaxes(1, 2)[~tables.dims].any()
