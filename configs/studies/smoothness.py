"""Slopes of models trained on clean and on perturbed contexts.

    python -m icl_dro.main --config=configs/studies/smoothness.py

It says first what it will train, and for how long. The findings are in `docs/theory.md`.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets


def get_config(preset: str = "small") -> ConfigDict:
    return base.study(
        "smoothness", preset, presets.find(preset), search_steps=50, distance_tasks=32
    )
