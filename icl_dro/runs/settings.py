"""A config's fields as checked, frozen dataclasses. Their usual values are in `configs/base.py`."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from flax.traverse_util import flatten_dict, unflatten_dict

from icl_dro.configs import base
from icl_dro.core.errors import UsageError
from icl_dro.core.rules import SEED, one_of, require, whole
from icl_dro.evaluation.protocol import Protocol
from icl_dro.runs.names import METRICS
from icl_dro.training.curriculum import Curriculum
from icl_dro.training.recipe import OWN_OPTIMIZER, Recipe

MONITORED_TASKS, MONITORED_LENGTHS = 2048, 4


@dataclasses.dataclass(frozen=True)
class TaskSettings:
    name: str
    dim: int
    rows: int
    noise: float
    alpha: float
    input_scale: float
    input_shift: float
    most_noise: float
    pool: int
    inputs: str
    noise_law: str
    loss: str
    metric: str
    options: str


@dataclasses.dataclass(frozen=True)
class PerturbationSettings:
    epsilon: float
    rho: float
    outliers: str
    exact_count: bool
    solver: str
    sinkhorn_regularisation: float
    attack_steps: int
    name: str
    options: str


@dataclasses.dataclass(frozen=True)
class ModelSettings:
    name: str
    layers: int
    width: int
    heads: int
    hidden: int
    dropout: float
    dtype: str
    kernel: str
    attention: str
    context: str
    options: str

    def __post_init__(self) -> None:
        require(self, "model.", dtype=one_of(("auto", "float32", "bfloat16")))


@dataclasses.dataclass(frozen=True, kw_only=True)
class EvalSettings(Protocol):
    baselines: str
    fixed: str
    every: int

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self, "eval.", every=whole(1))

    @property
    def protocol(self) -> Protocol:
        return Protocol(**{name: getattr(self, name) for name in vars(Protocol())})

    @property
    def monitored(self) -> Protocol:
        """The shorter protocol by which a run is measured as it trains."""
        lengths = 1 if self.lengths == 1 else MONITORED_LENGTHS
        tasks = min(self.tasks, MONITORED_TASKS)
        return dataclasses.replace(self.protocol, tasks=tasks, lengths=lengths)


@dataclasses.dataclass(frozen=True)
class Settings:
    name: str
    seed: int
    task: TaskSettings
    perturbation: PerturbationSettings
    curriculum: Curriculum
    model: ModelSettings
    train: Recipe
    eval: EvalSettings

    def __post_init__(self) -> None:
        require(self, "", seed=SEED)

    @classmethod
    def from_dict(cls, tree: Mapping[str, Any]) -> "Settings":
        """From nested or dotted names. A field that is left out has its usual value."""
        fields = dotted(base.FIELDS)
        for name, value in dotted(tree).items():
            if name not in fields:
                raise UsageError(f"there is no config field {name}")
            kind, value = type(fields[name]), value.item() if hasattr(value, "item") else value
            if type(value) is not kind and not (kind is float and isinstance(value, int | float)):
                raise UsageError(f"{name} must be of type {kind.__name__}, not {value!r}")
            fields[name] = kind(value)
        whole, kinds = unflatten_dict(fields, sep="."), cls.__annotations__
        return cls(**{n: kinds[n](**v) if isinstance(v, dict) else v for n, v in whole.items()})

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def fields(self) -> dict[str, Any]:
        """Every value by its dotted name, such as `train.steps`."""
        return dotted(self.to_dict())

    def updated(self, changes: Mapping[str, Any]) -> "Settings":
        """A copy with other values for some nested or dotted names."""
        return Settings.from_dict(self.fields() | dotted(changes))

    @property
    def own_data(self) -> dict[str, str]:
        """The fields of the problem that name a user's code, as module:attribute."""
        fields = dotted({"task": vars(self.task), "perturbation": vars(self.perturbation)})
        return {n: v for n, v in fields.items() if ":" in str(v) and v not in METRICS.values()}

    @property
    def has_own_code(self) -> bool:
        """If so, equal fields do not show that two runs are the same."""
        return (
            bool(self.own_data) or ":" in self.model.name or self.train.optimizer == OWN_OPTIMIZER
        )

    @property
    def kind(self) -> str:
        return kind_of(self.perturbation.epsilon, self.perturbation.rho)


def kind_of(epsilon: float, rho: float) -> str:
    """Which radii are positive: tv, w, tvw or clean."""
    return "tv" * (epsilon > 0) + "w" * (rho > 0) or "clean"


def dotted(tree: Mapping[str, Any]) -> dict[str, Any]:
    return flatten_dict(dict(tree), sep=".")
