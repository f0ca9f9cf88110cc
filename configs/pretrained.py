"""One model for any class, any size and any corruption.

    python -m icl_dro.main --config=configs/pretrained.py --half_precision

`docs/pretrained.md` has its time and its errors.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets

# The steps take these in turn. Few have many rows, since a solve costs their cube.
SIZES = ["21x48"] * 9 + ["6x32"] * 5 + ["8x112/2"] * 2 + ["50x160/4"] * 2 + ["6x320/8", "50x501/16"]
RUN = {
    "task.name": "broad",
    "task.dim": 21,
    "task.rows": 48,
    "perturbation.name": "assorted",
    "perturbation.epsilon": 0.3,
    "perturbation.rho": 1.5,
    "model.name": "generalist",
    "model.layers": 8,
    "model.width": 64,
    "model.heads": 2,
    "model.hidden": 64,
    "train.steps": 32_000,
    "train.batch_size": 32,
    "train.learning_rate": 0.0025,
    "train.momentum": 0.95,
    "train.warmup_steps": 100,
    "train.decay_fraction": 0.6,
    "train.weight_decay": 0.03,
    "train.clip_each": 8.0,
    "train.length_power": 1.0,
    "train.extra_rows": 15,
    "train.balance": 0.75,
    "train.stretched": 0.5,
    "train.sizes": ",".join(SIZES),
    "train.checkpoint_every": 500,
    "curriculum.smaller_share": 0.45,
    "eval.tasks": 512,
    "eval.lengths": 1,
    "eval.every": 4000,
    "eval.baselines": "zero",
}


def get_config(preset: str = "generalist") -> ConfigDict:
    return base.config("pretrained", presets.only(preset, "generalist", RUN))
