"""Classical methods. Each is a predictor whose further arguments are its settings."""

import dataclasses
import inspect

from icl_dro.baselines import linear, reweighted
from icl_dro.predictor import Predictor


@dataclasses.dataclass(frozen=True)
class Baseline:
    """A predictor, and how to evaluate it.

    Its settings are the arguments whose default is a positive float. They are tuned for each
    context length, starting from the default.
    """

    predict: Predictor
    oracle: bool = False
    """Whether the replaced rows are masked for it."""
    costly: bool = False
    """Whether it is measured on fewer tasks and context lengths."""
    fixed: tuple[tuple[str, float], ...] = ()
    """Settings that take the given value and are not tuned."""

    def defaults(self) -> dict[str, float]:
        parameters = inspect.signature(self.predict).parameters.values()
        return {
            p.name: p.default for p in parameters if isinstance(p.default, float) and p.default > 0
        }


def built_in(task: str, epsilon: float) -> dict[str, Baseline]:
    """The baselines for a task class, by name."""
    return {
        "zero": Baseline(linear.zero),
        "ols": Baseline(linear.ols),
        "ridge": Baseline(linear.ridge),
        "huber": Baseline(reweighted.huber),
        "cauchy": Baseline(reweighted.cauchy),
        "oracle": Baseline(linear.ridge, oracle=True),
    }


def usual(task: str) -> tuple[str, ...]:
    """The baselines of a run whose config names none."""
    return ("zero", "ols", "ridge", "cauchy", "oracle")
