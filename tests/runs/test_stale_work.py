"""Saved work is not taken for another experiment's, and the user's own files are left alone."""

import json
import shutil
from collections.abc import Callable

import flax.linen as nn
import jax
import numpy as np
import optax
import orbax.checkpoint as ocp
import pytest

import icl_dro
from icl_dro import Problem, UsageError
from icl_dro.runs.store import exports
from icl_dro.runs.store.workdir import without_data
from icl_dro.tasks import Isotropic, Linear

X = np.linspace(-1, 1, 6).reshape(3, 2)


def module(inner=nn.relu):
    class Small(nn.Module):
        gain: float = 1.0
        activation: Callable = nn.tanh

        @nn.compact
        def __call__(self, x, y, x_query, mask=None):
            h = inner(nn.Dense(4)(x_query * (y @ x)[None]))
            return self.gain * nn.Dense(1)(self.activation(h))[:, 0]

    return Small


def shifting(chance):
    """So seldom that no fixed set of episodes would show it."""

    def shift(key, episode, sample_task):
        return episode._replace(y=episode.y + jax.random.bernoulli(key, chance))

    return shift


def train(workdir, model=None, chance=1e-6, rate=0.1):
    problem = Problem(Linear(dim=2, inputs=Isotropic()), shifting(chance), rows=4)
    options = {"batch_size": 2, "optimizer": optax.sgd(rate), "workdir": workdir}
    return icl_dro.train(problem, model or module()(gain=5.0), 2, **options)


@pytest.fixture(scope="module")
def workdir(tmp_path_factory):
    train(folder := tmp_path_factory.mktemp("own"))
    return folder


@pytest.mark.slow
@pytest.mark.parametrize(
    "change", [{"chance": 2e-6}, {"rate": 0.2}, {"model": module(nn.elu)(5.0)}]
)
def test_a_workdir_is_refused_once_the_users_code_has_changed(workdir, change):
    with pytest.raises(UsageError, match="the code of its data, model or optimiser has changed"):
        train(workdir, **change)


@pytest.mark.slow
@pytest.mark.parametrize("part", [".", "export"])
def test_load_takes_only_the_module_that_was_trained(workdir, part):
    prompt, folder = (X, X.sum(1), X), workdir / part
    loaded = icl_dro.load(folder, model=module()(gain=5))
    np.testing.assert_array_equal(loaded(*prompt), train(workdir)(*prompt))
    with pytest.raises(UsageError, match=r"gain=5\.0, and this model has 1\.0"):
        icl_dro.load(folder, model=module()())
    for other in (module(nn.elu)(5.0), module()(5.0, nn.sigmoid)):
        with pytest.raises(UsageError, match="answers have changed"):
            icl_dro.load(folder, model=other)


def test_a_run_is_refused_once_its_parent_has_other_weights(tiny, finished_run, tmp_path, train_in):
    parent = exports.read(finished_run / "export")
    exports.write(tmp_path / "parent", parent)
    child = tiny.updated({"train.start_from": "parent"})
    train_in(child, tmp_path / "child", time_limit=0.0)
    exports.write(tmp_path / "parent", exports.in_half_precision(parent))
    with pytest.raises(UsageError, match="started from other weights"):
        train_in(child, tmp_path / "child")


@pytest.mark.parametrize("name", ["results.json", "weights.npz", "figure.png", "model.json"])
@pytest.mark.parametrize("beside_an_export", [False, True])
def test_an_export_replaces_no_file_that_it_did_not_write(root, tmp_path, name, beside_an_export):
    source = root / "tests/fixtures/version_1/export"
    asked = without_data(exports.describe(source).settings)
    if beside_an_export:
        exports.check_destination(shutil.copytree(source, tmp_path, dirs_exist_ok=True), asked)
    (tmp_path / name).write_text('{"mine": 1}')
    with pytest.raises(UsageError, match=name):
        exports.check_destination(tmp_path, asked)


def test_an_export_loads_beside_empty_checkpoints_and_its_damage_is_named(root, tmp_path):
    folder = shutil.copytree(root / "results/models/linear_tv_small", tmp_path / "export")
    for place in (folder, tmp_path):
        (place / "checkpoints").mkdir()
        assert icl_dro.load(place).digest == exports.digest_of(folder)
    whole = json.loads((folder / "model.json").read_text())
    for key, cause in {"weights_sha256": "no checksum", "config": "is damaged"}.items():
        (folder / "model.json").write_text(json.dumps({n: whole[n] for n in whole if n != key}))
        with pytest.raises(UsageError, match=cause):
            icl_dro.load(folder)


def test_a_failed_checkpoint_names_its_cause(tiny, tmp_path, train_in, monkeypatch):
    def full(*arguments, **options):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(ocp.CheckpointManager, "save", full)
    with pytest.raises(UsageError, match=r"cannot write the checkpoint of step 25 .*No space left"):
        train_in(tiny, tmp_path)
