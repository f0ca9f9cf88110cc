"""The command's two inputs as DataFrames: the table to learn from, and new rows to predict."""

import dataclasses
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

from icl_dro.errors import UsageError
from icl_dro.tabular.columns import Column, Kind, decimal_marks
from icl_dro.tabular.encoding import LeftOut, Matrix, encoded
from icl_dro.tabular.estimator import MOST_COLUMNS
from icl_dro.tabular.sheets import Sheet, lines_named

FEWEST_ROWS = 3


@dataclasses.dataclass(frozen=True)
class Hints:
    """What the user says of the columns."""

    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    decimal: str | None = None
    dates: str = ""


@dataclasses.dataclass(frozen=True)
class Table:
    x: pd.DataFrame
    y: pd.Series
    lines: list[int]
    matrix: Matrix
    """x as numbers."""
    kinds: dict[str, Kind]
    left_out: dict[str, str]
    """Each other column, with the reason."""
    marks: set[str]
    delimiter: str


def training_table(sheet: Sheet, target: str, hints: Hints) -> Table:
    aim = sheet.find(target)
    ignored, categorical = (
        {sheet.find(n) for n in names} for names in (hints.ignore, hints.categorical)
    )
    if aim in ignored | categorical:
        raise UsageError(f"{target!r} is the target, so it cannot be ignored or categorical")
    if (count := len(sheet.names) - len(ignored) - 1) > 2 * MOST_COLUMNS:
        raise UsageError(f"{sheet.path} has {count} columns, and the most is {MOST_COLUMNS}")

    left_out = {sheet.names[index]: "--ignore" for index in sorted(ignored)}
    outcome, columns, kinds = Column(sheet, aim), {}, {}
    for index in sorted(set(range(len(sheet.names))) - ignored - {aim}):
        column = Column(sheet, index, "or else use --categorical or --ignore")
        kind = Kind("categories") if index in categorical else column.kind(hints.dates)
        if kind.name == "identifiers":
            left_out[column.name] = kind.name
        elif column.header:
            sheet.find(column.header)  # It refuses a name that is given twice.
            columns[column.name], kinds[column.name] = column, kind
        elif column.given:
            left_out[column.name] = "no name"
    numbers = [outcome, *(columns[name] for name in columns if kinds[name].name == "numbers")]
    marks = decimal_marks(sheet, numbers, hints.decimal)

    y = _target(outcome, marks)
    known, lines = y.notna().to_numpy(), np.array(sheet.lines)
    if known.sum() < FEWEST_ROWS:
        raise UsageError(
            f"{outcome.name!r} has {known.sum()} values, and at least {FEWEST_ROWS} are needed"
        )
    if not known.all():
        where = lines_named(lines[~known].tolist())
        warnings.warn(f"{outcome.name!r} is missing in {where}; left out", stacklevel=2)
    last = np.flatnonzero(known)[-1]
    if y.min() >= 0 and (y > 0).sum() > 5 and np.isclose(2 * y[last], y.sum(), rtol=1e-4):
        warnings.warn(f"line {lines[last]} is left out: it is the total of the rest", stacklevel=2)
        known = known & (lines != lines[last])
    x = {name: column.read(kinds[name], marks)[known] for name, column in columns.items()}

    if x:
        encoding, matrix, _ = encoded(
            [f"column {name!r}" for name in x], list(x.values()), y[known].to_numpy()
        )
        fates = zip(x, encoding.columns, strict=True)
        left_out |= {name: fate.reason for name, fate in fates if isinstance(fate, LeftOut)}
    if not (used := [name for name in x if name not in left_out]):
        raise UsageError(f"{sheet.path} has no column to predict {outcome.name!r} from")
    frame = pd.DataFrame({name: x[name] for name in used})
    kinds, dialect = {name: kinds[name] for name in used}, (marks, sheet.delimiter)
    return Table(frame, y[known], lines[known].tolist(), matrix, kinds, left_out, *dialect)


def new_rows(sheet: Sheet, table: Table, hints: Hints) -> pd.DataFrame:
    """The columns that the table used, read as it read them."""
    columns = {name: Column(sheet, sheet.find(name)) for name in table.kinds}
    numbers = [columns[name] for name, kind in table.kinds.items() if kind.name == "numbers"]
    marks = decimal_marks(sheet, numbers, hints.decimal)
    if not (hints.decimal or any(column.marks for column in numbers)) and table.marks:
        # A file in another dialect may have another decimal mark.
        marks = table.marks if sheet.delimiter == table.delimiter else marks & table.marks
    return pd.DataFrame({n: column.read(table.kinds[n], marks) for n, column in columns.items()})


def _target(column: Column, marks: set[str]) -> pd.Series:
    flags = {"": np.nan, "true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
    if all(text.casefold() in flags for text in column.texts):
        return pd.Series([flags[text.casefold()] for text in column.texts], name=column.name)
    if 2 * len(column.amounts) < len(column.given):
        word = next(column.texts[row] for row in column.given if row not in column.amounts)
        raise UsageError(f"the target {column.name!r} must hold numbers, not such as {word[:40]!r}")
    return column.read(Kind("numbers", column.unit), marks)
