"""Error curves with bands, in one panel or a grid of them.

A panel with `views` fills a column of the grid, and shows a few of its methods in each row.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from icl_dro.figures.style import style

MOST_COLUMNS = 3


def figure(results: Mapping[str, Any]) -> Figure:
    grid = _grid(results.get("panels") or [{"title": "", "curves": results["curves"]}])
    rows, columns = len(grid), len(grid[0])
    width, height = (4.9, 3.7) if columns == 1 else (3.1 + 0.6 * (columns == 2), 2.8)
    fig = Figure(figsize=(2.3 + width * columns, 0.4 + height * rows), layout="constrained")
    fig.suptitle(results["title"])
    all_axes = fig.subplots(rows, columns, squeeze=False, sharey="row")
    titles = results.get("view_titles", [None] * rows)
    for line, panels, title in zip(all_axes, grid, titles, strict=True):
        for axes, panel in zip(line, panels, strict=True):
            _plot(axes, panel)
        top = _scale(line[0], [item for panel in panels for item in panel["curves"].items()])
        line[0].set_ylabel(results["ylabel"])
        entries: dict[Any, Any] = {
            h.get_label(): h for axes in line for h in axes.get_legend_handles_labels()[0]
        }
        handles = sorted(entries.values(), key=lambda handle: -handle.get_zorder())
        for handle in handles:
            if np.median(handle.get_ydata()) > top:
                handle.set_label(f"{handle.get_label()} (off the top)")
        line[-1].legend(
            handles=handles,
            title=title,
            alignment="left",
            loc="center left",
            bbox_to_anchor=(1, 0.5),
        )
    return fig


def _grid(panels: Sequence[Mapping[str, Any]]) -> list[list[Mapping[str, Any]]]:
    if "views" not in panels[0]:
        return [list(panels[i : i + MOST_COLUMNS]) for i in range(0, len(panels), MOST_COLUMNS)]
    return [
        [{**p, "curves": {name: p["curves"][name] for name in p["views"][row]}} for p in panels]
        for row in range(len(panels[0]["views"]))
    ]


def _plot(axes: Axes, panel: Mapping[str, Any]) -> None:
    most_tasks = max(curve["tasks"] for curve in panel["curves"].values())
    for name, curve in panel["curves"].items():
        look, x = style(name), curve.get("k") or curve["x"]
        (line,) = axes.plot(x, curve["mean"], **look._asdict())
        line.set_zorder(4 if look.linestyle == "-" else 3)
        if curve["tasks"] < most_tasks:
            line.set(marker=".", label=f"{look.label} ({curve['tasks']:,} tasks)")
        axes.fill_between(x, curve["low"], curve["high"], color=look.color, alpha=0.16, linewidth=0)
    axes.set(title=panel["title"], xlabel=panel.get("xlabel", "Context rows k"))
    if "xlabel" not in panel:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))


def _scale(axes: Axes, named: Sequence[tuple[str, Mapping[str, Any]]]) -> float:
    """Set the vertical axis, and return its top."""
    curves = [curve for _, curve in named]
    top = 1.2 * max(np.nanmax(curve["high"]) for curve in curves)
    # Least squares has no finite mean error near k = d, and would flatten the other curves. So the
    # axis ends a little above the error of knowing nothing.
    no_context = [c["mean"][0] for name, c in named if name == "zero" or c.get("k", [1])[0] == 0]
    if no_context:
        top = min(top, 3 * max(no_context))
    bottom = 0.8 * min(np.nanmin(curve["low"]) for curve in curves)
    axes.set(yscale="log", ylim=(max(bottom, 1e-6 * top), top))
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter(NullFormatter())
    return top
