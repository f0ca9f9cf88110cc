"""Portfolios on factor markets, and on the market of Mohajerin Esfahani and Kuhn (2018).

    python -m icl_dro.main --config=configs/studies/portfolio.py

It says first what it will train, and for how long. The findings are in `docs/decisions.md`.
"""

from ml_collections import ConfigDict

from icl_dro.configs import base, portfolio, presets

PROTOCOL = {"eval.tasks": 2048, "eval.tuning_tasks": 512, "eval.costly_tasks": 256}
CASES = (  # The task, N, epsilon, rho, and what a replaced row holds. There are ten assets.
    ("portfolio", 31, 0.0, 0.0, "task"),
    ("portfolio", 31, 0.1, 0.0, "task"),
    ("portfolio", 31, 0.0, 1.0, "task"),
    ("portfolio", 31, 0.05, 0.5, "task"),
    ("portfolio", 31, 0.1, 0.0, "cell"),
    ("esfahani_kuhn", 31, 0.0, 0.0, "task"),
    ("esfahani_kuhn", 301, 0.0, 0.0, "task"),
)


def get_config(preset: str = "equivariant") -> ConfigDict:
    fields = presets.only(preset, "equivariant", portfolio.RUN) | PROTOCOL
    return base.study("portfolio", preset, fields, seeds=2, cases=CASES, assets=10)
