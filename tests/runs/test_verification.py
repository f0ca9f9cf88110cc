"""A result holds only while its file is untouched and today's code gives the same errors."""

import json
import shutil

import pytest

from icl_dro import UsageError
from icl_dro.core import formats
from icl_dro.runs.verification import verify
from icl_dro.tasks import Linear


@pytest.fixture
def verdict(finished_run, tmp_path, capsys):
    shutil.copytree(finished_run, tmp_path, dirs_exist_ok=True)

    def ask():
        holds = verify(tmp_path, tmp_path)
        text = capsys.readouterr().out
        assert holds == text.endswith("results.json holds\n")
        return text

    assert "no longer" not in ask()
    return ask


def test_an_edited_file_no_longer_holds(verdict, tmp_path):
    results = json.loads((tmp_path / "results.json").read_text())
    del results["curves"]["zero"]
    (tmp_path / "results.json").write_text(json.dumps(results))
    assert "no longer holds: it was edited" in verdict()


def test_a_result_no_longer_holds_once_the_code_gives_other_errors(verdict, monkeypatch):
    monkeypatch.setattr(Linear, "metric", lambda self, guess, target: (guess - target) ** 2)
    assert "no longer holds: on the first tasks of Linear functions" in verdict()


@pytest.mark.parametrize(("error", "holds"), [(1e-7, True), (1e-5, False)])
def test_an_exact_methods_error_may_move_by_rounding_alone(root, tmp_path, error, holds):
    check = formats.read("results", root / "results/garg/long.json")["checks"][0]
    check["methods"] = {"ols": check["methods"]["ols"] | {"errors": [[error] * 8]}}
    formats.write("results", path := tmp_path / "exact.json", {"checks": [check]})
    assert verify(path, tmp_path) == holds


def test_no_code_is_run_from_a_results_file(verdict, tmp_path):
    results = formats.read("results", tmp_path / "results.json")
    results["checks"][0]["problem"]["task"]["name"] = "absent:module"
    formats.write("results", tmp_path / "results.json", results)
    assert "cannot be checked: task.name is absent:module, and no code is run" in verdict()


def test_old_and_damaged_files_cannot_be_checked_and_no_file_is_an_error(root, tmp_path, capsys):
    with pytest.raises(UsageError, match="no results file"):
        verify(tmp_path, tmp_path)
    shutil.copy(root / "tests/fixtures/version_1/results.json", tmp_path / "old.json")
    (tmp_path / "short.json").write_text('{"format": "icl_d')
    assert not verify(tmp_path, tmp_path)
    assert capsys.readouterr().out.count(".json cannot be checked") == 2


@pytest.mark.slow
def test_the_headline_holds(root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert verify(root / "results/headline/equivariant.json", tmp_path)


def test_a_benchmark_is_whole_until_it_is_edited(tmp_path, capsys):
    formats.write("results", path := tmp_path / "cpu.json", {"parts": {"step": 3.5}})
    assert verify(path, tmp_path) and "is not run again" in capsys.readouterr().out
    path.write_text(path.read_text().replace("3.5", "1.5"))
    assert not verify(path, tmp_path)
