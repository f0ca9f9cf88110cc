"""The manual's examples, run as they stand."""

import json
import re
import shlex
import shutil

import pytest

import icl_dro
from icl_dro.tabular import command as tabular


def blocks(path, language):
    return re.findall(rf"```{language}\n(.*?)```", path.read_text(), re.DOTALL)


def test_extending_from_outside_the_package(root, command, tmp_path):
    page = root / "docs/extending.md"
    (tmp_path / "mine.py").write_text("\n".join(blocks(page, "python")))
    flags = [word for word in shlex.split(blocks(page, "bash")[0]) if word.startswith("--config.")]
    command.run(*flags, "--workdir=run", "--config.eval.tasks=512", "--cpu_devices=1", cwd=tmp_path)

    curves = json.loads((tmp_path / "run/results.json").read_text())["curves"]
    assert sum(curves["mine:smoother"]["mean"][4:]) < sum(curves["zero"]["mean"][4:])
    assert len(set(curves["mine:smoother"]["settings"]["bandwidth"])) > 1
    logged = json.loads((tmp_path / "run/metrics.jsonl").read_text().splitlines()[0])
    assert logged["train/replaced_share"] == pytest.approx(0.1, abs=0.04)
    # `mine` cannot be imported from here.
    assert icl_dro.load(tmp_path / "run")([[1, 2]], [3], [[1, 2]]).shape == (1,)


def test_the_readme_example_sees_through_a_bad_row(root, monkeypatch):
    monkeypatch.chdir(root)
    names = example(root / "README.md", 1)
    assert abs(names["prediction"] - names["x_query"] @ names["w"]).max() < 1


def example(path, index=0, **names):
    exec(blocks(path, "python")[index], names)
    return names


def test_the_table_examples_find_the_three_planted_mistakes(root, tmp_path, monkeypatch, capsys):
    shutil.copytree(root / "docs/example", tmp_path / "docs/example")
    monkeypatch.chdir(tmp_path)
    page = root / "docs/tables.md"
    names = example(page)
    assert names["suspects"].id.tolist() == [112, 128, 145]
    brief = example(root / "README.md", X=names["X"], y=names["y"], X_new=names["new"])
    assert (brief["model"].predict(names["new"]) == names["prediction"]).all()

    tabular.main(shlex.split(blocks(page, "bash")[0].replace("\\\n", ""))[3:])
    printed, shown = capsys.readouterr().out.split(), blocks(page, "text")[0].split()
    for word, expected in zip(printed, shown, strict=True):
        assert word == expected or float(word) == pytest.approx(float(expected), rel=0.02)


def test_the_solver_example_names_the_bad_rows(root, monkeypatch):
    monkeypatch.chdir(root)
    assert example(root / "docs/solver.md")["suspects"].tolist() == [7, 30]


def test_the_theory_example_gives_a_true_and_vacuous_bound(root):
    bound = example(root / "docs/theory.md")["bound"]
    assert bound.gap < bound.trivial < bound.sharper
    assert bound.vacuous


def test_the_robustness_example_breaks_least_squares_but_not_its_median(root):
    names = example(root / "docs/robustness.md")
    attacked = names["predict"](names["bad_x"], names["bad_y"], names["x_query"])
    assert (
        abs(attacked - names["target"]).max() > 1 > 5 * abs(names["held"] - names["target"]).max()
    )
    assert ((names["low"] <= names["held"]) & (names["held"] <= names["high"])).all()
