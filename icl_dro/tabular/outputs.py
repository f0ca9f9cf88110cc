"""The files that the command writes: new rows with their predictions, and the plot."""

import csv
import io
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from icl_dro.store.formats import write_whole
from icl_dro.tabular.codes import Column
from icl_dro.tabular.report import SUSPECT
from icl_dro.tabular.sheets import Sheet
from icl_dro.tabular.tables import Table

LABELLED_SUSPECTS = 15
_SIGNED_NUMBER = re.compile(r"\s*[-+][\d.,]+([eE][-+]?\d+)?%?\s*")


def write_predictions(path: Path, sheet: Sheet, added: Mapping[str, Column]) -> None:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow([*map(_inert, sheet.names), *added])
    for cells, *numbers in zip(sheet.rows, *added.values(), strict=True):
        writer.writerow([*map(_inert, cells), *(f"{number:.12g}" for number in numbers)])
    write_whole(path, text.getvalue().encode())


def _inert(cell: Any) -> str:
    """A spreadsheet would run text that starts like a formula, and shows it after an apostrophe."""
    text = str(cell)
    risky = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return f"'{text}" if risky and not _SIGNED_NUMBER.fullmatch(text) else text


def write_plot(path: Path, table: Table, expected: Column, probability: Column) -> None:
    # Only a plot should wait for these imports.
    import matplotlib
    from matplotlib.figure import Figure

    from icl_dro.figures.style import RC

    y, flagged = table.y.to_numpy(), probability > SUSPECT
    usual = np.concatenate([y[~flagged], expected[~flagged]]) if not flagged.all() else y
    reach = 3 * np.ptp(usual) or 1.0
    # A wild value stands at the edge, so that it does not squash all the others.
    limits = (usual.min() - reach, usual.max() + reach)
    actual, fitted = np.clip(y, *limits), np.clip(expected, *limits)
    with matplotlib.rc_context(RC):
        figure = Figure((5.2, 4.8), layout="constrained")
        axes = figure.subplots()
        ends = [usual.min(), usual.max()]
        axes.plot(ends, ends, color="0.6", linewidth=1)
        axes.scatter(
            actual[~flagged],
            fitted[~flagged],
            14,
            "#0072B2",
            alpha=0.6,
            linewidths=0,
            label="Trusted",
        )
        beyond = (actual != y) | (fitted != expected)
        for rows, marker, label in (
            (flagged & ~beyond, "x", "Suspect"),
            (beyond, "D", "Suspect, off the scale"),
        ):
            if rows.any():
                axes.scatter(actual[rows], fitted[rows], 36, "#D55E00", marker=marker, label=label)
        for row in np.argsort(-probability)[: min(flagged.sum(), LABELLED_SUSPECTS)]:
            axes.annotate(
                str(table.lines[row]),
                (actual[row], fitted[row]),
                (4, 4),
                textcoords="offset points",
            )
        axes.set(xlabel=f"Actual {table.y.name}", ylabel="Fitted from the other rows")
        axes.set_title("Suspects are marked with their line in the file")
        axes.legend()
        image = io.BytesIO()
        figure.savefig(image, format=path.suffix[1:].lower())
    write_whole(path, image.getvalue())
