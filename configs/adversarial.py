"""Training against the worst contexts found, from the weights of a model trained on random ones.

    python -m icl_dro.main --config=configs/adversarial.py[:solver]

The run ends with random perturbations; `configs/studies/attack.py` measures the worst case.
"""

from ml_collections import ConfigDict

from icl_dro import config


def get_config(preset: str = "small") -> ConfigDict:
    return config.experiment(preset, recipe="adversarial")
