"""The model inside `icl_dro.InContextRegressor`: solver attention on a prior over dirty tables.

    python -m icl_dro.main --config=configs/tabular.py

Its time, its errors and how to ship new weights are in `docs/model-card.md`.
"""

from ml_collections import ConfigDict

from icl_dro import config


def get_config(preset: str = "solver") -> ConfigDict:
    return config.experiment(preset, recipe="tabular")
