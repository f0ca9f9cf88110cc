"""Does a model ever diverge? Its worst task in a million, beside its mean.

    python -m icl_dro.main --config=configs/studies/tails.py

It says first what it will train, and for how long. The findings are in `docs/reproduction.md`.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets

PROTOCOL = {"eval.tasks": 1_000_000, "eval.lengths": 1}
CASES = (  # The config that trained the model, that of the problem, and the most tasks.
    ("tv", "tv", 1_000_000),
    ("labels", "labels", 1_000_000),
    ("w", "tv", 102_400),
)


def get_config(preset: str = "equivariant") -> ConfigDict:
    fields = presets.find(preset) | PROTOCOL
    return base.study("tails", preset, fields, cases=CASES, baselines="zero", bare=False)
