"""Order quantities from clean and from corrupted demands, at two sizes.

    python -m icl_dro.main --config=configs/studies/newsvendor.py

It says first what it will train, and for how long. The findings are in `docs/decisions.md`.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, newsvendor, presets

PROTOCOL = {"eval.tasks": 4096, "eval.tuning_tasks": 1024}


def get_config(preset: str = "equivariant") -> ConfigDict:
    fields = presets.only(preset, "equivariant", newsvendor.RUN) | PROTOCOL
    own = {"kinds": ("clean", "tv", "w", "tvw"), "sizes": ((5, 20), (20, 40))}  # d and N.
    return base.study("newsvendor", preset, fields, seeds=2, bare=False, **own)
