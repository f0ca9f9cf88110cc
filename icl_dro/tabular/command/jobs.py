"""The command's two jobs: to predict a target, and to check every cell."""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from icl_dro.core import formats
from icl_dro.tabular.cells import FEWEST_ROWS, SUSPECT, NothingToCheckError, check, check_columns
from icl_dro.tabular.command import outputs, report, tables
from icl_dro.tabular.command.folds import folds_by
from icl_dro.tabular.command.targets import target_of
from icl_dro.tabular.read.limits import MOST_COLUMNS, check_size
from icl_dro.tabular.read.sheets import Request, Sheet, read_sheet

Source = tuple[Path, str | None]

TRUSTED_ROWS_CHECKED = 2000


def predict(flags: argparse.Namespace, sources: list[Source], plot: Path | None) -> Iterator[str]:
    """Fit the target and write the files. Yield each text to print as soon as it is known."""
    hints, files = _hints(flags), {}
    sheet = _sheet(flags, sources[0], [flags.target])
    table = tables.training_table(sheet, flags.target, hints)
    target, divider = target_of(table), flags.group or flags.forward
    folds = folds_by(divider, bool(flags.forward), sheet, table) if divider else None
    if flags.out:
        new = _sheet(flags, sources[1], list(table.x), new=True)
        added = outputs.added_names(new, *target.further_columns)
        rows = tables.new_rows(new, table, hints)

    expected, probability = target.fit()
    yield f"{report.aim(table)}\n{report.columns(table.layout)}"
    yield report.suspects(table, expected, probability)
    yield from _likely_cells(table, probability)
    yield report.comparison(target.compare(folds), len(table.y))
    if flags.out:
        columns = dict(zip(added, target.predict(rows, flags.level), strict=True))
        files[flags.out] = outputs.with_columns(new, columns)
    if plot:
        from icl_dro.tabular.command import pictures  # Only a plot should wait for matplotlib.

        files[plot] = pictures.image(plot.suffix, pictures.fit, table, expected, probability)
    formats.write_together(files)
    for path in files:
        yield f"Wrote {path}{f', with {100 * flags.level:g}% intervals' * (path == flags.out)}."


def check_cells(
    flags: argparse.Namespace, sources: list[Source], plot: Path | None
) -> Iterator[str]:
    sheet, files = _sheet(flags, sources[0], []), {}
    columns, kinds, *_ = layout = tables.layout_of(sheet, _hints(flags))
    cells = pd.DataFrame({name: column.cells for name, column in columns.items()}, sheet.lines)
    check_size(*cells.shape)
    checked = check_columns(cells, [(columns[name], kinds[name]) for name in kinds], layout.dialect)
    repairs = outputs.repairs_of(sheet, checked)
    yield f"Checking {len(cells):,} rows.\n{report.columns(layout)}"
    yield report.cells(checked)
    if flags.out:
        files[flags.out] = outputs.suspect_cells(sheet, checked, repairs)
    if flags.cleaned:
        files[flags.cleaned] = outputs.cleaned(sheet, repairs)
    if plot:
        from icl_dro.tabular.command import pictures

        files[plot] = pictures.image(plot.suffix, pictures.cells, checked)
    formats.write_together(files)
    replaced = f", with {len(repairs):,} of the {len(checked.suspects):,} suspects replaced"
    yield from (f"Wrote {path}{replaced * (path == flags.cleaned)}." for path in files)


def _sheet(
    flags: argparse.Namespace, source: Source, wanted: list[str], new: bool = False
) -> Sheet:
    return read_sheet(Request(source[0], wanted, flags.encoding, source[1], new, len(flags.ignore)))


def _likely_cells(table: tables.Table, probability: np.ndarray) -> Iterator[str]:
    suspect, lines = probability > SUSPECT, np.array(table.lines)
    if not suspect.any() or len(lines) < FEWEST_ROWS:
        return
    chosen = suspect | (np.arange(len(lines)) % -(-len(lines) // TRUSTED_ROWS_CHECKED) == 0)
    frame = table.x.iloc[:, : MOST_COLUMNS - 1].join(table.y).set_axis(lines)[chosen]
    try:
        with warnings.catch_warnings(action="ignore"):  # The fit has given them.
            checked = check(frame)
    except NothingToCheckError:
        return
    surest = np.argsort(-probability, kind="stable")[: suspect.sum()]
    yield report.likely_cells(checked, lines[surest].tolist())


def _hints(flags: argparse.Namespace) -> tables.Hints:
    return tables.Hints(**{name: getattr(flags, name) for name in vars(tables.Hints())})
