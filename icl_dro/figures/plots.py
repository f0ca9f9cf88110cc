"""A grid of panels, each with axes of its own: lines with bands, or one dot for each method."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from icl_dro.figures.style import Styles

Panel = Mapping[str, Any]

BESIDE: dict[str, Any] = {"textcoords": "offset points"}
FARTHEST_DOT = 50
"""As a multiple of the median dot."""
LONGEST_TITLE = 40


def figure(results: Mapping[str, Any], style: Styles) -> Figure:
    panels, columns = results["panels"], results.get("columns", 3)
    rows = -(-len(panels) // columns)
    fig = Figure(figsize=(max(7.5, 2.6 + 3.4 * columns), 0.5 + 3.0 * rows), layout="constrained")
    fig.suptitle(results["title"])
    grid = fig.subplots(rows, columns, squeeze=False).ravel()
    for axes, panel in zip(grid, panels, strict=False):
        single = all(len(curve["mean"]) == 1 for curve in panel["curves"].values())
        if single:
            _dots(axes, panel, style)
        else:
            _lines(axes, panel, style, results.get("shade_seeds", False))
        crowded = max(map(len, panel["title"].split("\n"))) > LONGEST_TITLE
        axes.set_title(panel["title"].replace(": ", ":\n") if crowded else panel["title"])
    for axes in grid[len(panels) :]:
        axes.remove()
    entries = {h.get_label(): h for axes in fig.axes for h in axes.get_legend_handles_labels()[0]}
    if entries:
        fig.legend(handles=list(entries.values()), loc="outside right center")
    return fig


def _lines(axes: Axes, panel: Panel, style: Styles, shade_seeds: bool) -> None:
    """A band from two seeds often passes zero, so a page may shade the seeds' range instead."""
    for name, curve in panel["curves"].items():
        look, x = style(name), curve.get("k") or curve["x"]
        axes.plot(x, curve["mean"], marker=".", markersize=4, **look._asdict())
        ends = [curve[end] for end in ("low", "high") if end in curve]
        if shade_seeds and "seeds_by_x" in curve:
            ends = [extreme(curve["seeds_by_x"], 1) for extreme in (np.min, np.max)]
        if ends:
            axes.fill_between(x, ends[0], ends[1], color=look.color, alpha=0.16, lw=0)
        labels = curve.get("labels") or [f"{value:g}" for value in curve.get("values", ())]
        for label, *point in zip(labels, x, curve["mean"], strict=False):
            axes.annotate(label, tuple(point), (3, -7), color=look.color, size=6.5, **BESIDE)
    axes.set(xlabel=panel["xlabel"], ylabel=panel["ylabel"])
    if "linear_within" in panel:
        axes.set_yscale("symlog", linthresh=panel["linear_within"], linscale=0.5)
        axes.yaxis.set_major_formatter("{x:g}")
    for which in _log_axes(panel):
        _logarithmic(axes, which)
    if "ylim" in panel:
        axes.set_ylim(panel["ylim"])


def _dots(axes: Axes, panel: Panel, style: Styles) -> None:
    """Each dot has its value beside it. One that would squash the others stands at the edge."""
    means = np.ravel([curve["mean"] for curve in panel["curves"].values()])
    edge = 1.5 * means[means <= FARTHEST_DOT * np.median(means)].max(initial=0)
    for place, (name, curve) in enumerate(panel["curves"].items()):
        color, (mean,) = style(name).color, curve["mean"]
        (low,), (high,) = (curve.get(end, [mean]) for end in ("low", "high"))
        if beyond := mean > edge > 0:
            axes.plot(edge, place, ">", color=color, markersize=5)
        else:
            axes.hlines(place, low, high, color=color)
            axes.plot(mean, place, "o", color=color, markersize=4)
            axes.plot(seeds := curve.get("seeds", ()), [place] * len(seeds), "|", color=color)
        end = (edge if beyond else high, place)
        axes.annotate(f"{mean:.3g}", end, (6, 0), va="center", size=7.5, **BESIDE)
    axes.margins(x=0.22)
    labels = [style(name).label for name in panel["curves"]]
    axes.set_yticks(range(len(labels)), labels, fontsize=7.5)
    axes.set(xlabel=panel["ylabel"], ylim=(len(labels) - 0.5, -0.5))
    if "y" in _log_axes(panel):
        _logarithmic(axes, "x", crowded=True)
    else:
        axes.locator_params("x", nbins=5)


def _log_axes(panel: Panel) -> str:
    """Values that are mostly negative, as minus a reward is, keep a linear axis."""
    means = np.concatenate([curve["mean"] for curve in panel["curves"].values()])
    return panel.get("log", "").replace("y", "" if np.median(means) < 0 else "y")


def _logarithmic(axes: Axes, which: str, crowded: bool = False) -> None:
    axes.set(**{f"{which}scale": "log"})
    axis = axes.xaxis if which == "x" else axes.yaxis
    decades = np.ptp(np.log10(axis.get_view_interval()))
    finest = (1, 1.5, 2, 3, 4, 5, 7) if crowded else range(1, 10)
    steps = (1,) if decades > 2.5 - crowded / 2 else (1, 2, 5) if decades > 0.7 else finest
    in_decades = LogLocator(subs=tuple(steps), numticks=4 if crowded and decades > 4 else None)
    axis.set_major_locator(in_decades if decades > 0.3 else MaxNLocator(4, steps=[1, 2, 5, 10]))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())
