"""Distributionally robust learning in context.

The names here, and those in the `__all__` of the modules among them, are the public interface.
Each is imported on first use, so importing the package does not start JAX.
"""

import importlib
from typing import Any

__version__ = "0.4.0"

_MODULES = {
    "Baseline": "baselines",
    "InContextClassifier": "tabular.classifier",
    "InContextRegressor": "tabular.regressor",
    "Problem": "problem",
    "UsageError": "core.errors",
    "attack": "perturbations.attacks",
    "check": "tabular.cells",
    "compare": "runs.experiment",
    "evaluate": "evaluation.report",
    "load": "runs.store.loading",
    "pretrained": "runs.store.loading",
    "train": "runs.training",
}
_SUBMODULES = ("baselines", "certificates", "config", "models", "perturbations", "tasks", "theory")
__all__ = [*_MODULES, *_SUBMODULES]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'icl_dro' has no attribute {name!r}")
    module = importlib.import_module(f"icl_dro.{_MODULES.get(name, name)}")
    return getattr(module, name) if name in _MODULES else module
