"""Figure 2: linear functions under the three perturbations.

    python -m icl_dro.main --config=configs/studies/linear.py[:PRESET]

It says first what it will train, and for how long. The findings are in `docs/reproduction.md`.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets


def get_config(preset: str = "small") -> ConfigDict:
    return base.study(
        "linear",
        preset,
        presets.find(preset),
        seeds={"quick": 3, "small": 3, "long": 2}.get(preset, 1),
        gpt2=preset in ("large", "long"),
        kinds=("tv", "w", "tvw"),
    )
