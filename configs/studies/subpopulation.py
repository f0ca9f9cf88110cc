"""Groups of unequal size: the mean risk against the worst one.

    python -m icl_dro.main --config=configs/studies/subpopulation.py

It says first what it will train, and for how long. The findings are in `docs/problems.md`.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets, subpopulation
from icl_dro.core.risk_measures import RISKS

PROTOCOL = {"eval.tasks": 6400, "eval.lengths": 1, "eval.tuning_tasks": 1024}
# A model for a worst case trains on from that for the mean.
FURTHER = {"train": {"steps": 2000, "learning_rate": 5e-3 / 3}}


def get_config(preset: str = "small") -> ConfigDict:
    fields = presets.find(preset, subpopulation.RUNS) | subpopulation.PROBLEM | PROTOCOL
    return base.study("subpopulation", preset, fields, seeds=2, risks=tuple(RISKS), further=FURTHER)
