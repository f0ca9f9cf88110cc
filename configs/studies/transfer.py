"""Theorems 1 and 3: the lifted distance against the loss under a shift of tasks.

    python -m icl_dro.main --config=configs/studies/transfer.py

It says first what it will train, and for how long. The findings are in `docs/theory.md`.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets

SHIFTS = {
    "tv": (0.05, 0.1, 0.2),
    "w": (0.5, 1.0, 2.0),
    "noise": (1.0, 2.0),
    "scale": (1.25, 2.0),
    "offset": (0.25, 1.0, 3.0),
}


def get_config(preset: str = "small") -> ConfigDict:
    return base.study("transfer", preset, presets.find(preset), shifts=SHIFTS, distance_tasks=32)
