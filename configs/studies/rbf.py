"""Figure 3: RBF functions under the three perturbations.

    python -m icl_dro.main --config=configs/studies/rbf.py[:large|:solver|:paper]

It says first what it will train, and for how long. Verdicts are in `docs/reproduction.md`.
"""

from ml_collections import ConfigDict

from icl_dro import config


def get_config(preset: str = "small") -> ConfigDict:
    return config.study("rbf", preset)
