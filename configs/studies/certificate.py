"""The certificates' width, error and coverage under attack.

    python -m icl_dro.main --config=configs/studies/certificate.py

It says first what it will train, and for how long. The findings are in `docs/robustness.md`.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets

OWN = {
    "replaced": (0, 1, 2, 3),
    "tasks": 128,
    "slow_tasks": 32,  # On the others, slow methods get only the attacks found against ridge.
    "effort": {"proposals": 24, "restarts": 1, "steps": 10, "search": 1},
}


def get_config(preset: str = "small") -> ConfigDict:
    return base.study("certificate", preset, presets.find(preset), **OWN)
