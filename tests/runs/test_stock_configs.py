"""Every field of the stock configs, so that a change to one run is seen to change no other."""

import json
import runpy
from pathlib import Path

import pytest

from icl_dro.runs.settings import Settings

RECORDED = json.loads((Path(__file__).parents[1] / "fixtures/stock_configs.json").read_text())
USUAL = RECORDED.pop("usual")


@pytest.mark.parametrize("config", RECORDED)
def test_a_stock_config_has_its_recorded_fields(root, config):
    file, *preset = config.split(":")
    tree = runpy.run_path(root / f"configs/{file}.py")["get_config"](*preset).to_dict()
    fields = Settings.from_dict(tree).fields()
    assert {name: fields[name] for name in USUAL} == USUAL | RECORDED[config]
