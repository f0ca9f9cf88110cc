"""One model for every radius, trained against a long attack whose bad rows hide one another.

    python -m icl_dro.main --config=configs/minimax.py

Its times and errors are in `docs/robustness.md`.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets

RUN = {
    "task.dim": 20,
    "task.rows": 40,
    "perturbation.name": "pursuing",
    "perturbation.epsilon": 0.3,
    "perturbation.rho": 2.0,
    "perturbation.attack_steps": 50,
    "model.name": "group_minimax",
    "model.layers": 4,
    "model.width": 32,
    "model.hidden": 48,
    "train.steps": 3600,
    "train.batch_size": 16,
    "train.learning_rate": 0.0025,
    "train.queries": 8,
    "train.length_power": 8.0,
    "train.sizes": "5x20,20x40",
    "train.start_from": "linear_minimax_start_solver",
    "train.checkpoint_every": 200,
    "eval.tasks": 2048,
    "eval.lengths": 1,
    "eval.every": 9600,
}


def get_config(preset: str = "solver") -> ConfigDict:
    return base.config("linear_minimax_solver", presets.only(preset, "solver", RUN))
