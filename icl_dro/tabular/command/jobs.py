"""The command's two jobs: to predict a target, and to check every cell."""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from icl_dro.core import formats
from icl_dro.tabular.cells import FEWEST_ROWS, SUSPECT, NothingToCheckError, check
from icl_dro.tabular.command import outputs, report, tables
from icl_dro.tabular.command.folds import folds_by
from icl_dro.tabular.command.targets import target_of
from icl_dro.tabular.read.sheets import read_sheet

Source = tuple[Path, str | None]

TRUSTED_ROWS_CHECKED = 2000


def predict(flags: argparse.Namespace, sources: list[Source], plot: Path | None) -> Iterator[str]:
    """It yields what to print as soon as that is known."""
    hints, files = _hints(flags), {}
    sheet = read_sheet(sources[0][0], [flags.target], flags.encoding, sources[0][1])
    table = tables.training_table(sheet, flags.target, hints)
    target, divider = target_of(table), flags.group or flags.forward
    folds = folds_by(divider, bool(flags.forward), sheet, table, hints) if divider else None
    if flags.out:
        new = read_sheet(sources[1][0], list(table.kinds), flags.encoding, sources[1][1], new=True)
        added = outputs.added_names(new, *target.further_columns)
        rows, new = tables.new_rows(new, table, hints)

    expected, probability = target.fit()
    yield f"{report.aim(table)}\n{report.columns(table.x, table.kinds, table.left_out)}"
    yield report.suspects(table, expected, probability)
    yield from _likely_cells(table, probability)
    yield report.comparison(target.compare(folds), len(table.y))
    if flags.out:
        columns = dict(zip(added, target.predict(rows, flags.level), strict=True))
        files[flags.out] = outputs.with_columns(new, columns)
    if plot:
        from icl_dro.tabular.command import (
            pictures,  # Only a plot should wait for matplotlib's import.
        )

        files[plot] = pictures.image(plot.suffix, pictures.fit, table, expected, probability)
    formats.write_together(files)
    for path in files:
        yield f"Wrote {path}{f', with {100 * flags.level:g}% intervals' * (path == flags.out)}."


def check_cells(
    flags: argparse.Namespace, sources: list[Source], plot: Path | None
) -> Iterator[str]:
    sheet, files = read_sheet(sources[0][0], [], flags.encoding, sources[0][1]), {}
    table = tables.whole_table(sheet, _hints(flags))
    found = check(table.frame)
    columns = report.columns(table.frame, table.kinds, table.left_out)
    yield f"Checking {len(table.frame):,} rows.\n{columns}"
    yield report.cells(found)
    for path, content in ((flags.out, outputs.suspect_cells), (flags.cleaned, outputs.cleaned)):
        if path:
            files[path] = content(table, found)
    if plot:
        from icl_dro.tabular.command import pictures

        files[plot] = pictures.image(plot.suffix, pictures.cells, found)
    formats.write_together(files)
    yield from (f"Wrote {path}." for path in files)


def _likely_cells(table: tables.Table, probability: np.ndarray) -> Iterator[str]:
    suspect, lines = probability > SUSPECT, np.array(table.lines)
    if not suspect.any() or len(lines) < FEWEST_ROWS:
        return
    chosen = suspect | (np.arange(len(lines)) % -(-len(lines) // TRUSTED_ROWS_CHECKED) == 0)
    frame = table.x.iloc[:, : tables.MOST_COLUMNS - 1].join(table.y).set_axis(lines)[chosen]
    try:
        with warnings.catch_warnings(action="ignore"):  # The fit has given them.
            found = check(frame)
    except NothingToCheckError:
        return
    surest = np.argsort(-probability, kind="stable")[: suspect.sum()]
    yield report.likely_cells(found, lines[surest].tolist())


def _hints(flags: argparse.Namespace) -> tables.Hints:
    return tables.Hints(**{name: getattr(flags, name) for name in vars(tables.Hints())})
