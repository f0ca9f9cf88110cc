"""Figures 7 and 8: models tested at half and at twice their training radii.

    python -m icl_dro.main --config=configs/studies/radius.py[:long|:paper]

It says first what it will train, and for how long. The findings are in `docs/reproduction.md`.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets

# A `large` model takes half an hour, so each trains on from the linear one.
BUDGETS = {
    "large": {
        "train.start_from": "linear_{kind}_large",
        "train.steps": 1500,
        "train.learning_rate": 0.001,
        "curriculum.fraction": 0.0,
        "eval.tasks": 6400,
        "eval.lengths": 4,
        "eval.tuning_tasks": 1024,
    },
}


def get_config(preset: str = "small") -> ConfigDict:
    fields = presets.find(preset) | BUDGETS.get(preset, {})
    own = {"kinds": ("tv", "w", "tvw"), "weaker": 0.5, "stronger": 2.0}
    return base.study("radius", preset, fields, seeds=2 if preset == "long" else 1, **own)
