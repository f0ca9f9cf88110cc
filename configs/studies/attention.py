"""Figure 6: attention to replaced rows, by layer and head.

    python -m icl_dro.main --config=configs/studies/attention.py[:long|:paper]

It says first what it will train, and for how long. The findings are in `docs/reproduction.md`.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets
from icl_dro.configs.studies import moments


def get_config(preset: str = "small") -> ConfigDict:
    fields = presets.find(preset, task="moments") | moments.BUDGETS.get(preset, {})
    return base.study(
        "attention",
        preset,
        fields,
        seeds=2 if preset == "long" else 1,
        gpt2=preset in ("large", "long"),
    )
