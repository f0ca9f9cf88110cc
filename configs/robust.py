"""Models for a corruption that nobody named: inputs, noise and faults from a broad prior.

    python -m icl_dro.main --config=configs/robust.py[:small|:large]

`docs/robustness.md` describes the prior, and `docs/pretrained.md` has the errors.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets

PROBLEM = {
    "task.inputs": "varied",
    "task.noise_law": "varied",
    "task.noise": 0.2,
    "task.most_noise": 1.25,
    "perturbation.name": "composed",
    "perturbation.epsilon": 0.3,
    "curriculum.fraction": 0.0,
    "eval.lengths": 1,
}
RUNS = {
    "solver": {
        "task.dim": 20,
        "task.rows": 40,
        "model.name": "solver",
        "model.layers": 6,
        "model.width": 32,
        "model.hidden": 48,
        "train.steps": 14_400,
        "train.batch_size": 32,
        "train.learning_rate": 0.003,
        "train.queries": 16,
        "train.error_power": 0.4,
        "train.length_power": 4.0,
        "train.stretched": 0.4,
        "train.sizes": "20x40,5x20,20x40,10x40",
        "eval.tasks": 2048,
        "eval.every": 2400,
    },
    "small": presets.PRESETS["small"]
    | {
        "train.steps": 5333,
        "train.learning_rate": 0.002,
        "train.length_power": 2.0,
        "train.start_from": "linear_labels_small",
    },
    "large": presets.PRESETS["large"]
    | {
        "train.steps": 20_000,
        "train.learning_rate": 0.002,
        "train.length_power": 2.0,
        "train.start_from": "linear_labels_large",
    },
}


def get_config(preset: str = "solver") -> ConfigDict:
    return base.config(f"linear_robust_{preset}", presets.find(preset, RUNS) | PROBLEM)
