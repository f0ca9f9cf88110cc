"""The command's pictures: fitted against actual values, and a map of the cells."""

import io
from collections.abc import Callable
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from icl_dro.figures.style import RC
from icl_dro.tabular.arrays import Vector
from icl_dro.tabular.cells import SUSPECT, Checked
from icl_dro.tabular.command.tables import Table

LABELLED_SUSPECTS = 15
MAPPED_ROWS = 40
TRUSTED_STYLE: dict[str, Any] = {"s": 14, "c": "#0072B2", "alpha": 0.6, "linewidths": 0}


def image(suffix: str, draw: Callable[..., Figure], *arguments: Any) -> bytes:
    # Dollar signs in a column's name are no formula.
    with matplotlib.rc_context(RC), matplotlib.rc_context({"text.parse_math": False}):
        draw(*arguments).savefig(content := io.BytesIO(), format=suffix[1:].lower())
    return content.getvalue()


def fit(table: Table, expected: Vector, probability: Vector) -> Figure:
    y, flagged = table.y.to_numpy(), probability > SUSPECT
    usual = np.concatenate([y[~flagged], expected[~flagged]]) if not flagged.all() else y
    reach = 3 * np.ptp(usual) or 1.0
    # A wild value stands at the edge, so that it does not squash all the others.
    limits = (usual.min() - reach, usual.max() + reach)
    actual, fitted = np.clip(y, *limits), np.clip(expected, *limits)
    figure = Figure((5.2, 4.8), layout="constrained")
    axes = figure.subplots()
    ends = [usual.min(), usual.max()]
    axes.plot(ends, ends, color="0.6", linewidth=1)
    axes.scatter(actual[~flagged], fitted[~flagged], label="Trusted", **TRUSTED_STYLE)
    beyond = (actual != y) | (fitted != expected)
    for rows, marker, label in (
        (flagged & ~beyond, "x", "Suspect"),
        (beyond, "D", "Suspect, off the scale"),
    ):
        if rows.any():
            axes.scatter(actual[rows], fitted[rows], 36, "#D55E00", marker=marker, label=label)
    for row in np.argsort(-probability)[: min(flagged.sum(), LABELLED_SUSPECTS)]:
        point = (actual[row], fitted[row])
        axes.annotate(str(table.lines[row]), point, (4, 4), textcoords="offset points")
    axes.set(xlabel=f"Actual {table.y.name}", ylabel="Fitted from the other rows")
    axes.set_title("Suspects are marked with their line in the file")
    axes.legend()
    return figure


def cells(checked: Checked) -> Figure:
    """The most doubtful rows, in the file's order."""
    shown = checked.probability.loc[
        sorted(checked.probability.max(axis=1).nlargest(MAPPED_ROWS).index)
    ]
    rows, columns = shown.shape
    figure = Figure(
        (max(5, 2.5 + 0.3 * columns), max(3.5, 1.8 + 0.16 * rows)), layout="constrained"
    )
    axes = figure.subplots()
    mesh = axes.pcolormesh(shown, cmap="Oranges", vmin=0, vmax=1, edgecolors="0.85", linewidth=0.4)
    axes.set_xticks(
        np.arange(columns) + 0.5, [name[:24] for name in shown], rotation=60, ha="right"
    )
    axes.set_yticks(np.arange(rows) + 0.5, map(str, shown.index), fontsize=7)
    title = f"The {rows} most doubtful rows" if rows < len(checked.probability) else "All rows"
    axes.set(ylabel="Line in the file", ylim=(rows, 0), title=title)
    axes.grid(False)
    figure.colorbar(mesh, label="Probability that the cell is wrong")
    return figure
