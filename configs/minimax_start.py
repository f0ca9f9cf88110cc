"""The first part of the minimax solver's training, against a short attack whose radii it is given.

    python -m icl_dro.main --config=configs/minimax_start.py

It takes about 22 minutes on one core, and `configs/minimax.py` goes on from it.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets

RUN = {
    "task.dim": 20,
    "task.rows": 40,
    "perturbation.name": "any_radii",
    "perturbation.epsilon": 0.3,
    "perturbation.rho": 2.0,
    "perturbation.attack_steps": 6,
    "model.name": "minimax",
    "model.layers": 4,
    "model.width": 32,
    "model.hidden": 48,
    "train.steps": 9600,
    "train.batch_size": 16,
    "train.learning_rate": 0.0025,
    "train.queries": 8,
    "train.length_power": 8.0,
    "train.sizes": "5x20,5x20,5x20,20x40",
    "train.start_from": "linear_mixed_solver",
    "eval.tasks": 2048,
    "eval.lengths": 1,
    "eval.every": 9600,
}


def get_config(preset: str = "solver") -> ConfigDict:
    return base.config("linear_minimax_start_solver", presets.only(preset, "solver", RUN))
