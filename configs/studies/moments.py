"""Figure 5: mean and variance estimation under TV.

    python -m icl_dro.main --config=configs/studies/moments.py[:long|:paper]

It says first what it will train, and for how long. The findings are in `docs/reproduction.md`.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets

# Moments need no iteration, and so little depth, but room for the 2 d sums.
BUDGETS: dict[str, presets.Changes] = {
    "long": {
        "model.layers": 4,
        "train.steps": 6000,
        "train.batch_size": 32,
        "train.queries": 1,
        "train.length_power": 0.5,
    },
}


def get_config(preset: str = "small") -> ConfigDict:
    fields = presets.find(preset, task="moments") | BUDGETS.get(preset, {})
    return base.study("moments", preset, fields, seeds=2 if preset == "long" else 1)
