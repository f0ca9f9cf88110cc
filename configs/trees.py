"""Decision trees under the TV perturbation.

python -m icl_dro.main --config=configs/trees.py[:small|:quick|:large|:solver|:paper]
"""

from ml_collections import ConfigDict

from icl_dro import config


def get_config(preset: str = "equivariant") -> ConfigDict:
    run = config.experiment(preset, task="trees", epsilon=0.1)
    if preset == "equivariant":
        run.train.balance = 0.25
    run.eval.lengths = 1
    return run
