"""Error curves with bands, in one panel or a grid of them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from icl_dro.figures.style import style


def figure(results: Mapping[str, Any]) -> Figure:
    panel = results
    fig = Figure(figsize=(6.8, 4.0), layout="constrained")
    axes = fig.subplots()
    plot(axes, panel["curves"])
    axes.set(xlabel="Context rows k", ylabel=results["ylabel"], title=results["title"])
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return fig


def plot(axes: Axes, curves: Mapping[str, Any]) -> None:
    for name, curve in curves.items():
        look = style(name)
        axes.plot(curve["k"], curve["mean"], **look._asdict(), zorder=1 + look.linewidth)
        axes.fill_between(
            curve["k"], curve["low"], curve["high"], color=look.color, alpha=0.18, linewidth=0
        )
    # Least squares has no finite mean error near k = d, and would flatten the other curves.
    top = 2.5 * np.nanmedian([curve["mean"][0] for curve in curves.values()])
    bottom = 0.8 * min(np.nanmin(curve["low"]) for curve in curves.values())
    axes.set(yscale="log", ylim=(max(bottom, 1e-6 * top), top))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter(NullFormatter())
