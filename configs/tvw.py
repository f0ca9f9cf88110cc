"""Linear regression under the TVW perturbation.

python -m icl_dro.main --config=configs/tvw.py[:small|:quick|:large|:solver|:paper]
"""

from ml_collections import ConfigDict

from icl_dro import config


def get_config(preset: str = "equivariant") -> ConfigDict:
    run = config.experiment(preset, epsilon=0.05, rho=0.5)

    return run
