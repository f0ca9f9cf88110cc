"""Find the wrong cells of a whole table, which needs no target."""

import dataclasses
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from icl_dro.core.errors import UsageError
from icl_dro.tabular.cells.inference import SUSPECT, judge
from icl_dro.tabular.cells.kinds import Category, Finding, Measure, subject_of
from icl_dro.tabular.fit.regression import one_thread
from icl_dro.tabular.read.columns import Column, columns_of
from icl_dro.tabular.read.frames import frame_of
from icl_dro.tabular.read.kinds import Dates, Dialect, Kind, kind_of

FEWEST_ROWS = 5


class NothingToCheckError(UsageError):
    """The table has no numbers or dates, by which its cells are judged."""


@dataclasses.dataclass(frozen=True, repr=False)
class Checked:
    """What `check` found in a table."""

    probability: pd.DataFrame
    """The probability that each cell is wrong. It is zero where missing or left out."""
    expected: pd.DataFrame
    """What each cell would hold, going by the rest of its row and by the slip that fits it."""
    suspects: pd.DataFrame
    """The cells above a half, surest first: row, column, value, expected, probability and slip."""
    _table: pd.DataFrame
    _subjects: dict[int, Measure | Category]
    _supported: np.ndarray

    def cleaned(self, threshold: float = SUSPECT) -> pd.DataFrame:
        """Copy the table, with the suspects repaired whose value the rest of their row settles.

        Args:
            threshold: A cell is a suspect if its probability is above this.

        Returns:
            The copy, with the table's own index and columns.
        """
        table, repairs = self._table.copy(), self.repairs(threshold)
        for index in {index for _, index in repairs}:
            own = table.iloc[:, index]
            cells = [repairs.get((row, index), cell) for row, cell in enumerate(own)]
            mixed = pd.Series(cells, own.index, object)
            try:
                table.isetitem(index, mixed.astype(own.dtype))
            except (TypeError, ValueError, OverflowError):
                table.isetitem(index, mixed.infer_objects())
        return table

    def repairs(self, threshold: float = SUSPECT) -> dict[tuple[int, int], Any]:
        """List the cells that `cleaned` puts in.

        Args:
            threshold: A cell is a suspect if its probability is above this.

        Returns:
            Each new cell, by the positions of its row and its column.
        """
        if not 0 <= threshold <= 1:
            raise UsageError(f"threshold must be a probability, not {threshold!r}")
        places = np.argwhere((self.probability.to_numpy() > threshold) & self._supported).tolist()
        with warnings.catch_warnings(action="ignore"):  # Reading the table has given them.
            cells = {(r, c): self._subjects[c].cell(r, self.expected.iat[r, c]) for r, c in places}
        return {place: cell for place, cell in cells.items() if cell is not None}

    def __repr__(self) -> str:
        return f"{len(self.suspects)} of {self._table.size:,} cells are suspect\n{self.suspects}"


def check(frame: Any) -> Checked:
    """Judge each cell of a table by the rest of its row and by the other rows.

    Args:
        frame: A 2-D array, or a frame of pandas, polars or Arrow. It needs five rows, and a column
            of numbers or dates. It is not changed.

    Returns:
        Each cell's probability of being wrong, the suspects and a cleaned copy, as pandas frames.
    """
    columns = columns_of(table := frame_of(frame, limited=True).copy())
    kinds = [(column, kind_of(column)) for column in columns]
    return check_columns(table, kinds, Dialect().seen_in(kinds))


def check_columns(
    table: pd.DataFrame, columns: Sequence[tuple[Column, Kind]], dialect: Dialect
) -> Checked:
    """Check a table as `check` does, given the kind of each of its columns."""
    if len(table) < FEWEST_ROWS:
        raise UsageError(f"the table has {len(table)} rows, and at least {FEWEST_ROWS} are needed")
    subjects = {i: own for i, pair in enumerate(columns) if (own := subject_of(*pair, dialect))}
    measures = {i: own for i, own in subjects.items() if isinstance(own, Measure)}
    categories = {i: own for i, own in subjects.items() if isinstance(own, Category)}
    if not measures:
        raise NothingToCheckError(
            "the table has no column of numbers or dates with three values or more"
        )
    x = np.column_stack([own.x for own in measures.values()])
    labels = np.array([own.levels for own in categories.values()], int).reshape(-1, len(table)).T
    names = [str(own.column.name) for own in measures.values()]
    dated = np.array([isinstance(own.kind, Dates) for own in measures.values()])
    with one_thread():
        numbers, levels = judge(x, labels, names, dated)
    none = np.zeros(len(table))
    findings = [
        Finding(none, cells, np.full(len(table), ""), none > 0) for _, cells in table.items()
    ]
    for index, verdict in zip([*measures, *categories], [*numbers, *levels], strict=True):
        findings[index] = subjects[index].finding(verdict)  # type: ignore[arg-type]
    supported = np.column_stack([finding.supported for finding in findings])
    return Checked(*_gathered(table, findings), table, subjects, supported)


def _gathered(
    table: pd.DataFrame, findings: list[Finding]
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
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
    return pd.DataFrame(chances, table.index, table.columns), expected, pd.DataFrame(suspects)
