"""Each model's error over the Bayes reference's, and the calibration of its probabilities.

    python -m icl_dro.main --config=configs/studies/bayes.py

It says first what it will train, and for how long. The findings are in `docs/solver.md`.
"""

from ml_collections import ConfigDict

from icl_dro import config


def get_config(preset: str = "solver") -> ConfigDict:
    return config.study("bayes", preset)
