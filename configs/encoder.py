"""The encoder of Mroueh (2023), trained on the few-shot risk.

    python -m icl_dro.main --config=configs/encoder.py[:large] [--config.task.pool=256]

The contexts are clean unless a radius is set. Its times and errors are in `docs/theory.md`.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets

PROBLEM = {
    "model.name": "encoder",
    "train.queries": 10,
    "train.length_power": 4.0,
    "train.error_power": 1.0,
}
RUNS = {
    "small": {
        "task.dim": 5,
        "task.rows": 20,
        "model.layers": 10,
        "model.width": 32,
        "model.context": "full",
        "train.steps": 3200,
        "train.batch_size": 32,
        "train.learning_rate": 0.005,
        "train.extra_rows": 4,
        "train.stretched": 0.05,
        "curriculum.fraction": 0.1,
    },
    "quick": presets.PRESETS["quick"] | {"train.steps": 2400},
    "large": presets.PRESETS["large"] | {"train.steps": 12_000},
}


def get_config(preset: str = "small") -> ConfigDict:
    return base.config(f"linear_clean_encoder_{preset}", presets.find(preset, RUNS) | PROBLEM)
