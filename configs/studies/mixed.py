"""The mixed model against the matched ones and the oracle, and at sizes that it never saw.

    python -m icl_dro.main --config=configs/studies/mixed.py

It says first what it will train, and for how long. The findings are in `docs/solver.md`.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets

PROTOCOL = {"eval.tasks": 12_800, "eval.lengths": 1, "eval.tuning_tasks": 1024}
UNSEEN_SIZES = ((8, 30), (30, 120))  # d and k.


def get_config(preset: str = "solver") -> ConfigDict:
    return base.study(
        "mixed",
        preset,
        presets.find(preset) | PROTOCOL,
        kinds=("tv", "w", "tvw"),
        unseen_sizes=UNSEEN_SIZES,
    )
