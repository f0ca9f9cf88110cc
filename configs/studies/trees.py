"""Decision trees under TV, and with `large` also under W and TVW.

    python -m icl_dro.main --config=configs/studies/trees.py[:large]

It says first what it will train, and for how long. The findings are in `docs/problems.md`.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets

BUDGETS: dict[str, presets.Changes] = {
    "equivariant": {
        "train.steps": 8000,
        "train.learning_rate": 0.007,
        "train.weight_decay": 0.02,
        "train.balance": 0.25,
        "eval.lengths": 1,
    },
    # A `large` model takes half an hour, so each trains on from the linear one.
    "large": {
        "train.start_from": "linear_{kind}_large",
        "train.steps": 3000,
        "train.learning_rate": 0.002,
        "curriculum.fraction": 0.0,
        "eval.tasks": 6400,
        "eval.lengths": 1,
        "eval.tuning_tasks": 1024,
    },
}
RIVALS = "zero,nearest_neighbours,leaf_kernel_ridge,boosting,forest,tree_average,oracle"


def get_config(preset: str = "equivariant") -> ConfigDict:
    fields = presets.find(preset, task="trees") | BUDGETS.get(preset, {})
    kinds = ("tv",) if preset == "equivariant" else ("tv", "w", "tvw")
    return base.study("trees", preset, fields, seeds=2, kinds=kinds, bare=False, baselines=RIVALS)
