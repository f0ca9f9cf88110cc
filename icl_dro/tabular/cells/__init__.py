"""Find the wrong cells of a whole table, which needs no target."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from icl_dro.core.errors import UsageError
from icl_dro.tabular.base import columns_of
from icl_dro.tabular.cells.inference import judge
from icl_dro.tabular.cells.kinds import Category, Finding, Measure, kind_of
from icl_dro.tabular.fit.regression import one_thread
from icl_dro.tabular.read.limits import check_size
from icl_dro.tabular.read.values import unmasked

SUSPECT = 0.5
FEWEST_ROWS = 5


class NothingToCheckError(UsageError):
    """Categories are judged by the numbers beside them."""


@dataclasses.dataclass(frozen=True, repr=False)
class Checked:
    probability: pd.DataFrame
    """Of each cell's being wrong. It is zero for a missing cell, and in a column left out."""
    expected: pd.DataFrame
    """What each cell would hold, going by the rest of its row and by the slip that fits it."""
    suspects: pd.DataFrame
    """The cells above a half, surest first: row, column, value, expected, probability and slip."""
    _table: pd.DataFrame

    def cleaned(self, threshold: float = SUSPECT) -> pd.DataFrame:
        """A copy of the table, with the expected value in each cell above this probability."""
        if not 0 <= threshold <= 1:
            raise UsageError(f"threshold must be a probability, not {threshold!r}")
        table = self._table.copy()
        for index, wrong in enumerate(threshold < self.probability.to_numpy().T):
            if wrong.any():
                own, new = table.iloc[:, index], self.expected.iloc[:, index]
                table.isetitem(index, _replaced(own, wrong, new))
        return table

    def __repr__(self) -> str:
        return f"{len(self.suspects)} of {self._table.size:,} cells are suspect\n{self.suspects}"


def check(frame: Any) -> Checked:
    """Judge each cell of a DataFrame or an array by the rest of its row and by the other rows."""
    table = _as_frame(frame)
    kinds = [kind_of(f"column {label!r}", values) for label, values in table.items()]
    measures = {i: kind for i, kind in enumerate(kinds) if isinstance(kind, Measure)}
    categories = {i: kind for i, kind in enumerate(kinds) if isinstance(kind, Category)}
    if not measures:
        raise NothingToCheckError(
            "the table has no column of numbers or dates with three values or more"
        )
    starts = np.cumsum([0, *(len(kind.examples) for kind in categories.values())])[:-1]
    levels = np.array([kind.levels for kind in categories.values()], int).reshape(-1, len(table))
    with one_thread():
        verdict = judge(np.column_stack([kind.x for kind in measures.values()]), levels.T + starts)

    none, found = np.zeros(len(table)), {}
    swaps = dict(enumerate(f"swapped with {table.columns[index]}" for index in measures))
    for place, (index, measure) in enumerate(measures.items()):
        slips = [swaps.get(slip, slip or "") for slip in verdict.slips[:, place]]
        found[index] = measure.finding(
            verdict.probability[:, place], verdict.numbers[:, place], slips
        )
    for place, (index, category) in enumerate(categories.items()):
        chances = verdict.probability[:, len(measures) + place]
        found[index] = category.finding(chances, verdict.levels[:, place] - starts[place])
    unjudged = (Finding(none, values, np.full(len(table), "")) for _, values in table.items())
    return _gathered(table, [found.get(index, other) for index, other in enumerate(unjudged)])


def _as_frame(given: Any) -> pd.DataFrame:
    if not isinstance(given, pd.DataFrame):
        given = pd.DataFrame(np.column_stack(columns_of(unmasked(given), 1))).infer_objects()
    if len(given) < FEWEST_ROWS:
        raise UsageError(f"the table has {len(given)} rows, and at least {FEWEST_ROWS} are needed")
    check_size(*given.shape)
    return given.copy()


def _gathered(table: pd.DataFrame, findings: list[Finding]) -> Checked:
    chances = np.column_stack([finding.probability for finding in findings]).clip(0, 1)
    expected = pd.DataFrame({i: f.expected.reset_index(drop=True) for i, f in enumerate(findings)})
    expected.index, expected.columns = table.index, table.columns
    rows, columns = np.nonzero(chances > SUSPECT)
    order = np.argsort(-chances[rows, columns], kind="stable")
    cells = list(zip(rows[order].tolist(), columns[order].tolist(), strict=True))
    suspects = {
        "row": list(table.index[rows[order]]),
        "column": list(table.columns[columns[order]]),
        "value": pd.Series([table.iat[cell] for cell in cells], dtype=object),
        "expected": pd.Series([expected.iat[cell] for cell in cells], dtype=object),
        "probability": chances[rows, columns][order],
        "slip": [str(findings[column].slips[row]) for row, column in cells],
    }
    probability = pd.DataFrame(chances, table.index, table.columns)
    return Checked(probability, expected, pd.DataFrame(suspects), table)


def _replaced(own: pd.Series, wrong: np.ndarray, new: pd.Series) -> pd.Series:
    """In the column's own dtype, unless that cannot hold the new values."""
    mixed = pd.Series(np.where(wrong, new.astype(object), own.astype(object)), own.index, object)
    if pd.api.types.infer_dtype(own) == "string" and not isinstance(own.dtype, pd.CategoricalDtype):
        mixed[wrong] = [f"{v:.12g}" if isinstance(v, float) else str(v) for v in new[wrong]]
    try:
        return mixed.astype(own.dtype)
    except (TypeError, ValueError, OverflowError):
        return mixed.infer_objects()
