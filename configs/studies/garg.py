"""A check against the errors that Garg et al. (2022) published, on four classes of functions.

    python -m icl_dro.main --config=configs/studies/garg.py[:large|:paper]

It says first what it will train, and for how long. The findings are in `docs/reproduction.md`.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, garg, presets

CLASSES: dict[str, presets.Changes] = {
    "linear": {"task": {"name": "linear", "rows": 41}},
    "sparse": {"task": {"name": "sparse", "rows": 11}},
    "trees": {"task": {"name": "trees", "rows": 101}},
    "relu": {"task": {"name": "relu_unbiased", "rows": 101}},
}
LONG: dict[str, presets.Changes] = {
    "linear": {"model": {"layers": 12}},
    "sparse": {"model": {"options": "vectors=8", "layers": 12}, "train": {"batch_size": 128}},
    "trees": {
        "model": {"options": "vectors=8", "layers": 10, "heads": 4},
        "train": {"balance": 0.25},
    },
    "relu": {"model": {"layers": 10, "heads": 4}, "train": {"steps": 6000, "batch_size": 32}},
}
RIVALS = {
    "linear": ("ols", "nearest_neighbours", "averaging"),
    "sparse": ("ols", "lasso", "subset_average"),
    "trees": ("nearest_neighbours", "boosting", "tree_average"),
    "relu": ("nearest_neighbours", "ridge", "arc_cosine_ridge", "network"),
}
PROTOCOL = {"eval.baselines": "", "eval.lengths": 11, "eval.tasks": 4096, "eval.costly_tasks": 1024}


def get_config(preset: str = "long") -> ConfigDict:
    fields = presets.find(preset, garg.RUNS) | garg.PROBLEM | PROTOCOL
    by_class = {
        name: own | (LONG[name] if preset == "long" else {}) for name, own in CLASSES.items()
    }
    own = {"classes": tuple(CLASSES), "fields": by_class, "rivals": RIVALS}
    return base.study("garg", preset, fields, seeds=2 if preset == "long" else 1, **own)
