"""One model for unknown perturbations: each task draws its outlier kind, radii and noise.

    python -m icl_dro.main --config=configs/mixed.py

Its times and errors are in `docs/solver.md`.
"""

from ml_collections import ConfigDict

from icl_dro import config


def get_config(preset: str = "solver") -> ConfigDict:
    return config.experiment(preset, recipe="mixed")
