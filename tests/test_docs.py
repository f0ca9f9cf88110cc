"""The manual's examples, run as they stand."""

import json
import math
import re
import shlex

import numpy as np
import pytest

import icl_dro
from icl_dro.evaluation import tuning
from icl_dro.runs import stock
from icl_dro.runs.identity import flags_for
from icl_dro.runs.store import exports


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


def test_the_readme_example_sees_through_a_bad_row(root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = example(root / "README.md")
    assert abs(names["prediction"] - names["x_query"] @ names["w"]).max() < 1
    assert (names["low"] < names["prediction"]).all() and (
        names["prediction"] < names["high"]
    ).all()
    assert names["suspects"].tolist() == [4]


def example(path, index=0, **names):
    exec(blocks(path, "python")[index], names)
    return names


def test_the_readme_regressor_flags_a_wrong_row(root):
    x = np.random.default_rng(0).normal(size=(40, 3))
    y = x.sum(1) + 0.1 * np.sin(np.arange(40)) + 9 * (np.arange(40) == 7)
    model = example(root / "README.md", 1, X=x, y=y, X_new=x[:2])["model"]
    assert np.flatnonzero(model.outlier_probability_ > 0.5).tolist() == [7]


@pytest.mark.slow
def test_the_tutorial_runs_with_less_training(root, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tuning, "SEARCH_FACTORS", ())
    code = "\n".join(blocks(root / "docs/tutorial.md", "python"))
    for usual, less in {"layers=4": "layers=1", "steps=2000": "steps=100", "4096": "256"}.items():
        assert usual in code
        code = code.replace(usual, less)
    exec(code, names := {})
    errors = names["report"].table().error
    assert errors["screened"] < errors["ridge"] and errors["ours"] < 1
    assert (names["bad_y"] != names["y"]).sum() == 1
    assert (tmp_path / "mine.png").exists() and (tmp_path / "mine.json").exists()


def pages(root):
    return [*root.glob("*.md"), *root.glob("docs/*.md")]


def test_every_linked_figure_is_the_one_in_its_results_file(root):
    """A link's title is a path in the file. A band is read at its end, or at the place after @."""
    checked = 0
    for page in pages(root):
        links = re.findall(r'\[([^\]]+)\]\((\S+\.json) "([^"@]+)@?(\d*)"\)', page.read_text())
        for text, file, path, place in links:
            value = json.loads((page.parent / file).read_text())
            for key in path.split("/"):
                value = value[int(key) if isinstance(value, list) else key]
            band = isinstance(value, dict)
            held = (
                [value[p][int(place or -1)] for p in ("mean", "low", "high") if p in value]
                if band
                else [value]
            )
            printed = re.findall(r"-?\d+\.?(\d*)", text)
            expected = [f"{v:.{len(digits)}f}" for v, digits in zip(held, printed, strict=False)]
            assert re.findall(r"-?\d+\.?\d*", text) == expected, (page.name, path)
            checked += 1
    assert checked > 50


def test_every_link_leads_to_a_file_and_a_heading(root):
    for page in pages(root):
        for file, anchor in re.findall(r"\]\((?!http)([^\s)#]*)#?([^\s)]*)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
                assert anchor in slugs, (page.name, file, anchor)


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


def test_the_classification_example_beats_a_coin(root, monkeypatch):
    monkeypatch.setattr(tuning, "SEARCH_FACTORS", ())
    assert example(root / "docs/problems.md")["report"].table().error.max() < np.log(2) - 0.1


def test_the_catalogue_has_every_export_with_the_flags_that_train_it(root):
    rows = re.findall(
        r"(?m)^\| `(\w+)` \|.*\| `--config=(.*)` \|$", (root / "docs/models.md").read_text()
    )
    folders = {path.name.partition("_seed")[0] for path in (root / "results/models").iterdir()}
    assert {name for name, _ in rows} == folders
    for name, flags in rows:
        config, *changes = flags.split()
        saved = exports.describe(root / "results/models" / name).settings
        assert flags_for(saved, stock.settings(config)) == changes


@pytest.mark.slow
def test_the_references_example_lowers_its_error(root):
    first, *_, last = example(root / "docs/reference.md")["errors"]
    assert last < first


@pytest.mark.slow
def test_the_decisions_page_goes_from_a_cost_to_a_rule_that_beats_ridge(root, monkeypatch):
    monkeypatch.chdir(root)
    monkeypatch.setattr(tuning, "SEARCH_FACTORS", ())
    assert example(root / "docs/decisions.md")["weights"][1] > 0.5
    code = blocks(root / "docs/decisions.md", "python")[1]
    exec(code.replace("steps=1000", "steps=300").replace("2048", "512"), names := {})
    errors = names["report"].table().error
    assert errors["rule"] < errors["ridge"]


def test_the_table_of_figures_has_every_study_with_its_minutes(root):
    pattern = r"(?m)^\| \[.*\| `(\w+/\w+)` \| (\d+) \| ?(\d*) \|$"
    rows = re.findall(pattern, (root / "docs/studies.md").read_text())
    paths = [p for p in root.glob("results/*/*.json") if p.parent.name != "benchmarks"]
    assert sorted(name for name, *_ in rows) == sorted(f"{p.parent.name}/{p.stem}" for p in paths)
    for name, training, measuring in rows:
        results = json.loads((root / f"results/{name}.json").read_text())
        seconds = sum(model["training"]["seconds"] for model in results["models"].values())
        assert int(training) == math.ceil(seconds / 60), name
        assert int(measuring or 0) == math.ceil(results["seconds"].get("measuring", 0) / 60), name
