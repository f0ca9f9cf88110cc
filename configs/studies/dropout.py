"""Section 5's claim that attention dropout helps when the inputs shift.

    python -m icl_dro.main --config=configs/studies/dropout.py[:long|:paper]

It says first what it will train, and for how long. The findings are in `docs/reproduction.md`.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets

SHIFTS = {"input_scale": (0.5, 1.0, 1.5, 2.0, 3.0), "input_shift": (0.0, 1.0, 2.0, 3.0)}


def get_config(preset: str = "small") -> ConfigDict:
    seeds = 2 if preset in ("small", "quick", "long") else 1
    return base.study("dropout", preset, presets.find(preset), seeds=seeds, rate=0.1, **SHIFTS)
