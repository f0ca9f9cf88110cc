"""The pretrained model on faults that it never saw, and beside each class's specialist.

    python -m icl_dro.main --config=configs/studies/pretrained.py

It says first what it will train, and for how long. The findings are in `docs/pretrained.md`.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets, pretrained
from icl_dro.configs.studies import unseen

PROTOCOL = {"eval.tasks": 4096, "eval.tuning_tasks": 1024, "eval.baselines": ""}
SIZES = ((5, 20, 4096), (20, 40, 2048), (3, 91, 2048), (33, 151, 512))  # d, N and the tasks.
CORNERS = ((1, 3, 2048), (1, 501, 256), (50, 3, 2048), (50, 501, 128))
# The cases of `unseen` guided the design. These were first measured on the finished model.
BLIND_CASES = (
    ("Cells slid along", "correlated", "slid"),
    ("Powers, minus signs lost", "powers", "unsigned"),
    ("Categories, inputs pasted", "categories", "pasted"),
    ("Waves, inputs capped", "waves", "capped"),
)
SPECIALISTS = {  # The config that trains each one, and the class's best baselines.
    "linear": ("tv", "screened"),
    "sparse": ("sparse", "reweighted_lasso,subset_average"),
    "trees": ("trees", "boosting,forest,leaf_kernel_ridge,tree_average"),
    "rbf": ("tv", "kernel_ridge,screened_kernel_ridge,pulled_kernel_ridge"),
    "relu": ("tv", "arc_cosine_ridge,screened_arc_cosine_ridge,pulled_arc_cosine_ridge"),
}
FOR_ANOTHER_CLASS = {"train": {"steps": 8000, "balance": 0.25}}


def get_config(preset: str = "generalist") -> ConfigDict:
    fields = presets.only(preset, "generalist", pretrained.RUN) | PROTOCOL
    own: presets.Changes = {"sizes": SIZES, "corners": CORNERS, "cases": unseen.CASES}
    own |= {"epsilons": (0.0, 0.1, 0.2, 0.3), "covered_tasks": 1024, "classes": tuple(SPECIALISTS)}
    own |= {"specialists": SPECIALISTS, "for_another_class": FOR_ANOTHER_CLASS}
    own |= {"blind_cases": BLIND_CASES, "blind_sizes": 2}  # They take the first two sizes.
    return base.study("pretrained", preset, fields, bare=False, **own)
