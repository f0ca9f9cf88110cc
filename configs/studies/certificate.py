"""The certificates' width, error and coverage under attack.

    python -m icl_dro.main --config=configs/studies/certificate.py

It says first what it will train, and for how long. The findings are in `docs/robustness.md`.
"""

from ml_collections import ConfigDict

from icl_dro import config


def get_config(preset: str = "small") -> ConfigDict:
    return config.study("certificate", preset)
