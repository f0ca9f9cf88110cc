"""Linear regression under the TVW perturbation.

    python -m icl_dro.main --config=configs/tvw.py[:large|:solver|:paper]

`small` takes about three minutes on two cores.
Its error is 0.060 (Cauchy 0.070).
"""

from ml_collections import ConfigDict

from icl_dro import config


def get_config(preset: str = "small") -> ConfigDict:
    return config.experiment(preset, epsilon=0.05, rho=0.5)
