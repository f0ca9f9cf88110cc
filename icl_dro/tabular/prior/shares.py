"""How often the prior draws each kind of table. `task.options` can change any of these."""

import dataclasses
from typing import NamedTuple

from jaxtyping import Array, Bool

from icl_dro.core.draws import Draws

Flag = Bool[Array, ""]

SMALL_TABLE = 25
EXCLUSIVE = (("precise", "exact", "constant"), ("clean", "lone"))
"""A table is at most one of each group."""


class Style(NamedTuple):
    """What was drawn for one table."""

    designed: Flag
    precise: Flag
    exact: Flag
    constant: Flag
    lone: Flag
    clean: Flag


@dataclasses.dataclass(frozen=True, kw_only=True)
class Shares:
    designed: float = 0.12
    """As from an experiment: a plane or a gentle curve, and normal noise of one size."""
    designed_if_small: float = 0.4
    precise: float = 0.08
    """Designed, with noise of under a tenth of the signal."""
    exact: float = 0.045
    """Designed, with no noise at all."""
    constant: float = 0.015
    """The target is the same in all rows but one."""
    floor: float = 0.11
    """The target stops at a limit."""
    flag: float = 0.11
    """The target is 0 or 1. Most such tables have no mistakes, which would add other values."""
    replicated: float = 0.09
    """Rows share their x, up to rounding. In half of these tables they share their noise too."""
    clean: float = 0.22
    lone: float = 0.31
    """One or two rows are off by a few sds of their noise, and the others are right."""
    extrapolated: float = 0.15
    """Some queries lie far outside the table."""

    def style(self, draws: Draws, rows: int) -> Style:
        special = [self.precise, self.exact, self.constant]
        kind = draws.index([*special, 1 - sum(special)])
        faults = draws.index([self.clean, self.lone, 1 - self.clean - self.lone])
        designed = draws.chance(self.designed_if_small if rows <= SMALL_TABLE else self.designed)
        constant = kind == 2
        lone, clean = (faults == 1) | constant, (faults == 0) & ~constant
        return Style(designed | (kind < 3), kind == 0, kind == 1, constant, lone, clean)
