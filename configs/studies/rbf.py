"""Figure 3: RBF functions under the three perturbations.

    python -m icl_dro.main --config=configs/studies/rbf.py[:large|:paper]

`docs/reproduction.md` has the result and the run time.
"""

from ml_collections import ConfigDict

from icl_dro import config


def get_config(preset: str = "small") -> ConfigDict:
    return config.study("rbf", preset)
