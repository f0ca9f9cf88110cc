"""Studies: one question, one module and one config each.

A module's `plan(study)` gives the models that it needs, by name, and its `measure(bench)` the
panels. `PAGE` lays those out, and `STYLES`, if it has any, labels the names that are its own.
`miniature.py` explains `MINIATURE`.
"""

import importlib
from typing import Any

_SAME_AS = {"rbf": "linear", "relu": "linear"}


def module_of(study: str) -> Any:
    return importlib.import_module(f"icl_dro.studies.{_SAME_AS.get(study, study)}")
