"""The README's table: each model against the best baseline, over seeds, on 102,400 tasks.

    python -m icl_dro.main --config=configs/studies/headline.py[:small|:large]

It says first what it will train, and for how long. The findings are in `docs/reproduction.md`.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, presets

PROTOCOL = {"eval.tasks": 102_400, "eval.lengths": 1, "eval.tuning_tasks": 16_384}
OWN: dict[str, presets.Changes] = {
    "equivariant": {
        "plain_seeds": {"tv": 2, "w": 1, "tvw": 1},  # Of `large`, measured on the same tasks.
        "rivals": {
            "tv": "bayes",
            "w": "pulled,read_out",
            "tvw": "pulled,read_out",
            "labels": "leave_one_out_em,bayes",
        },
        "costly_tasks": {"tv": 12_800, "labels": 102_400},
    },
    "large": {"seeds": 2, "one_seed": ("w", "tvw", "labels")},
}


def get_config(preset: str = "equivariant") -> ConfigDict:
    own = {"problems": ("tv", "w", "tvw", "labels"), "seeds": 3, "one_seed": ()}
    own |= {"plain_seeds": {}, "rivals": {}, "costly_tasks": {}} | OWN.get(preset, {})
    return base.study("headline", preset, presets.find(preset) | PROTOCOL, bare=False, **own)
