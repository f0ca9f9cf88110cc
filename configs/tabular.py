"""The model inside `icl_dro.InContextRegressor`: solver attention on a prior over dirty tables.

    python -m icl_dro.main --config=configs/tabular.py

Its time, its errors and how to ship new weights are in `docs/model-card.md`.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets

RUN = {
    "task.name": "tables",
    "task.dim": 16,
    "task.rows": 49,
    "perturbation.epsilon": 0.4,
    "model.name": "solver",
    "model.layers": 4,
    "model.width": 32,
    "model.hidden": 48,
    "train.steps": 12_000,
    "train.batch_size": 32,
    "train.learning_rate": 0.002,
    "train.queries": 24,
    "train.error_power": 0.0,
    # Wide and long tables cost the most, so few steps have them.
    "train.sizes": "3x25,14x49,14x49,3x25,14x49,14x49,44x33,3x25,14x49,14x49,3x25,14x49,8x193",
    # A nearly exact table can have a thousand times the gradient of an ordinary one.
    "train.clip_each": 20.0,
    "train.checkpoint_every": 500,
    "eval.tasks": 2048,
    "eval.lengths": 1,
    "eval.every": 12_000,
    "eval.baselines": "zero,ridge,cauchy,oracle",
}


def get_config(preset: str = "solver") -> ConfigDict:
    return base.config("tables_solver", presets.only(preset, "solver", RUN))
