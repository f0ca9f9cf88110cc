"""Linear regression in which a tenth of the rows come from another task.

    python -m icl_dro.main --config=configs/tv.py[:PRESET]

Training takes about three minutes on one core. `docs/reproduction.md` has the errors to expect.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets

PROBLEM = {"perturbation.epsilon": 0.1}
RUNS = {
    "equivariant": {
        "task.dim": 20,
        "task.rows": 40,
        "model.name": "equivariant",
        "model.layers": 8,
        "model.width": 32,
        "train.steps": 5000,
        "train.batch_size": 16,
        # Under TV, a rate of 0.007 with a weight decay of 0.02 can collapse late in training.
        "train.learning_rate": 0.004,
        "train.warmup_steps": 30,
        "train.decay_fraction": 0.7,
        "train.weight_decay": 0.1,
        "train.clip_each": 1.0,
        "train.length_power": 4.0,
        "train.extra_rows": 8,
        "train.balance": 0.75,
        "train.stretched": 0.1,
        "curriculum.keep_variance": False,
        "curriculum.smaller_share": 0.1,
        "eval.lengths": 4,
        "eval.every": 2500,
    },
}


def get_config(preset: str = "equivariant") -> ConfigDict:
    return base.config(f"linear_tv_{preset}", presets.find(preset, RUNS) | PROBLEM)
