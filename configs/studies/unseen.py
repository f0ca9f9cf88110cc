"""The robust models on families of faults and inputs that their prior does not hold.

    python -m icl_dro.main --config=configs/studies/unseen.py

It says first what it will train, and for how long. `docs/robustness.md` describes it.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets

PROTOCOL = {"eval.tasks": 4096, "eval.lengths": 1}
CASES = (  # A title, the law of the inputs, and the fault.
    ("Shuffled labels", "correlated", "shuffled"),
    ("Censored labels", "correlated", "censored"),
    ("Stuck label", "correlated", "stuck"),
    ("Drifting labels", "correlated", "drifting"),
    ("Swapped columns", "correlated", "swapped"),
    ("Sparse inputs", "sparse", "none"),
    ("Time series, shuffled", "serial", "shuffled"),
    ("Counts, censored", "counts", "censored"),
)


def get_config(preset: str = "equivariant") -> ConfigDict:
    fields = presets.find(preset) | PROTOCOL
    sizes = ((5, 20), (20, 40)) if fields["task.dim"] == 20 else ((1, 10), (5, 20))  # d and N.
    return base.study("unseen", preset, fields, baselines="screened,mm", cases=CASES, sizes=sizes)
