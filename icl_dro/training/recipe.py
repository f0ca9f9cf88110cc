"""How to train. `docs/configuration.md` explains each field, under `train`."""

import dataclasses
import re
from typing import ClassVar, NamedTuple

from icl_dro.core.errors import UsageError
from icl_dro.core.rules import BELOW_ONE, NOT_NEGATIVE, POSITIVE, UP_TO_ONE, one_of, require, whole

OWN_OPTIMIZER = "optax"
"""What `train.optimizer` holds in a run that was given an optax transformation."""


class Size(NamedTuple):
    rows: int
    dim: int
    divisor: int = 1
    """Steps of this size take the batch size over this."""


@dataclasses.dataclass(frozen=True)
class Recipe:
    steps: int
    batch_size: int
    optimizer: str
    learning_rate: float
    momentum: float
    warmup_steps: int
    decay_fraction: float
    weight_decay: float
    clip_norm: float
    length_power: float
    extra_rows: int
    balance: float
    stretched: float
    queries: int
    error_power: float
    sizes: str
    start_from: str
    steps_per_call: int
    checkpoint_every: int
    clip_each: float
    numbers: ClassVar = ("learning_rate", "momentum", "weight_decay", "length_power", "balance")
    """The fields in which the runs of one program may differ."""

    def __post_init__(self) -> None:
        rules = {
            ("steps", "checkpoint_every"): whole(1),
            ("warmup_steps",): whole(0),
            ("batch_size",): whole(1, 2**17),
            ("extra_rows", "queries", "steps_per_call"): whole(0, 10_000),
            ("optimizer",): one_of(("adam", "muon", OWN_OPTIMIZER)),
            ("learning_rate",): POSITIVE,
            ("momentum",): BELOW_ONE,
            ("decay_fraction", "balance", "stretched", "error_power"): UP_TO_ONE,
            ("weight_decay", "clip_norm", "clip_each", "length_power"): NOT_NEGATIVE,
        }
        require(self, "train.", **{name: rule for names, rule in rules.items() for name in names})

    def shapes(self) -> list[Size]:
        """The sizes that the steps take in turn, if `sizes` lists any."""
        shapes = []
        for size in filter(None, map(str.strip, self.sizes.split(","))):
            if not (parts := re.fullmatch(r"([1-9]\d*)x([2-9]|[1-9]\d+)(?:/([1-9]\d*))?", size)):
                raise UsageError(f"train.sizes must list d x N, such as 5x20,10x80/2, not {size!r}")
            shapes.append(Size(int(parts[2]), int(parts[1]), int(parts[3] or 1)))
            if self.batch_size % shapes[-1].divisor:
                raise UsageError(f"train.sizes has {size}, which does not divide train.batch_size")
        return shapes
