import sys

import numpy as np
import pandas as pd

from benchmarks import cells
from icl_dro.core import formats


def test_a_result_on_a_users_tables_does_not_name_their_folder(tmp_path, monkeypatch):
    folder, out = tmp_path / "private_project", tmp_path / "cells.json"
    folder.mkdir()
    rng = np.random.default_rng(0)
    values = rng.normal(size=(60, 2)) @ rng.normal(size=(2, 4)) + 0.1 * rng.normal(size=(60, 4))
    pd.DataFrame(values).to_csv(folder / "plants.csv", index=False)
    typed = [str(folder), f"--out={out}"]
    monkeypatch.setattr(sys, "argv", ["cells.py", *typed])
    monkeypatch.setattr(sys, "orig_argv", ["python", "-m", "benchmarks.cells", *typed])
    monkeypatch.setattr(cells, "SEEDS", 2)

    cells.main()

    assert formats.read("results", out)["command"] == "python -m benchmarks.cells FOLDER"
    assert "private_project" not in out.read_text()
