"""Each model's error over the Bayes reference's, and the calibration of its probabilities.

    python -m icl_dro.main --config=configs/studies/bayes.py

It says first what it will train, and for how long. The findings are in `docs/solver.md`.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets

# Where x gives nothing away, the bad rows come out over more rounds of solving.
LABELS = {
    "perturbation": {"outliers": "labels"},
    "model": {"layers": 8},
    "train": {"steps": 2400, "error_power": 0.6, "length_power": 5.0, "queries": 8},
}


def get_config(preset: str = "solver") -> ConfigDict:
    return base.study("bayes", preset, presets.find(preset), labels=LABELS)
