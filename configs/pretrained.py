"""One model for any class, any size and any corruption.

    python -m icl_dro.main --config=configs/pretrained.py --half_precision

`docs/pretrained.md` has its time and its errors.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets

RUN = {
    "task.name": "broad",
    "task.dim": 22,
    "task.rows": 64,
    "perturbation.name": "assorted",
    "perturbation.epsilon": 0.3,
    "perturbation.rho": 1.5,
    "model.name": "generalist",
    "model.layers": 6,
    "model.width": 64,
    "model.heads": 2,
    "model.hidden": 64,
    "train.steps": 8400,
    "train.batch_size": 32,
    "train.learning_rate": 0.003,
    "train.momentum": 0.95,
    "train.warmup_steps": 100,
    "train.decay_fraction": 0.4,
    "train.weight_decay": 0.03,
    "train.length_power": 1.0,
    "train.extra_rows": 16,
    "train.balance": 0.75,
    "train.stretched": 0.5,
    "train.sizes": "22x64,22x64,22x64,22x64,22x64,22x64,22x64,50x160/4,50x160/4,50x501/16",
    "train.checkpoint_every": 250,
    "curriculum.smaller_share": 0.6,
    "eval.tasks": 512,
    "eval.lengths": 1,
    "eval.every": 2000,
    "eval.baselines": "zero",
}


def get_config(preset: str = "generalist") -> ConfigDict:
    return base.config("pretrained", presets.only(preset, "generalist", RUN))
