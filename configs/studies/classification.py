"""Binary classification with flipped labels, replaced rows and moves.

    python -m icl_dro.main --config=configs/studies/classification.py

It says first what it will train, and for how long. The findings are in `docs/problems.md`.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets

PROTOCOL = {"eval.tasks": 12_800, "eval.lengths": 1, "eval.tuning_tasks": 4096}


def get_config(preset: str = "small") -> ConfigDict:
    return base.study(
        "classification", preset, presets.find(preset, task="logistic") | PROTOCOL, seeds=2
    )
