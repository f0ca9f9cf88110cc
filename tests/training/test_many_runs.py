"""Several runs in one program, against the same runs alone."""

import dataclasses
import json

import jax
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree

from icl_dro import Problem, UsageError, load, train
from icl_dro.core.devices import Placement
from icl_dro.models import Plain
from icl_dro.perturbations import TotalVariation
from icl_dro.runs import build, sweeps
from icl_dro.runs.store.loading import read_snapshot
from icl_dro.runs.store.workdir import latest_step
from icl_dro.runs.verification import verify
from icl_dro.tasks import Linear
from icl_dro.training import loop
from icl_dro.training.program import Program

PROBLEM, MODEL = Problem(Linear(2), TotalVariation(0.1), rows=8), Plain(1, 16)
BRIEF = {"steps": 20, "batch_size": 8, "warmup_steps": 0, "steps_per_call": 10}


def weights(params):
    return np.asarray(ravel_pytree(params)[0])


def program_of(experiments, accelerators):
    placement = Placement(tuple(jax.devices()), accelerators)
    trainers = [dataclasses.replace(build.trainer(s), placement=placement) for s in experiments]
    program = Program(trainers, [s.seed for s in experiments])
    program.load([trainers[0].initial_state(s.seed) for s in experiments])
    return program


def trained(experiments, accelerators, calls=((0, 10), (10, 13), (13, 17))):
    program = program_of(experiments, accelerators)
    losses = [program.advance(*steps).metrics["loss"] for steps in calls]
    return [weights(state.params) for state in program.states()], np.array(losses).T


@pytest.fixture
def programs(monkeypatch):
    """The number of runs in each program that is made."""
    sizes = []
    monkeypatch.setattr(loop, "Program", lambda t, s: (sizes.append(len(s)), Program(t, s))[1])
    return sizes


@pytest.mark.slow
def test_on_the_accelerators_path_each_run_matches_itself_alone_on_the_cpus_path(tiny):
    base = tiny.updated({"model.dtype": "float32", "train.warmup_steps": 0, "model.dropout": 0.1})
    changes = {"seed": 1, "train.learning_rate": 0.002, "train.momentum": 0.8}
    changes |= {"perturbation.rho": 0.5, "perturbation.epsilon": 0.0, "train.weight_decay": 0.1}
    experiments = [base, base.updated(changes)]
    together, losses = trained(experiments, accelerators=True)
    assert abs(together[0] - together[1]).max() > 0.1
    for settings, found, loss in zip(experiments, together, losses, strict=True):
        (alone,), (its_loss,) = trained([settings], accelerators=False)
        np.testing.assert_allclose(found, alone, atol=2e-4)
        np.testing.assert_allclose(loss, its_loss, rtol=1e-3)


@pytest.mark.slow
def test_the_accelerators_path_takes_several_sizes_in_the_same_turns(tiny):
    sizes = {"model.name": "equivariant", "train.sizes": "2x6,3x8", "model.dtype": "float32"}
    experiments = [tiny.updated(sizes | {"train.optimizer": "adam", "train.warmup_steps": 0})]
    ahead, just_in_time = (trained(experiments, accelerators)[1] for accelerators in (True, False))
    np.testing.assert_allclose(ahead, just_in_time, rtol=1e-3)


def test_the_accelerators_path_learns_in_bfloat16_with_no_loop_that_waits(tiny):
    program = program_of([tiny], accelerators=True)
    text = program.lowered().as_text()
    assert "bf16" in text and "stablehlo.case" not in text.partition("func.func private")[0]
    losses = [program.advance(start, start + 10).metrics["loss"] for start in range(0, 600, 10)]
    assert np.mean(losses[-10:]) < 0.6 * 5 / 3  # 5/3 is the error of predicting zero.


@pytest.mark.slow
def test_a_list_of_runs_shares_a_program_and_resumes_and_outlives_a_divergence(tmp_path, programs):
    lists = {"seed": [0, 1, 2], "weight_decay": [0.0, 1e9, 0.1]}
    with pytest.warns(UserWarning, match="run 1 has no model: the loss became non-finite"):
        first, failed, last = train(PROBLEM, MODEL, workdir=tmp_path, **lists, **BRIEF)
    assert failed is None and programs == [3]
    alone = train(PROBLEM, MODEL, seed=2, weight_decay=0.1, **BRIEF)
    np.testing.assert_allclose(weights(last.params), weights(alone.params), atol=1e-5)
    folder = tmp_path / "run_seed=0_train.weight_decay=0.0"
    assert load(folder).digest == first.digest and list(folder.glob("tensorboard/events*"))

    again = train(PROBLEM, MODEL, workdir=tmp_path, seed=[0, 2], weight_decay=[0.0, 0.1], **BRIEF)
    assert [model.digest for model in again] == [first.digest, last.digest]
    assert programs == [3, 1]


@pytest.mark.slow
def test_problems_share_a_program_only_if_their_fields_say_all(programs):
    def shifted_by(shift):
        return lambda key, episode, _: episode._replace(y=episode.y + shift)

    own = [Problem(Linear(2), shifted_by(shift), rows=8) for shift in (0.0, 3.0)]
    radii = [Problem(Linear(2), TotalVariation(epsilon), rows=8) for epsilon in (0.1, 0.4)]
    shares = {}

    def note(step, metrics, model):
        shares[metrics["run"]] = metrics["replaced_share"]

    models = train([*own, *radii], MODEL, callback=note, **BRIEF)
    assert programs == [1, 1, 2] and len({model.digest for model in models}) == 4
    assert list(shares.values()) == pytest.approx([0, 0, 0.1, 0.4], abs=0.05)


def test_lists_that_do_not_fit_are_refused(tmp_path):
    with pytest.raises(UsageError, match="lists must have one length"):
        train(PROBLEM, MODEL, seed=[0, 1], learning_rate=[0.1])
    with pytest.raises(UsageError, match="would share a workdir"):
        train(PROBLEM, MODEL, seed=[0, 0], workdir=tmp_path)


@pytest.mark.parametrize("text", ["seed", "sed=0,1", "seed=0,x", "seed=0 seed=1", "seed=0.5", " "])
def test_a_bad_sweep_is_refused(tiny, text):
    with pytest.raises(UsageError, match="--sweep"):
        sweeps.grid([text], tiny)


def test_a_sweep_on_two_devices_matches_its_runs_alone_and_ends_in_a_table(
    command, tmp_path, tiny, train_in
):
    brief = ("--config.train.steps=30", "--config.name=tiny", f"--workdir={tmp_path}")
    flags = (*brief, "--sweep=train.learning_rate=0.001,1e30,0.002", "--cpu_devices=2")
    out, _ = command.run(*flags, platform="cpu")
    assert "rate=1e+30 is left out" in out and "train.learning_rate=0.002  " in out
    (folder,) = tmp_path.glob("*_sweep_*")
    results = json.loads((folder / "results.json").read_text())
    assert len(results["panels"][0]["curves"]) == 3 and (folder / "figure.png").exists()
    assert verify(folder / "results.json", tmp_path)

    swept = tmp_path / list(results["models"])[-1]
    assert latest_step(swept) == 30
    settings = tiny.updated({"train.steps": 30, "train.learning_rate": 0.002})
    alone = train_in(settings, tmp_path / "alone")
    exact = jax.default_backend() == "cpu"
    found = weights(read_snapshot(swept).params)
    np.testing.assert_allclose(found, weights(alone.params), atol=1e-5 if exact else 0.02)
