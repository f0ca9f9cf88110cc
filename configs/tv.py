"""Linear regression under the TV perturbation.

python -m icl_dro.main --config=configs/tv.py[:small|:quick|:large|:solver|:paper]
"""

from ml_collections import ConfigDict

from icl_dro import config


def get_config(preset: str = "equivariant") -> ConfigDict:
    run = config.experiment(preset, epsilon=0.1)
    return run
