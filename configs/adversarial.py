"""Training against the worst contexts found, from the weights of a model trained on random ones.

    python -m icl_dro.main --config=configs/adversarial.py[:large|:solver]

The run ends with random perturbations; `configs/studies/attack.py` measures the worst case.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets

PROBLEM = {
    "perturbation.name": "adversarial",
    "perturbation.epsilon": 0.1,
    "perturbation.rho": 1.0,
    "curriculum.fraction": 0.0,
    "train.queries": 8,
    "train.length_power": 8.0,
    "train.error_power": 0.25,
}
RUNS = {
    "small": {
        "task.dim": 5,
        "task.rows": 20,
        "model.name": "plain",
        "model.layers": 10,
        "model.width": 32,
        "model.context": "full",
        "train.steps": 2000,
        "train.batch_size": 32,
        "train.learning_rate": 0.0025,
        "train.extra_rows": 4,
        "train.stretched": 0.05,
        "train.start_from": "linear_tvw_small",
    },
    "large": presets.PRESETS["large"]
    | {
        "train.steps": 7500,
        "train.learning_rate": 0.0015,
        "train.start_from": "linear_tvw_large",
    },
    "solver": presets.PRESETS["solver"]
    | {
        "task.dim": 5,
        "task.rows": 20,
        "train.steps": 2400,
        "train.learning_rate": 0.0025,
        "train.start_from": "linear_mixed_solver",
    },
}


def get_config(preset: str = "small") -> ConfigDict:
    return base.config(f"linear_adversarial_{preset}", presets.find(preset, RUNS) | PROBLEM)
