"""Portfolio weights from past returns, some of which may be corrupted.

    python -m icl_dro.main --config=configs/portfolio.py

`docs/decisions.md` has the regrets to expect.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets

RUN = {
    "task.name": "portfolio",
    "task.dim": 12,
    "task.rows": 61,
    "perturbation.name": "drawn",
    "perturbation.epsilon": 0.2,
    "perturbation.rho": 1.5,
    "perturbation.outliers": "cell",
    "model.name": "equivariant",
    "model.layers": 6,
    "model.width": 32,
    "model.options": "vectors=8",
    "train.steps": 4500,
    "train.batch_size": 16,
    "train.learning_rate": 0.004,
    "train.warmup_steps": 30,
    "train.decay_fraction": 0.7,
    "train.weight_decay": 0.03,
    "train.length_power": 0.5,
    "train.queries": 1,
    "train.sizes": "12x61,12x61,12x61,30x101/4,12x301/4",
    "train.steps_per_call": 50,
    "train.checkpoint_every": 1500,
    "curriculum.keep_variance": False,
    "curriculum.smaller_share": 0.4,
    "eval.lengths": 1,
    "eval.every": 1500,
}


def get_config(preset: str = "equivariant") -> ConfigDict:
    return base.config("portfolio", presets.only(preset, "equivariant", RUN))
