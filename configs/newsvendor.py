"""Order quantities for an unknown demand, from rows that may be corrupted.

    python -m icl_dro.main --config=configs/newsvendor.py

`docs/decisions.md` has the regrets to expect.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets

RUN = {
    "task.name": "newsvendor",
    "task.dim": 20,
    "task.rows": 40,
    "task.noise": 0.25,
    "task.most_noise": 2.0,
    "perturbation.name": "drawn",
    "perturbation.epsilon": 0.2,
    "perturbation.rho": 1.5,
    "model.name": "equivariant",
    "model.layers": 8,
    "model.width": 32,
    "train.steps": 12_000,
    "train.batch_size": 16,
    "train.learning_rate": 0.004,
    "train.warmup_steps": 30,
    "train.decay_fraction": 0.7,
    "train.weight_decay": 0.1,
    "train.clip_each": 1.0,
    "train.length_power": 4.0,
    "train.extra_rows": 8,
    "train.balance": 0.5,
    "train.stretched": 0.1,
    "train.sizes": "20x40,5x20",
    "train.checkpoint_every": 2000,
    "curriculum.keep_variance": False,
    "curriculum.smaller_share": 0.1,
    "eval.lengths": 1,
    "eval.every": 4000,
}


def get_config(preset: str = "equivariant") -> ConfigDict:
    return base.config("newsvendor", presets.only(preset, "equivariant", RUN))
