"""What a parameter may be. Each object checks its own, and a refusal names the parameter."""

import math
import numbers
from collections.abc import Callable, Collection
from typing import Any

import jax

from icl_dro.core.errors import UsageError

Rule = tuple[Callable[[Any], bool], str]

POSITIVE: Rule = (lambda v: 0 < v < math.inf, "positive")
NOT_NEGATIVE: Rule = (lambda v: 0 <= v < math.inf, "zero or more, and finite")
BELOW_ONE: Rule = (lambda v: 0 <= v < 1, "in [0, 1)")
UP_TO_ONE: Rule = (lambda v: 0 <= v <= 1, "in [0, 1]")


def whole(least: int, most: int = 2**31 - 1) -> Rule:
    text = f"a whole number from {least} to {most:,}"
    return (lambda v: isinstance(v, numbers.Integral) and least <= int(v) <= most, text)


def one_of(choices: Collection[str]) -> Rule:
    return (lambda v: v in choices, f"one of {', '.join(choices)}")


SEED = whole(0, 2**32 - 1)


def require(owner: Any, prefix: str, **rules: Rule) -> None:
    """Check attributes of `owner`. With the `prefix`, their names are those of a config."""
    for name, (holds, requirement) in rules.items():
        value = getattr(owner, name)
        if not (isinstance(value, str) == requirement.startswith("one of") and holds(value)):
            raise UsageError(f"{prefix}{name} must be {requirement}, not {value!r}")


def is_zero(value: Any) -> bool:
    """Whether a parameter is known to be zero, so that its work can be left out of a program."""
    return not isinstance(value, jax.core.Tracer) and value == 0
