"""Policies for the mean reward and for the worst one in a KL ball, each scored on both.

    python -m icl_dro.main --config=configs/studies/bandit.py

It says first what it will train, and for how long. The findings are in `docs/decisions.md`.
"""

from ml_collections import ConfigDict

from icl_dro.configs import bandit, base, presets

CASES = (  # Epsilon, rho, and what a replaced row holds.
    (0.0, 0.0, "task"),
    (0.1, 0.0, "gross"),
    (0.1, 0.0, "task"),
    (0.0, 1.0, "task"),
    (0.05, 0.5, "task"),
)


def get_config(preset: str = "equivariant") -> ConfigDict:
    fields = presets.only(preset, "equivariant", bandit.RUN)
    return base.study("bandit", preset, fields, seeds=2, cases=CASES, radius=0.2)
