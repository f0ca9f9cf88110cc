"""Linear regression under the TV perturbation.

    python -m icl_dro.main --config=configs/tv.py[:large|:solver|:paper]

`small` takes under three minutes on two cores.
Its error is 0.059 (Cauchy 0.096), and 0.034 at `large` (Cauchy 0.138).
"""

from ml_collections import ConfigDict

from icl_dro import config


def get_config(preset: str = "small") -> ConfigDict:
    return config.experiment(preset, epsilon=0.1)
