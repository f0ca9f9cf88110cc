"""Figure 2: linear functions under the three perturbations.

    python -m icl_dro.main --config=configs/studies/linear.py[:large|:paper]

`docs/reproduction.md` has the result and the run time.
"""

from ml_collections import ConfigDict

from icl_dro import config


def get_config(preset: str = "small") -> ConfigDict:
    return config.study("linear", preset, seeds=3 if preset == "small" else 1)
