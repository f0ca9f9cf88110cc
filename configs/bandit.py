"""A policy with the best mean reward, from a log that may be corrupted.

    python -m icl_dro.main --config=configs/bandit.py

`--config.task.options=radius=0.2` trains for the worst mean reward in a KL ball instead.
`docs/decisions.md` has the regrets to expect.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets

RUN = {
    "task.name": "bandit",
    "task.dim": 7,
    "task.rows": 101,
    "perturbation.name": "drawn",
    "perturbation.epsilon": 0.2,
    "perturbation.rho": 1.5,
    "perturbation.outliers": "gross",
    "model.name": "equivariant",
    "model.layers": 4,
    "model.width": 16,
    "model.hidden": 16,
    "model.options": "by_column=False",
    "train.steps": 3500,
    "train.batch_size": 12,
    "train.learning_rate": 0.006,
    "train.warmup_steps": 30,
    "train.decay_fraction": 0.7,
    "train.weight_decay": 0.03,
    "train.length_power": 4.0,
    "train.queries": 39,
    "train.checkpoint_every": 875,
    "eval.tasks": 1024,
    "eval.tuning_tasks": 256,
    "eval.lengths": 1,
    "eval.every": 1750,
}


def get_config(preset: str = "equivariant") -> ConfigDict:
    return base.config("bandit", presets.only(preset, "equivariant", RUN))
