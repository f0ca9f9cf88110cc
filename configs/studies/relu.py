"""Figure 4: ReLU networks under the three perturbations.

    python -m icl_dro.main --config=configs/studies/relu.py[:PRESET]

It says first what it will train, and for how long. The findings are in `docs/reproduction.md`.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets

BUDGETS = {"long": {"model.layers": 10, "model.heads": 4, "train.balance": 0.25}}


def get_config(preset: str = "small") -> ConfigDict:
    fields = presets.find(preset, task="relu") | BUDGETS.get(preset, {})
    return base.study(
        "relu",
        preset,
        fields,
        seeds=2 if preset == "long" else 1,
        gpt2=False,
        kinds=("tv", "w", "tvw"),
    )
