"""Theorem 4 and Proposition 3: seen and unseen tasks, by the size of the pool.

    python -m icl_dro.main --config=configs/studies/diversity.py

It says first what it will train, and for how long. The findings are in `docs/theory.md`.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets

POOLS = (4, 32, 256, 2048)


def get_config(preset: str = "small") -> ConfigDict:
    return base.study("diversity", preset, presets.find(preset), pools=POOLS, distance_tasks=32)
