"""Error against training compute, beside `screened` and the Bayes reference.

    python -m icl_dro.main --config=configs/studies/compute.py

It says first what it will train, and for how long. The findings are in `docs/reproduction.md`.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets

PROTOCOL = {
    "eval.tasks": 12_800,
    "eval.lengths": 1,
    "eval.costly_tasks": 12_800,
    "eval.tuning_tasks": 16_384,
}
STEPS = {
    "small": (500, 1000, 2000, 8000),
    "quick": (375, 750, 1500, 6000),
    "large": (1875, 3750, 7500, 30_000),
    "solver": (75, 150, 300, 1200),
}


def get_config(preset: str = "small") -> ConfigDict:
    return base.study(
        "compute",
        preset,
        presets.find(preset) | PROTOCOL,
        seeds=3,
        steps=STEPS.get(preset, STEPS["small"]),
    )
