"""Linear regression where a replaced row keeps its x, so that only the fit gives it away.

python -m icl_dro.main --config=configs/labels.py[:small|:quick|:large|:solver|:paper]
"""

from ml_collections import ConfigDict

from icl_dro import config


def get_config(preset: str = "equivariant") -> ConfigDict:
    run = config.experiment(preset, recipe="labels")
    if preset == "equivariant":
        run.train.steps = 16_000
    # Where x gives nothing away, the methods with a high breakdown point are natural rivals.
    run.eval.baselines = "zero,ridge,cauchy,screened,lts,mm,oracle"
    return run
