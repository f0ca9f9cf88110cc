"""Linear regression in a ball of the Sinkhorn divergence.

    python -m icl_dro.main --config=configs/sinkhorn.py[:PRESET]

Its errors are in `docs/robustness.md`.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets

PROBLEM = {"perturbation.name": "sinkhorn", "perturbation.rho": 1.0}
RUNS = {
    "small": {
        "task.dim": 5,
        "task.rows": 20,
        "model.name": "plain",
        "model.layers": 10,
        "model.width": 32,
        "model.context": "full",
        "train.steps": 8000,
        "train.batch_size": 32,
        "train.learning_rate": 0.005,
        "train.length_power": 4.0,
        "train.extra_rows": 4,
        "train.stretched": 0.05,
        "curriculum.fraction": 0.1,
    },
}


def get_config(preset: str = "small") -> ConfigDict:
    return base.config(f"linear_sinkhorn_{preset}", presets.find(preset, RUNS) | PROBLEM)
