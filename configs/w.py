"""Linear regression under the W perturbation."""

from ml_collections import ConfigDict

from icl_dro import config


def get_config(preset: str = "small") -> ConfigDict:
    return config.experiment(preset, rho=1.0)
