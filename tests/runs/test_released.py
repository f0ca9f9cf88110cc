"""What the first release wrote and drew, for every family of models."""

import json
import shutil

import jax
import numpy as np
import pytest

import icl_dro
from icl_dro.core.keys import Stream
from icl_dro.evaluation.scoring import Scorer
from icl_dro.runs import build
from icl_dro.runs.store.checkpoints import Checkpoints
from icl_dro.runs.store.loading import read_snapshot
from icl_dro.runs.store.migrations import stored_settings

FAMILIES = "plain gpt2 moments gpt2_moments encoder solver solver_rbf solver_relu tabular"
PRIORS = "tv w tvw mixed sinkhorn mmd rbf relu moments"
X = np.array([[1.0, 0.5], [-1, 2], [0.3, -0.7], [2, 1], [0.1, 0.4]])


@pytest.fixture(scope="module")
def released(root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("released")
    shutil.unpack_archive(root / "tests/fixtures/version_1_families.zip", folder)
    return folder


@pytest.mark.parametrize("family", FAMILIES.split())
def test_a_checkpoint_and_an_export_open_whole_and_predict_as_they_did(released, family):
    expected = json.loads((released / "predictions.json").read_text())[family]
    predict, prompt = icl_dro.load(released / family / "export"), (X, X.sum(1), X[:2] + 1)
    prompt = prompt if predict.model.labelled else prompt[:1]
    found = predict.inspect(*prompt) | {"prediction": predict(*prompt)}
    for name, values in expected.items():
        # The prompt is an exact plane, to which the table network no longer adds its small nudge.
        share = 3e-3 if (family, name) == ("tabular", "prediction") else 1e-3
        np.testing.assert_allclose(found[name], values, rtol=share, atol=1e-4, err_msg=name)
    assert found["hidden"].shape[::2] == (3, 4)

    saved = read_snapshot(released / family)
    trainer = build.trainer(saved.settings)
    like = jax.eval_shape(trainer.model.init, jax.random.key(0))
    state = trainer.initial_state(0, jax.tree.map(lambda a: np.zeros(a.shape, a.dtype), like))
    restored, progress = Checkpoints(released / family).restore(state)
    np.testing.assert_equal(restored.params, jax.device_get(predict.params))
    assert progress.step == 2


@pytest.mark.parametrize("prior", PRIORS.split())
def test_a_config_draws_the_episodes_that_it_did(released, prior):
    expected = json.loads((released / "episodes.json").read_text())[prior]
    problem = build.problem(stored_settings(expected["config"]))
    batch = Scorer(problem).episodes(0, Stream.EVALUATION, 16)
    sums = [np.arcsinh(a).reshape(16, -1).sum(1) for a in (batch.x, batch.y, batch.target)]
    np.testing.assert_allclose(sums, expected["sums"], atol=0.02)
