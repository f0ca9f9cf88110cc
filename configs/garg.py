"""The problem of Garg et al. (2022): linear functions with isotropic inputs and no noise.

    python -m icl_dro.main --config=configs/garg.py[:small|:paper]

`configs/studies/garg.py` sets a model of this problem beside their published errors.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets

PROBLEM = {
    "task.noise": 0.0,
    "task.inputs": "isotropic",
    "eval.baselines": "zero,ols,nearest_neighbours,averaging",
}
RUNS = {
    "large": {
        "task.dim": 20,
        "task.rows": 41,
        "model.name": "plain",
        "model.layers": 10,
        "model.width": 64,
        "model.context": "full",
        "train.steps": 30_000,
        "train.batch_size": 16,
        "train.learning_rate": 0.003,
        "train.momentum": 0.95,
        "train.weight_decay": 0.03,
        "train.length_power": 4.0,
        "train.extra_rows": 8,
        "train.balance": 0.75,
        "curriculum.fraction": 0.06,
        "curriculum.first_dim_share": 0.2,
        "eval.lengths": 8,
        "eval.every": 3000,
    },
    "quick": presets.PRESETS["quick"] | {"task.rows": 11},
    "small": presets.PRESETS["small"] | {"task.rows": 11},
    "equivariant": presets.PRESETS["equivariant"] | {"task.rows": 41},
    "paper": presets.PRESETS["paper"] | {"task.rows": 41},
}


def get_config(preset: str = "large") -> ConfigDict:
    return base.config(f"linear_garg_{preset}", presets.find(preset, RUNS) | PROBLEM)
