"""Lemma 1 and Theorem 2: how W1 and the k-shot risk fall with k.

    python -m icl_dro.main --config=configs/studies/rates.py

It says first what it will train, and for how long. The findings are in `docs/theory.md`.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets

OWN = {
    "lengths": (5, 10, 20, 40, 80),
    "dims": (1, 2, 5),
    "tasks": 128,
    "distance_tasks": 32,  # In each sample between which a lifted distance is measured.
    "reference": 160,  # The rows that stand for a task's law, in a bound and in a risk.
    "risk_reference": 640,
}


def get_config(preset: str = "small") -> ConfigDict:
    return base.study("rates", preset, presets.find(preset), **OWN)
