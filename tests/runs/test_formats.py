"""Files from every released format still open, and damaged ones are named."""

import dataclasses
import json
import shutil

import numpy as np
import pytest

import icl_dro
from icl_dro import UsageError, figures
from icl_dro.core import formats
from icl_dro.runs import build
from icl_dro.runs.store import exports
from icl_dro.runs.store.loading import read_snapshot
from icl_dro.runs.store.workdir import claimed, without_data
from icl_dro.training.loop import Progress

X = np.array([[1.0, 0.5], [-1, 2], [0.3, -0.7]])


@pytest.fixture
def version_1(root, tmp_path):
    """A run that was paused part way."""
    return shutil.copytree(root / "tests/fixtures/version_1", tmp_path / "run")


@pytest.mark.parametrize("part", [".", "export"])
def test_version_1_predicts_what_it_did(version_1, part):
    expected = json.loads((version_1 / "predictions.json").read_text())
    found = icl_dro.load(version_1 / part)(X, X.sum(1), X)
    np.testing.assert_allclose(found, expected, rtol=1e-4)


def test_a_version_1_checkpoint_resumes(version_1, train_in):
    paused = read_snapshot(version_1)
    resumed = train_in(paused.settings, version_1)
    assert not paused.finished
    assert resumed.finished
    assert resumed.progress.seconds > paused.progress.seconds


@pytest.mark.slow
def test_every_results_file_can_be_drawn(root, version_1, tmp_path):
    paths = [version_1 / "results.json", *root.glob("results/**/*.json")]
    drawable = [p for p in paths if p.name != "model.json" and "benchmarks" not in p.parts]
    for index, path in enumerate(drawable):
        figures.draw(formats.read("results", path), tmp_path / f"{index}.svg")
    assert "Transformer" in (tmp_path / "0.svg").read_text()


@pytest.mark.parametrize("name", ["linear_tv_small", "linear_w_small"])
def test_a_committed_model_has_its_reported_error(root, name):
    folder = root / "results/models" / name
    settings = exports.describe(folder).settings
    model = {"model": icl_dro.load(folder)}
    error = icl_dro.evaluate(build.problem(settings), model, 2048, lengths=1).table().error["model"]
    reported = exports.describe(folder).progress.history
    assert error == pytest.approx(reported[-1]["error"], rel=0.01)


def test_damage_and_newer_formats_are_named(version_1, tmp_path):
    (version_1 / "export/weights.npz").write_bytes(b"cut short")
    with pytest.raises(UsageError, match=r"weights\.npz is missing or damaged"):
        icl_dro.load(version_1 / "export")
    description = version_1 / "export/model.json"
    description.write_text(description.read_text().replace('_version": 1', '_version": 99'))
    with pytest.raises(UsageError, match="format version 99"):
        icl_dro.load(version_1 / "export")
    for folder in version_1.glob("checkpoints/*/params"):
        shutil.rmtree(folder)
    with pytest.raises(UsageError, match="is damaged"):
        icl_dro.load(version_1)
    with pytest.raises(UsageError, match="does not exist"):
        icl_dro.load(tmp_path / "absent")


def test_other_files_are_not_overwritten(version_1, tiny):
    with pytest.raises(UsageError, match="export of a different experiment"):
        exports.check_destination(version_1 / "export", without_data(tiny.updated({"seed": 5})))
    with (
        pytest.raises(UsageError, match="not a run's folder"),
        claimed(version_1 / "export", without_data(tiny)),
    ):
        pass


def test_an_export_is_not_replaced_by_one_with_less_training(version_1):
    saved = exports.read(version_1 / "export")
    earlier = dataclasses.replace(saved, progress=Progress(step=1))
    assert not exports.write(version_1 / "export", earlier)
    assert exports.describe(version_1 / "export").progress == saved.progress


def test_a_folder_that_cannot_be_written_is_refused_before_any_work(tiny, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UsageError, match=r"cannot write to .*file/below"):
        exports.check_destination(tmp_path / "file/below", without_data(tiny))


@pytest.mark.parametrize("version", [2, 3])
def test_a_later_version_predicts_what_it_did_and_resumes(root, tmp_path, train_in, version):
    shutil.unpack_archive(root / f"tests/fixtures/version_{version}.zip", tmp_path)
    expected = json.loads((tmp_path / "predictions.json").read_text())
    for part in (".", "export"):
        np.testing.assert_allclose(
            icl_dro.load(tmp_path / part)(X, X.sum(1), X), expected, rtol=1e-4
        )
    figures.figure(formats.read("results", tmp_path / "results.json"))
    paused = read_snapshot(tmp_path)
    assert not paused.finished
    resumed = train_in(paused.settings, tmp_path)
    # Both are one experiment. Version 2's own optimiser took its checkpoint to these weights.
    for name, value in np.load(root / "tests/fixtures/version_2_resumed.npz").items():
        np.testing.assert_allclose(resumed.params[name], value, atol=1e-4)


def test_a_curves_figure_of_any_number_of_panels_is_drawn(version_1):
    results = formats.read("results", version_1 / "results.json")
    for count in (4, 5):
        assert len(figures.figure(results | {"panels": [results] * count}).axes) == count


def test_a_half_precision_export_is_half_the_size_and_predicts_nearly_alike(root, tmp_path):
    whole = root / "results/models/linear_tv_small"
    saved = exports.read(whole)
    exports.write(tmp_path, exports.in_half_precision(saved))
    sizes = [(folder / "weights.npz").stat().st_size for folder in (tmp_path, whole)]
    assert sizes[0] < 0.52 * sizes[1]
    found, expected = (icl_dro.load(folder)(X, X.sum(1), X) for folder in (tmp_path, whole))
    assert 0 < abs(found - expected).max() < 0.02
    with pytest.raises(UsageError, match="too large"):
        exports.in_half_precision(dataclasses.replace(saved, params={"w": np.array([1e5])}))
