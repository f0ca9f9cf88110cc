"""Figure 6: attention to replaced rows, by layer and head.

    python -m icl_dro.main --config=configs/studies/attention.py[:large|:paper]

It says first what it will train, and for how long. Verdicts are in `docs/reproduction.md`.
"""

from ml_collections import ConfigDict

from icl_dro import config


def get_config(preset: str = "small") -> ConfigDict:
    return config.study("attention", preset)
