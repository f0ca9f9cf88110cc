"""Figures 7 and 8: models tested at half and at twice their training radii.

    python -m icl_dro.main --config=configs/studies/radius.py[:large|:paper]

`docs/reproduction.md` has the result and the run time.
"""

from ml_collections import ConfigDict

from icl_dro import config


def get_config(preset: str = "small") -> ConfigDict:
    return config.study("radius", preset)
