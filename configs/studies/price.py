"""The price of robustness: the error on clean data, against the worst error found.

    python -m icl_dro.main --config=configs/studies/price.py

It says first what it will train, and for how long. The findings are in `docs/robustness.md`.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets

PROTOCOL = {"eval.tasks": 12_800, "eval.lengths": 1, "eval.costly_tasks": 64}
OWN = {
    "baselines": "ridge,huber,cauchy,screened,lts,mm",
    "epsilon": 0.1,  # The two attacks, and the radii that the solver is given under each.
    "given_epsilons": (0.0, 0.1, 0.15, 0.2, 0.3),
    "rho": 1.0,
    "given_rhos": (0.0, 0.1, 0.25, 0.5, 1.0, 2.0),
    "effort": {"proposals": 48, "restarts": 3, "steps": 30, "search": 1},
    "tuning_effort": {"proposals": 18, "restarts": 1, "steps": 10, "search": 0},
    # Tuning starts from these multiples of the defaults, since the best may lie far off.
    "tuning_starts": (1.0, 40.0),
}


def get_config(preset: str = "small") -> ConfigDict:
    return base.study("price", preset, presets.find(preset) | PROTOCOL, **OWN)
