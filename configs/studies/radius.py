"""Figures 7 and 8: models tested at half and at twice their training radii.

    python -m icl_dro.main --config=configs/studies/radius.py[:long|:paper]

It says first what it will train, and for how long. The findings are in `docs/reproduction.md`.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets


def get_config(preset: str = "small") -> ConfigDict:
    own = {"kinds": ("tv", "w", "tvw"), "weaker": 0.5, "stronger": 2.0}
    seeds = 2 if preset == "long" else 1
    return base.study("radius", preset, presets.find(preset), seeds=seeds, **own)
