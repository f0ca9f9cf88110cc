"""Every method on every problem: a row for each method, and a column for each panel."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from icl_dro.figures.style import Styles

WORST_RATIO = 10


def figure(results: Mapping[str, Any], style: Styles) -> Figure:
    panels = results["panels"]
    names = list(panels[0]["curves"])
    errors = np.array([[panel["curves"][name]["mean"][-1] for panel in panels] for name in names])
    best = errors[[name != "oracle" for name in names]].min(0)

    fig = Figure(figsize=(4 + 0.8 * len(panels), 1.7 + 0.34 * len(names)), layout="constrained")
    fig.suptitle(f"{results['title']}\n{results['ylabel']}; the best but the oracle's is bold")
    axes = fig.subplots()
    image = axes.imshow(errors / best, cmap="Oranges", norm=LogNorm(1, WORST_RATIO), aspect="auto")
    for (row, column), error in np.ndenumerate(errors):
        color = "white" if error > 4 * best[column] else "black"
        weight = "bold" if error == best[column] else "normal"
        axes.text(column, row, f"{error:.3g}", ha="center", va="center", color=color, weight=weight)
    titles = [textwrap.fill(panel["title"], 11, break_long_words=False) for panel in panels]
    axes.set_xticks(range(len(panels)), titles, fontsize=8)
    axes.set_yticks(range(len(names)), [style(name).label for name in names])
    axes.grid(False)
    bar = fig.colorbar(image, label="Times the column's best", ticks=(1, 2, 5, 10), format="{x:g}")
    bar.minorticks_off()
    return fig
