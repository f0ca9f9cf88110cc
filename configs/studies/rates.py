"""Lemma 1 and Theorem 2: how W1 and the k-shot risk fall with k.

    python -m icl_dro.main --config=configs/studies/rates.py

It says first what it will train, and for how long. The findings are in `docs/theory.md`.
"""

from ml_collections import ConfigDict

from icl_dro import config


def get_config(preset: str = "small") -> ConfigDict:
    return config.study("rates", preset)
