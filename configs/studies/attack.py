"""The worst error that an attack finds, for the minimax solver and for tuned baselines.

    python -m icl_dro.main --config=configs/studies/attack.py[:large]

It says first what it will train, and for how long. The findings are in `docs/robustness.md`.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets

PROTOCOL = {"eval.tasks": 12_800, "eval.lengths": 1, "eval.costly_tasks": 128}
BUDGETS = {"large": {"eval.costly_tasks": 32, "eval.tuning_tasks": 32}}
RADII = ((0.1, 0.0), (0.2, 0.0), (0.0, 0.5), (0.0, 1.0))  # epsilon and rho.
FEWER_RADII = ((0.1, 0.0), (0.0, 1.0))
OWN = {
    "baselines": "zero,ridge,wassdro_joint,huber,cauchy,screened,lts,mm",
    "effort": {"proposals": 48, "restarts": 3, "steps": 30, "search": 1},
    "tuning_effort": {"proposals": 18, "restarts": 1, "steps": 10, "search": 0},
    # Tuning starts from these multiples of the defaults, since the best may lie far off.
    "tuning_starts": (1.0, 40.0),
    "longer": 10,  # An attack of so many times the effort is run on a quarter of the tasks.
}


def get_config(preset: str = "small") -> ConfigDict:
    fields = presets.find(preset) | PROTOCOL | BUDGETS.get(preset, {})
    radii = FEWER_RADII if fields["task.dim"] >= 20 else RADII
    return base.study("attack", preset, fields, radii=radii, **OWN)
