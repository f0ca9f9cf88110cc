"""A check against the errors that Garg et al. (2022) published, which are for the `large` size.

    python -m icl_dro.main --config=configs/studies/garg.py[:paper]

It says first what it will train, and for how long. The findings are in `docs/reproduction.md`.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, garg, presets

# A `large` model takes half an hour, so it trains on from the one for TV.
BUDGETS = {
    "large": {
        "train.start_from": "linear_tv_large",
        "train.steps": 4000,
        "train.learning_rate": 0.002,
        "curriculum.fraction": 0.0,
        "eval.tasks": 6400,
        "eval.lengths": 8,
        "eval.tuning_tasks": 1024,
    },
}


def get_config(preset: str = "large") -> ConfigDict:
    fields = presets.find(preset, garg.RUNS) | garg.PROBLEM | BUDGETS.get(preset, {})
    return base.study(
        "garg",
        preset,
        fields | {"eval.baselines": ""},
        baselines="ols,nearest_neighbours,averaging",
    )
