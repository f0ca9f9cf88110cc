"""Error curves with bands, in one panel or a grid of them.

A panel with `views` fills a column of the grid, and shows a few of its methods in each row.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from icl_dro.figures.style import Styles

MOST_COLUMNS = 3


def figure(results: Mapping[str, Any], style: Styles) -> Figure:
    panels = results.get("panels") or [{**results, "title": ""}]
    grid = _grid(panels)
    rows, columns = len(grid), len(grid[0])
    with_ratios = len(panels) == columns and all(map(_has_ratio, panels))
    width, height = (4.9, 3.7) if columns == 1 else (3.1 + 0.6 * (columns == 2), 2.8)
    heights = [height] * rows + [1.9] * with_ratios
    fig = Figure(figsize=(2.5 + width * columns, 0.4 + sum(heights)), layout="constrained")
    fig.suptitle(results["title"])
    all_axes = fig.subplots(
        len(heights), columns, squeeze=False, sharey="row", height_ratios=heights
    )
    titles = results.get("view_titles", [None] * rows)
    for line, shown, title in zip(all_axes, grid, titles, strict=False):
        for axes, panel in zip(line, shown, strict=False):
            _plot(axes, panel, style)
        for axes in line[len(shown) :]:
            axes.remove()
        top = _scale(line[0], [item for panel in shown for item in panel["curves"].items()])
        line[0].set_ylabel(results["ylabel"])
        _legend(line[: len(shown)], top, title)
    if with_ratios:
        _ratios(all_axes[-1], all_axes[-2], panels, style)
    return fig


def _has_ratio(panel: Mapping[str, Any]) -> bool:
    best = panel.get("best_baseline")
    return bool(best and np.isfinite(next(iter(panel["ratios"].values()))[best]["mean"][-1]))


def _grid(panels: Sequence[Mapping[str, Any]]) -> list[list[Mapping[str, Any]]]:
    if "views" not in panels[0]:
        columns = 2 if len(panels) == 4 else MOST_COLUMNS
        return [list(panels[i : i + columns]) for i in range(0, len(panels), columns)]
    return [
        [{**p, "curves": {name: p["curves"][name] for name in p["views"][row]}} for p in panels]
        for row in range(len(panels[0]["views"]))
    ]


def _legend(line: Any, top: float, title: str | None) -> None:
    entries = {h.get_label(): h for axes in line for h in axes.get_legend_handles_labels()[0]}
    handles = sorted(entries.values(), key=lambda handle: -handle.get_zorder())
    for handle in handles:
        if np.median(handle.get_ydata()) > top:
            handle.set_label(f"{handle.get_label()} (off the top)")
    place = {"alignment": "left", "loc": "center left", "bbox_to_anchor": (1, 0.5)}
    line[-1].legend(handles=handles, title=title, **place)


def _ratios(line: Any, above: Any, panels: Sequence[Mapping[str, Any]], style: Styles) -> None:
    """Each panel's first model over its best baseline, which curves that coincide would hide."""
    for axes, upper, panel in zip(line, above, panels, strict=True):
        (model, ratios), best = next(iter(panel["ratios"].items())), panel["best_baseline"]
        title = f"Ratio to the best baseline:\n{style(best).label}"
        _plot(axes, {"title": title, "curves": {model: ratios[best]}}, style)
        axes.axhline(1, color=style(best).color, linestyle=style(best).linestyle, linewidth=1.2)
        axes.set_xlim(upper.get_xlim())
    line[0].set_ylabel("Ratio of errors")


def _plot(axes: Axes, panel: Mapping[str, Any], style: Styles) -> None:
    most_tasks = max(curve["tasks"] for curve in panel["curves"].values())
    for name, curve in panel["curves"].items():
        look, x = style(name), curve.get("k") or curve["x"]
        (line,) = axes.plot(x, curve["mean"], **look._asdict())
        line.set_zorder(4 if look.linestyle == "-" else 3)
        if curve["tasks"] < most_tasks:
            line.set(marker=".", label=f"{look.label} ({curve['tasks']:,} tasks)")
        if "seeds" in curve:
            line.set_label(f"{look.label} ({len(curve['seeds'])} seeds)")
        axes.fill_between(x, curve["low"], curve["high"], color=look.color, alpha=0.16, linewidth=0)
    axes.set(title=panel["title"], xlabel=panel.get("xlabel", "Context rows k"))
    if "xlabel" not in panel:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))


def _scale(axes: Axes, named: Sequence[tuple[str, Mapping[str, Any]]]) -> float:
    """Set the vertical axis, and return its top. It stays linear for a metric that is negative."""
    named = [(name, curve) for name, curve in named if np.isfinite(curve["high"]).all()]
    curves = [curve for _, curve in named]
    means = np.concatenate([[], *(curve["mean"] for curve in curves)])
    if not means.any() or means.min() < 0:
        return np.inf
    top = 1.2 * max(np.nanmax(curve["high"]) for curve in curves)
    # Least squares has no finite mean error near k = d, and would flatten the other curves. So the
    # axis ends a little above the error of knowing nothing.
    no_context = [c["mean"][0] for name, c in named if name == "zero" or c.get("k", [1])[0] == 0]
    if no_context:
        top = min(top, 3 * max(no_context))
    bottom = 0.8 * min(np.nanmin(np.maximum(c["low"], np.divide(c["mean"], 2))) for c in curves)
    axes.set(yscale="log", ylim=(max(bottom, 1e-6 * top), top))
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter(NullFormatter())
    return top
