"""The mixed model against the matched ones and the oracle, and at sizes that it never saw.

    python -m icl_dro.main --config=configs/studies/mixed.py

It says first what it will train, and for how long. The findings are in `docs/solver.md`.
"""

from ml_collections import ConfigDict

from icl_dro import config


def get_config(preset: str = "solver") -> ConfigDict:
    return config.study("mixed", preset)
