"""One model for unknown perturbations: each task draws its outlier kind, radii and noise.

    python -m icl_dro.main --config=configs/mixed.py

Its times and errors are in `docs/solver.md`.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets

PROBLEM = {
    "task.noise": 0.1,
    "task.most_noise": 2.0,
    "perturbation.name": "mixed",
    "perturbation.epsilon": 0.3,
    "perturbation.rho": 2.0,
}
RUNS = {
    "solver": {
        "task.dim": 20,
        "task.rows": 40,
        "model.name": "solver",
        "model.layers": 4,
        "model.width": 32,
        "model.hidden": 48,
        "train.steps": 6000,
        "train.batch_size": 32,
        "train.learning_rate": 0.005,
        "train.queries": 16,
        "train.error_power": 0.25,
        "train.length_power": 3.0,
        "train.sizes": "20x40,10x40,20x40,5x40",
        "eval.tasks": 2048,
        "eval.lengths": 8,
    },
}


def get_config(preset: str = "solver") -> ConfigDict:
    return base.config(f"linear_mixed_{preset}", presets.find(preset, RUNS) | PROBLEM)
