"""The out-of-distribution prompts of Garg et al. (2022), and heavy tails.

    python -m icl_dro.main --config=configs/studies/shift.py

It says first what it will train, and for how long. `docs/robustness.md` describes it.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets
from icl_dro.tasks.shifts import SHIFTS

PROTOCOL = {"eval.tasks": 12_800, "eval.lengths": 1}


def get_config(preset: str = "small") -> ConfigDict:
    return base.study("shift", preset, presets.find(preset) | PROTOCOL, shifts=tuple(SHIFTS))
