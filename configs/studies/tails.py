"""Does a model ever diverge? Its worst task in a million, beside its mean.

    python -m icl_dro.main --config=configs/studies/tails.py

It says first what it will train, and for how long. The findings are in `docs/reproduction.md`.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets

PROTOCOL = {"eval.tasks": 1_000_000, "eval.lengths": 1}


def get_config(preset: str = "equivariant") -> ConfigDict:
    return base.study(
        "tails",
        preset,
        presets.find(preset) | PROTOCOL,
        problems=("tv", "w", "tvw", "labels"),
        baselines="zero",
        bare=False,
    )
