"""Every model under every ambiguity set and outlier kind.

    python -m icl_dro.main --config=configs/studies/ambiguity.py

It says first what it will train, and for how long. The findings are in `docs/robustness.md`.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets

PROTOCOL = {"eval.tasks": 12_800, "eval.lengths": 1}
OUTLIERS = ("task", "labels", "leverage", "gross", "flipped")


def get_config(preset: str = "small") -> ConfigDict:
    return base.study("ambiguity", preset, presets.find(preset) | PROTOCOL, outliers=OUTLIERS)
