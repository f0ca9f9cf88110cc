"""Tasks from a user's arrays."""

import runpy

import jax
import numpy as np
import pytest

from icl_dro import Problem, UsageError, evaluate, train
from icl_dro.baselines import zero
from icl_dro.core.keys import Stream
from icl_dro.evaluation.scoring import Scorer
from icl_dro.models import Plain
from icl_dro.perturbations import TotalVariation
from icl_dro.tasks import Arrays

X = np.random.default_rng(0).normal(size=(60, 6, 2))
Y = np.arange(60.0)[:, None] + np.zeros((1, 6))
"""A label names its task."""


def named(labels):
    return set(np.ravel(labels).astype(int).tolist())


def test_training_tuning_and_evaluation_never_share_a_task_even_as_outliers():
    tasks = Arrays(X, Y)
    problem, parts = Problem(tasks, TotalVariation(0.3), rows=5), tasks.parts
    assert sorted(np.concatenate(list(parts.values()))) == list(range(60))
    assert named(problem.for_training(1, 2).sample(jax.random.key(0), 512).y) == set(
        parts["training"]
    )
    for stream, part in ((Stream.TUNING, "tuning"), (Stream.EVALUATION, "test")):
        assert named(Scorer(problem).episodes(0, stream, 256).y) == set(parts[part])
    assert named(problem.sample(jax.random.key(0), 256).y) == set(parts["test"])


def test_a_task_keeps_its_part_when_it_is_copied_reordered_or_joined_by_others():
    parts = Arrays(X[:40], Y[:40]).parts
    order = np.r_[59:-1:-1, 0:60]
    for name, places in Arrays(X[order, ::-1], Y[order]).parts.items():
        assert {task for task in order[places] if task < 40} == set(parts[name])


def test_a_query_is_a_row_as_it_was_stored_whatever_replaced_it():
    y = X.sum(2)
    problem = Problem(Arrays(X, y), TotalVariation(0.5), rows=6)
    exact = {"sum": lambda x, y, x_query, mask: x_query.sum(1)}
    assert evaluate(problem, exact, 128, lengths=1).table().error["sum"] < 1e-10


def test_a_band_is_as_wide_as_the_few_test_tasks_call_for():
    tasks = Arrays(X, Y)
    errors = Y[tasks.parts["test"], 0] ** 2 / 2
    row = evaluate(Problem(tasks, rows=6), {"zero": zero}, 4096, lengths=1).table().loc["zero"]
    assert row.high - row.low == pytest.approx(
        2 * 1.645 * errors.std() / len(errors) ** 0.5, rel=0.2
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((X[0], Y[0]), r"must be \[tasks, rows, d\]"),
        ((X, Y[:, :5]), r"must be \[tasks, rows, d\]"),
        ((X, np.where(Y == 3, np.nan, Y)), r"y\[3, 0\] is not a finite number"),
        ((X * 1e60, Y), r"x\[0, 0, 0\] is not a finite number"),
        ((X[:2], Y[:2]), "none fell to"),
        ((X, Y, (0.8, 0.2)), "three positive shares"),
    ],
)
def test_bad_arrays_are_refused_by_cause(arguments, cause):
    with pytest.raises(UsageError, match=cause):
        Arrays(*arguments)


@pytest.mark.slow
def test_all_the_rows_can_be_used_and_a_workdir_notices_other_arrays(tmp_path):
    with pytest.raises(UsageError, match="these tasks have only 6"):
        Problem(Arrays(X, Y), rows=7)
    brief = {"steps": 2, "batch_size": 8, "workdir": tmp_path}
    train(Problem(Arrays(X, Y), rows=6), Plain(1, 8), **brief)
    with pytest.raises(UsageError, match="a different experiment"):
        train(Problem(Arrays(X[:-1], Y[:-1]), rows=6), Plain(1, 8), **brief)


@pytest.mark.slow
def test_the_example_beats_ridge_on_shops_that_it_never_saw(root, tmp_path):
    code = (root / "examples/own_arrays.py").read_text().replace("1000, 4096", "200, 512")
    (tmp_path / "short.py").write_text(code.replace("lengths=1", "lengths=1, tuning_rounds=1"))
    errors = runpy.run_path(str(tmp_path / "short.py"))["report"].table().error
    assert errors["model"] < errors["ridge"]
