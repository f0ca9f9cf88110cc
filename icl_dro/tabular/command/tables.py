"""The command's inputs as DataFrames: a table to learn from or to check, and rows to predict."""

import dataclasses
import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from icl_dro.core.errors import UsageError
from icl_dro.tabular.arrays import Matrix
from icl_dro.tabular.encode.encoding import LeftOut, encoded, levels_of
from icl_dro.tabular.read.columns import Column, Kind
from icl_dro.tabular.read.delimited import NO_DELIMITER
from icl_dro.tabular.read.limits import MOST_COLUMNS
from icl_dro.tabular.read.sheets import Sheet, lines_named
from icl_dro.tabular.read.values import warn

FEWEST_ROWS = 3


@dataclasses.dataclass(frozen=True)
class Hints:
    """What the user says of the columns."""

    ignore: Sequence[str] = ()
    categorical: Sequence[str] = ()
    decimal: str | None = None
    dates: str = ""
    as_number: Sequence[str] = ()
    as_date: Sequence[str] = ()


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
    unit: str
    """Of y."""
    classes: dict[float, str]
    """If y has just two values, how the file writes each."""
    marks: set[str]
    """The decimal marks that its cells insist on."""
    delimiter: str


@dataclasses.dataclass(frozen=True)
class Whole:
    """A table with no target. The frame's index is the rows' lines."""

    frame: pd.DataFrame
    kinds: dict[str, Kind]
    left_out: dict[str, str]
    sheet: Sheet
    """With decimal points."""


def whole_table(sheet: Sheet, hints: Hints) -> Whole:
    """A cell that is not of its column's kind is what a check looks for, so it is no error."""
    columns, kinds, left_out = _columns(sheet, hints, None)
    numbers = [columns[name] for name in columns if kinds[name].name == "numbers"]
    marks, x = _decimal_marks(sheet, numbers, hints.decimal), {}
    for name, column in columns.items():
        kind = kinds[name]
        lenient = dataclasses.replace(kind, forced=kind.forced or kind.name != "categories")
        x[name] = column.read(lenient, marks, bool(hints.decimal))
        if kind.name == "categories" and isinstance(
            fate := levels_of(f"column {name!r}", x[name]), LeftOut
        ):
            left_out[name] = fate.reason
        elif kind.name == "numbers" and not kind.forced and len(column.amounts) < len(column.given):
            words = [row for row in column.given if row not in column.amounts]
            x[name] = x[name].astype(object)
            x[name].iloc[words] = [column.texts[row] for row in words]
    kinds = {name: kind for name, kind in kinds.items() if name not in left_out}
    frame = pd.DataFrame({name: x[name] for name in kinds}, index=range(len(sheet.lines)))
    return Whole(frame.set_axis(sheet.lines), kinds, left_out, _with_points(sheet, numbers, marks))


def _columns(
    sheet: Sheet, hints: Hints, aim: int | None
) -> tuple[dict[str, Column], dict[str, Kind], dict[str, str]]:
    """Those besides the target that may be of use, their kinds, and why the others are not."""
    ignored, forced = {sheet.find(name) for name in hints.ignore}, _forced(sheet, hints)
    wanted = [index for index in range(len(sheet.names)) if index not in {*ignored, aim}]
    if len(wanted) > 2 * MOST_COLUMNS:
        raise UsageError(f"{sheet.path} has {len(wanted)} columns, and the most is {MOST_COLUMNS}")
    left_out, columns, kinds = {sheet.names[index]: "--ignore" for index in sorted(ignored)}, {}, {}
    for index in wanted:
        column = Column(
            sheet, index, "or else use --as-number, --as-date, --categorical or --ignore"
        )
        kind = column.kind(hints.dates, forced.get(index, ""))
        if kind.name == "identifiers":
            left_out[column.name] = kind.name
        elif column.header:
            sheet.find(column.header)  # It refuses a name that is given twice.
            columns[column.name], kinds[column.name] = column, kind
        elif column.given:
            left_out[column.name] = "no name"
    return columns, kinds, left_out


def training_table(sheet: Sheet, target: str, hints: Hints) -> Table:
    aim, forced = sheet.find(target), _forced(sheet, hints)
    if aim in map(sheet.find, hints.ignore) or forced.get(aim, "numbers") != "numbers":
        raise UsageError(f"{target!r} is the target, so it cannot be ignored, categorical or dates")
    outcome, (columns, kinds, left_out) = Column(sheet, aim), _columns(sheet, hints, aim)
    numbers = [outcome, *(columns[name] for name in columns if kinds[name].name == "numbers")]
    marks = _decimal_marks(sheet, numbers, hints.decimal)

    y = _target(outcome, aim in forced, marks, hints)
    known, lines = y.notna().to_numpy(), np.array(sheet.lines)
    if known.sum() < FEWEST_ROWS:
        raise UsageError(
            f"{outcome.name!r} has {known.sum()} values, and at least {FEWEST_ROWS} are needed"
        )
    if not known.all():
        where = lines_named(lines[~known].tolist())
        warn(f"{outcome.name!r} is missing in {where}; left out")
    x = {n: c.read(kinds[n], marks, bool(hints.decimal))[known] for n, c in columns.items()}

    if x:
        encoding, matrix, _ = encoded(
            [f"column {name!r}" for name in x], list(x.values()), y[known].to_numpy()
        )
        fates = zip(x, encoding.columns, strict=True)
        left_out |= {name: fate.reason for name, fate in fates if isinstance(fate, LeftOut)}
    if not (used := [name for name in x if name not in left_out]):
        reasons = "".join(f"; {name!r} is left out ({why})" for name, why in left_out.items())
        remedy = ". --as-number or --categorical keeps an identifier" * ("identif" in reasons)
        raise UsageError(
            f"{sheet.path} has no column to predict {outcome.name!r} from{reasons}{remedy}"
        )
    frame = pd.DataFrame({name: x[name] for name in used})
    kinds = {name: kinds[name] for name in used}
    firsts = y.dropna().drop_duplicates().sort_values()
    classes = {value: outcome.texts[row] for row, value in firsts.items() if len(firsts) == 2}
    spelling = (outcome.unit, classes, _insisted(numbers), sheet.delimiter)
    return Table(frame, y[known], lines[known].tolist(), matrix, kinds, left_out, *spelling)


def new_rows(sheet: Sheet, table: Table, hints: Hints) -> tuple[pd.DataFrame, Sheet]:
    """The columns that the table used, read as it read them, and the sheet with decimal points."""
    columns = {name: Column(sheet, sheet.find(name)) for name in table.kinds}
    numbers = [columns[name] for name, kind in table.kinds.items() if kind.name == "numbers"]
    # A file in another dialect may have another decimal mark.
    alike = sheet.delimiter in (table.delimiter, NO_DELIMITER)
    marks = _decimal_marks(sheet, numbers, hints.decimal, table.marks, alike)
    x = {}
    for name, kind in table.kinds.items():
        kind = dataclasses.replace(kind, order=kind.order or hints.dates)
        x[name] = columns[name].read(kind, marks, bool(hints.decimal))
    given = {row for column in columns.values() for row in column.given}
    if bare := [line for row, line in enumerate(sheet.lines) if row not in given]:
        warn(f"{sheet.path}, {lines_named(bare)}: no value to predict from, so it is a mere guess")
    if sheet.blanks:
        warn(
            f"{sheet.path}, {lines_named(list(sheet.blanks))}: blank, and left blank in the output"
        )
    return pd.DataFrame(x), _with_points(sheet, numbers, marks)


def _forced(sheet: Sheet, hints: Hints) -> dict[int, str]:
    forced: dict[int, str] = {}
    lists = {"categories": hints.categorical, "numbers": hints.as_number, "dates": hints.as_date}
    for kind, names in lists.items():
        for name in names:
            if (other := forced.setdefault(sheet.find(name), kind)) != kind:
                raise UsageError(f"{name!r} cannot be read both as {other} and as {kind}")
    return forced


def _insisted(numbers: Collection[Column]) -> set[str]:
    return {mark for column in numbers for mark in column.marks}


def _decimal_marks(
    sheet: Sheet,
    numbers: Collection[Column],
    given: str | None,
    usual: Collection[str] = (),
    alike: bool = False,
) -> set[str]:
    """Those that the user or the cells insist on, or else the `usual` ones of a file `alike`.

    With none of these, a point is assumed, unless commas or semicolons cast doubt on it.
    """
    if found := {given} if given else _insisted(numbers) or set(usual if alike else ()):
        return found
    unclear = [(column, column.texts[row]) for column in numbers for row in column.unclear]
    if sheet.delimiter == ";" or set(usual) == {","} or any("," in text for _, text in unclear):
        return set()
    if unclear and not usual and not any(column.seems_grouped(".") for column in numbers):
        column, text = unclear[0]
        warn(
            f"{sheet.path}, column {column.name!r}: the point in {text!r} is taken as a decimal "
            "point. If it groups thousands, give --decimal ,"
        )
    return {"."}


def _with_points(sheet: Sheet, numbers: Collection[Column], marks: set[str]) -> Sheet:
    """Only columns of numbers change. Beside commas as delimiters, 1,2 may well be a list."""
    used, rows = {column.index for column in numbers}, [list(cells) for cells in sheet.rows]
    for index in range(len(sheet.names)):
        if not any(
            isinstance(cell, str) and re.search("[.,]", cell) for cell in sheet.cells(index)
        ):
            continue
        column = Column(sheet, index)
        plain = len(column.amounts) == len(column.given)
        if index in used or (plain and ("," in marks or sheet.delimiter != ",")):
            for row, amount in column.amounts.items():
                own = set(amount.by_mark) if len(amount.by_mark) == 1 else column.marks or marks
                if own == {","} and isinstance(cell := rows[row][index], str):
                    rows[row][index] = re.sub(r"(?<=\d)\.(?=\d{3})", "", cell).replace(",", ".")
    return dataclasses.replace(sheet, rows=rows)


def _target(column: Column, forced: bool, marks: set[str], hints: Hints) -> pd.Series:
    flags = {"": np.nan, "true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0}
    words = sorted({text.casefold() for text in column.texts} - {""})
    if len(words) == 2 and not column.amounts and not flags.keys() >= {*words}:
        flags = {"": np.nan, words[0]: 0.0, words[1]: 1.0}
    if flags.keys() >= {*words}:
        return pd.Series([flags[text.casefold()] for text in column.texts], name=column.name)
    if 2 * len(column.amounts) < len(column.given) and not forced:
        word = next(column.texts[row] for row in column.given if row not in column.amounts)
        raise UsageError(
            f"the target {column.name!r} must hold numbers or just two words, not such as "
            f"{word[:40]!r}"
        )
    return column.read(Kind("numbers", forced, column.unit), marks, bool(hints.decimal))
