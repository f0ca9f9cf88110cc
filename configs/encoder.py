"""The encoder of Mroueh (2023), trained on the few-shot risk.

    python -m icl_dro.main --config=configs/encoder.py[:large] [--config.task.pool=256]

The contexts are clean unless a radius is set. Its times and errors are in `docs/theory.md`.
"""

from ml_collections import ConfigDict

from icl_dro import config


def get_config(preset: str = "small") -> ConfigDict:
    return config.experiment(preset, recipe="encoder")
