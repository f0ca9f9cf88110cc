"""Linear regression under the W perturbation.

python -m icl_dro.main --config=configs/w.py[:small|:quick|:large|:solver|:paper]
"""

from ml_collections import ConfigDict

from icl_dro import config


def get_config(preset: str = "equivariant") -> ConfigDict:
    run = config.experiment(preset, rho=1.0)
    # No row is replaced, so the oracle would only be ridge again.
    run.eval.baselines = "zero,ols,ridge,screened,pulled,read_out"
    return run
