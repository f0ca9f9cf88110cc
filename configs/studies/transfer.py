"""Theorems 1 and 3: the lifted distance against the loss under a shift of tasks.

    python -m icl_dro.main --config=configs/studies/transfer.py

It says first what it will train, and for how long. The findings are in `docs/theory.md`.
"""

from ml_collections import ConfigDict

from icl_dro import config


def get_config(preset: str = "small") -> ConfigDict:
    return config.study("transfer", preset)
