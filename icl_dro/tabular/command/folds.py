"""Which rows a validation holds out together: at random, by group, or forward in time."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Int
from sklearn.model_selection import GroupKFold

from icl_dro.core.errors import UsageError
from icl_dro.tabular.command.tables import Table
from icl_dro.tabular.fit.contexts import CONTEXT_ROWS
from icl_dro.tabular.read.kinds import LeftOut, Levels, kind_of
from icl_dro.tabular.read.notices import lines_named
from icl_dro.tabular.read.sheets import Sheet

FOLDS, FEWEST_TO_TRAIN_ON = 5, 3
# Each fit to a table too long for one context takes seconds, so it is validated in fewer folds.
FOLDS_IF_LONG = 3

Places = Int[np.ndarray, " n"]


class Folds(NamedTuple):
    """Rows with the same key are never parted."""

    keys: Places | None = None
    forward: bool = False
    column: str = ""

    def splits(self, keys: Places) -> list[tuple[np.ndarray, np.ndarray]]:
        """The rows to train on and to test on, for keys that count from zero."""
        count = min(FOLDS if len(keys) <= CONTEXT_ROWS else FOLDS_IF_LONG, int(keys.max()) + 1)
        if self.forward:
            blocks = np.sort(keys).searchsorted(keys) * (FOLDS + 1) // len(keys)
            pairs = [(blocks < block, blocks == block) for block in np.unique(blocks)]
        else:
            pairs = GroupKFold(count, shuffle=True, random_state=0).split(keys, groups=keys)
        return [(train, test) for train, test in pairs if len(keys[train]) >= FEWEST_TO_TRAIN_ON]

    def title(self, count: int) -> str:
        if self.forward:
            return f"Validation forward in {self.column}, in {count} steps"
        return f"{count}-fold cross-validation" + f" by {self.column}" * bool(self.column)


def folds_by(name: str, forward: bool, sheet: Sheet, table: Table) -> Folds:
    """The column need not be one that the model uses."""
    column = sheet.column(sheet.find(name))
    used = table.layout.kinds.get(column.name)
    kind = (used or kind_of(column, by_name=False)) if forward else Levels.of(column)
    if isinstance(kind, LeftOut) or (forward and isinstance(kind, Levels)):
        raise UsageError(f"--forward needs a column of dates or numbers, unlike {column.name!r}")
    values = table.layout.read(column, kind)[np.isin(sheet.lines, table.lines)]
    if (missing := (values.isna() | (values.astype(str) == "")).to_numpy()).any():
        where = lines_named(np.array(table.lines)[missing].tolist())
        raise UsageError(f"{column.name!r} is missing in {where}, so it cannot divide the rows")
    distinct, keys = np.unique(values.to_numpy(), return_inverse=True)
    if len(distinct) < 2:
        raise UsageError(f"{column.name!r} has one value, so it cannot divide the rows")
    return Folds(keys, forward, column.name)
