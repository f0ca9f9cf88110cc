"""Three groups with different functions and sizes. `ball` names the risk that is trained for.

    python -m icl_dro.main --config=configs/subpopulation.py --config.task.options="ball='cvar'"

Three of the d columns mark a row's group. `docs/problems.md` has the risks and the errors.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets

PROBLEM = {
    "task.name": "subpopulations",
    "curriculum.fraction": 0.0,
    "train.queries": 12,
    "train.length_power": 8.0,
    "train.error_power": 1.0,
}
RUNS = {
    "small": {
        "task.dim": 8,
        "task.rows": 40,
        "model.name": "plain",
        "model.layers": 10,
        "model.width": 32,
        "model.context": "full",
        "train.steps": 8000,
        "train.batch_size": 32,
        "train.learning_rate": 0.005,
        "train.extra_rows": 4,
        "train.stretched": 0.05,
    },
    "quick": presets.PRESETS["quick"] | {"task.dim": 8, "task.rows": 40},
    "large": presets.PRESETS["large"] | {"task.dim": 23, "task.rows": 80},
}


def get_config(preset: str = "small") -> ConfigDict:
    return base.config(f"subpopulations_mean_{preset}", presets.find(preset, RUNS) | PROBLEM)
