"""The examples of docs/tables.md, run as they stand."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from icl_dro.tabular.command.main import main


@pytest.fixture
def blocks(root, tmp_path, monkeypatch, unchecked_shapes):
    shutil.copytree(root / "docs/example", tmp_path / "docs/example")
    monkeypatch.chdir(tmp_path)
    page = (root / "docs/tables.md").read_text(encoding="utf-8")
    return lambda language: re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)


@pytest.mark.parametrize(("index", "written"), [(0, "rents.csv"), (1, "cleaned.csv")])
def test_the_command_prints_what_the_guide_shows(blocks, capsys, index, written):
    main(shlex.split(blocks("bash")[index].replace("\\\n", ""))[3:])
    assert capsys.readouterr() == (blocks("text")[index], "")
    assert Path(written).exists()


def test_the_python_example_finds_the_three_planted_mistakes(blocks):
    exec(blocks("python")[0], names := {})
    assert names["suspects"].id.tolist() == [112, 128, 145]
    exec(blocks("python")[1], names)
    cells = names["found"].suspects.sort_values("row")[["row", "column"]].to_numpy().tolist()
    assert cells == [[112, "rent"], [128, "area"], [145, "rent"]]
