"""The command's inputs: a table to learn from or to check, and rows to predict."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from icl_dro.core.errors import UsageError
from icl_dro.tabular.arrays import Matrix
from icl_dro.tabular.encode.encoding import encoded
from icl_dro.tabular.read.columns import Column, columns_of
from icl_dro.tabular.read.delimited import NO_DELIMITER
from icl_dro.tabular.read.headers import is_filled
from icl_dro.tabular.read.kinds import (
    A_BOUND,
    WORDS,
    Dates,
    Dialect,
    Kind,
    LeftOut,
    Levels,
    Numbers,
    kind_of,
)
from icl_dro.tabular.read.notices import lines_named, listed, warn, warn_of_lines
from icl_dro.tabular.read.numbers import MISSING
from icl_dro.tabular.read.sheets import Sheet

FEWEST_ROWS = 3
_FORCED: dict[str, Callable[[Column], Kind]] = {
    "categories": Levels.of,
    "numbers": lambda column: Numbers(column.unit),
    "dates": lambda column: Dates.of(column, bare=True),
}
_OTHER_READINGS = "use --as-number, --as-date, --categorical or --ignore"
_FLAGS = {"false": 0.0, "true": 1.0, "no": 0.0, "yes": 1.0}


@dataclasses.dataclass(frozen=True)
class Hints:
    """What the user says of the columns."""

    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    decimal: str | None = None
    dates: str = ""
    as_number: Sequence[str] = ()
    as_date: Sequence[str] = ()

    def forced(self, sheet: Sheet) -> dict[str, str]:
        """The kind that the user gave to each column, by the sheet's own names."""
        forced: dict[str, str] = {}
        lists = (self.categorical, self.as_number, self.as_date)
        for kind, names in zip(_FORCED, lists, strict=True):
            for name in names:
                if (other := forced.setdefault(sheet.names[sheet.find(name)], kind)) != kind:
                    raise UsageError(f"{name!r} cannot be read both as {other} and as {kind}")
        return forced

    def dialect(self, sheet: Sheet, marks: frozenset[str] = frozenset()) -> Dialect:
        marks = frozenset(self.decimal or marks)
        return Dialect(marks, bool(self.decimal), self.dates, sheet.delimiter == ";")


class Layout(NamedTuple):
    """How a sheet's columns are read."""

    columns: dict[str, Column]
    kinds: dict[str, Numbers | Dates | Levels]
    left_out: dict[str, str]
    """Each other column, with the reason."""
    forced: dict[str, str]
    dialect: Dialect
    delimiter: str

    def read(self, column: Column, kind: Numbers | Dates | Levels) -> pd.Series:
        """A cell that cannot be read is an error, unless the user named its column's kind."""
        values, problems = kind.read(column, self.dialect)
        for row, problem in problems.items():
            if problem not in WORDS or column.name not in self.forced:
                column.refuse(row, f"is {problem}", _OTHER_READINGS)
        for problem in dict.fromkeys(problems.values()):
            lines = column.cells.index[[r for r in problems if problems[r] == problem]].tolist()
            fate = "its limit" if problem == A_BOUND else "missing"
            warn(f"{column.path}, {lines_named(lines)}, {column.title}: {problem}; taken as {fate}")
        return kind.series(values).rename(column.name)


def layout_of(sheet: Sheet, hints: Hints, target: Column | None = None) -> Layout:
    ignored, forced = {sheet.find(name) for name in hints.ignore}, hints.forced(sheet)
    left_out, columns, kinds = {sheet.names[index]: "--ignore" for index in sorted(ignored)}, {}, {}
    for index, name in enumerate(sheet.names):
        if index in ignored or (target and name == target.name):
            continue
        column = sheet.column(index)
        if not name:
            left_out |= {column.name: "no name"} if column.texts else {}
        elif isinstance(kind := _FORCED.get(forced.get(name, ""), kind_of)(column), LeftOut):
            left_out[name] = kind.reason
        else:
            sheet.find(name)  # It refuses a name that is given twice.
            columns[name], kinds[name] = column, kind
    pairs = [(columns[name], kind) for name, kind in kinds.items()]
    dialect = hints.dialect(sheet).seen_in(pairs + ([(target, Numbers())] if target else []))
    return Layout(columns, kinds, left_out, forced, dialect, sheet.delimiter)


@dataclasses.dataclass(frozen=True)
class Table:
    x: pd.DataFrame
    y: pd.Series
    lines: list[int]
    matrix: Matrix
    """The columns of x, encoded as numbers."""
    times: dict[int, bool]
    """The matrix's columns that tell the time, and whether each is a date."""
    layout: Layout
    unit: str
    """The target's unit, such as a currency."""
    classes: dict[float, str]
    """If y has just two values, how the file writes each."""


def training_table(sheet: Sheet, target: str, hints: Hints) -> Table:
    aim = sheet.column(index := sheet.find(target))
    forced = hints.forced(sheet).get(aim.name, "numbers")
    if index in map(sheet.find, hints.ignore) or forced != "numbers":
        raise UsageError(f"{target!r} is the target, so it cannot be ignored, categorical or dates")
    layout = layout_of(sheet, hints, aim)
    y, lines = _target(aim, layout), np.array(sheet.lines)
    if (known := y.notna().to_numpy()).sum() < FEWEST_ROWS:
        raise UsageError(
            f"{aim.name!r} has {known.sum()} values, and at least {FEWEST_ROWS} are needed"
        )
    if not known.all():
        warn(f"{aim.name!r} is missing in {lines_named(lines[~known].tolist())}; left out")
    x = pd.DataFrame({n: layout.read(c, layout.kinds[n])[known] for n, c in layout.columns.items()})
    encoding, matrix, _ = encoded(columns_of(x), y[known].to_numpy())
    for name, features in zip(list(x), encoding.columns, strict=True):
        if isinstance(features, LeftOut):
            layout.left_out[name] = features.reason
            del x[name], layout.columns[name], layout.kinds[name]
    if not layout.kinds:
        reasons = "".join(
            f"; {name!r} is left out ({why})" for name, why in layout.left_out.items()
        )
        remedy = ". --as-number or --categorical keeps an identifier" * ("identif" in reasons)
        raise UsageError(
            f"{sheet.path} has no column to predict {aim.name!r} from{reasons}{remedy}"
        )
    firsts = y.dropna().drop_duplicates().sort_values()
    classes = {value: aim.labels[row] for row, value in firsts.items() if len(firsts) == 2}
    used = lines[known].tolist()
    return Table(x, y[known], used, matrix, encoding.times, layout, aim.unit, classes)


def new_rows(sheet: Sheet, table: Table, hints: Hints) -> pd.DataFrame:
    """The columns that the table used, read as it read them."""
    old = table.layout
    columns = {name: sheet.column(sheet.find(name)) for name in old.kinds}
    # A file in another dialect may have another decimal mark.
    alike = sheet.delimiter in (old.delimiter, NO_DELIMITER)
    dialect = hints.dialect(sheet, old.dialect.marks if alike else frozenset())
    forced = {columns[name].name: kind for name, kind in old.forced.items() if name in columns}
    dialect = dialect.seen_in((columns[name], kind) for name, kind in old.kinds.items())
    new = old._replace(forced=forced, dialect=dialect)
    given = {row for column in columns.values() for row in column.texts}
    bare = (line for row, line in enumerate(sheet.lines) if row not in given)
    warn_of_lines(sheet.path, bare, "no value to predict from, so the prediction is an average")
    blank = (line for line, cells in sheet.from_header().items() if not is_filled(cells))
    warn_of_lines(sheet.path, blank, "blank, and left blank in the output")
    return pd.DataFrame({name: new.read(columns[name], kind) for name, kind in old.kinds.items()})


def _target(column: Column, layout: Layout) -> pd.Series:
    if column.name in layout.forced or 2 * len(column.amounts) >= len(column.texts):
        return layout.read(column, Numbers(column.unit))
    labels = layout.read(column, Levels.of(column)).astype(object)
    words = sorted(set(labels) - {""}, key=str.casefold)
    given = [word for word in words if word.casefold() not in MISSING]
    if all(word.casefold() in _FLAGS for word in given):
        return labels.str.casefold().map(_FLAGS)
    # None is a grade of damp, and NA a region among EU and AS. Beside one word, any is a class.
    real = ["none", "nil"] + ["na"] * all(word.isupper() and len(word) < 4 for word in given)
    pair = len(words) == 2
    classes = [w for w in words if w in given or w.casefold() in real or (pair and w.isalpha())]
    if len(classes) != 2:
        raise UsageError(
            f"the target {column.name!r} must hold numbers or just two words, and it has "
            f"{listed(classes)}. Leave a cell empty if it is missing"
        )
    return labels.map({classes[0]: 0.0, classes[1]: 1.0})
