"""Figure 5: mean and variance estimation under TV.

    python -m icl_dro.main --config=configs/studies/moments.py[:large|:paper]

`docs/reproduction.md` has the result and the run time.
"""

from ml_collections import ConfigDict

from icl_dro import config


def get_config(preset: str = "small") -> ConfigDict:
    return config.study("moments", preset)
