"""Linear regression in a ball of the maximum mean discrepancy.

    python -m icl_dro.main --config=configs/mmd.py[:large|:paper]

Its errors are in `docs/robustness.md`.
"""

from ml_collections import ConfigDict

from icl_dro import config


def get_config(preset: str = "small") -> ConfigDict:
    return config.experiment(preset, recipe="mmd")
