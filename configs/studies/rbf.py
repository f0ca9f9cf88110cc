"""Figure 3: RBF functions under the three perturbations.

    python -m icl_dro.main --config=configs/studies/rbf.py[:PRESET]

It says first what it will train, and for how long. The findings are in `docs/reproduction.md`.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets

# A `large` model takes half an hour, so each trains on from the linear one.
BUDGETS = {
    "large": {
        "train.start_from": "linear_{kind}_large",
        "train.steps": 3000,
        "train.learning_rate": 0.002,
        "curriculum.fraction": 0.0,
        "eval.tasks": 6400,
        "eval.lengths": 4,
        "eval.tuning_tasks": 1024,
    },
}


def get_config(preset: str = "small") -> ConfigDict:
    fields = presets.find(preset, task="rbf") | BUDGETS.get(preset, {})
    return base.study("rbf", preset, fields, kinds=("tv", "w", "tvw"))
