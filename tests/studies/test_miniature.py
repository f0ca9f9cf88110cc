"""`--verify` on what a study measures by code of its own."""

import pytest

from icl_dro import theory
from icl_dro.core import formats
from icl_dro.runs import stock
from icl_dro.runs.verification import verify
from icl_dro.studies import miniature, module_of, runner

STUDIES = [name.removeprefix("studies/") for name in stock.NAMES if "/" in name]


@pytest.mark.parametrize("name", STUDIES)
def test_a_miniature_changes_only_fields_that_its_study_has(name):
    own = stock.config(f"studies/{name}").study
    assert set(getattr(module_of(name), "MINIATURE", ())) <= set(own)


@pytest.mark.slow
def test_a_study_of_bounds_holds_until_a_distance_changes(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    config = stock.config("studies/transfer")
    model = {"model.layers": 1, "model.width": 4, "model.hidden": 4, "train.steps": 2}
    config.update_from_flattened_dict(model | {"task.dim": 2, "task.rows": 6, "eval.tasks": 32})
    config.eval.update(miniature.PROTOCOL)
    shifts = {"tv": (), "w": (), "noise": (), "scale": (), "offset": (1.0, 2.0)}
    config.study.update({"shifts": shifts, "distance_tasks": 4})
    runner.run(config, tmp_path / "runs")
    (path,) = tmp_path.glob("results/transfer/*.json")
    assert verify(path, tmp_path / "runs", miniature.again)

    assert not verify(path, tmp_path / "elsewhere", miniature.again)
    assert "no export holds the weights of encoder" in capsys.readouterr().out

    true = theory.lifted_wasserstein
    monkeypatch.setattr(theory, "lifted_wasserstein", lambda *samples: 1.05 * true(*samples))
    assert not verify(path, tmp_path / "runs", miniature.again)
    assert "no longer holds: in its miniature, panels/0/curves/" in capsys.readouterr().out

    results = formats.read("results", path)
    results["miniature"]["changes"]["study"]["baselines"] = "absent:module"
    formats.write("results", path, results)
    assert not verify(path, tmp_path / "runs", miniature.again)
    assert "it names absent:module, and no code is run" in capsys.readouterr().out
