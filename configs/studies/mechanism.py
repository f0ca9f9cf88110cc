"""Which algorithm the plain TV transformer runs.

    python -m icl_dro.main --config=configs/studies/mechanism.py

It says first what it will train, and for how long. The findings are in `docs/mechanism.md`.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets

PROTOCOL = {"eval.tasks": 12_800, "eval.lengths": 1, "eval.costly_tasks": 1024}
OWN = {
    "seeds": 2,
    "baselines": "ridge,huber,cauchy,lts,screened",
    "epsilons": (0.0, 0.1, 0.2, 0.3, 0.4, 0.5),
}


def get_config(preset: str = "large") -> ConfigDict:
    return base.study("mechanism", preset, presets.find(preset) | PROTOCOL, **OWN)
