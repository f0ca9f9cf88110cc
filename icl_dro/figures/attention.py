"""Attention on one task by layer, head and row, beside each head's AUC over many tasks."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from icl_dro.figures.style import Styles

MAPS = {"self": "Attention to self", "first": "Attention to the first row"}
MARKS = {
    "self": ("to self", "#0072B2", "o"),
    "first": ("to the first row", "#E69F00", "s"),
    "received": ("received from later rows", "#009E73", "^"),
}
REPLACED = "#D55E00"


def figure(results: Mapping[str, Any], style: Styles) -> Figure:
    panels = results["panels"]
    fig = Figure(figsize=(11.5, 3.7 * len(panels)), layout="constrained")
    fig.suptitle(f"{results['title']}. Arrows mark the replaced rows")
    for row, panel in zip(fig.subfigures(len(panels), squeeze=False)[:, 0], panels, strict=True):
        row.suptitle(panel["title"])
        *maps, scores = row.subplots(1, 3, sharey=True, width_ratios=(3, 3, 2.2))
        for axes, (name, title) in zip(maps, MAPS.items(), strict=True):
            weights = np.array(panel["example"][name])
            image = _heat_map(axes, weights, panel["example"]["replaced"])
            axes.set_title(title, pad=10)
        row.colorbar(image, ax=maps, pad=0.01, format="{x:g}")
        _label_heads(maps[0], *weights.shape[:2])
        _auc(scores, panel)
    return fig


def _heat_map(axes: Axes, weights: np.ndarray, replaced: list[int]) -> Any:
    by_head = np.clip(weights.reshape(-1, weights.shape[-1]), 1e-4, 1)
    image = axes.imshow(by_head, aspect="auto", origin="lower", norm=LogNorm(1e-4, 1))
    edge = axes.get_xaxis_transform()
    for height, marker in ((1.02, "v"), (0.0, "^")):
        heights = [height] * len(replaced)
        axes.plot(replaced, heights, marker, color=REPLACED, transform=edge, clip_on=False, ms=6)
    axes.set_xlabel("Row")
    axes.locator_params(axis="x", integer=True)
    axes.grid(False)
    return image


def _label_heads(axes: Axes, layers: int, heads: int) -> None:
    axes.set_yticks(np.arange(layers) * heads + (heads - 1) / 2, map(str, range(1, layers + 1)))
    axes.set_ylabel(f"Layer ({heads} heads each)")


def _auc(axes: Axes, panel: Mapping[str, Any]) -> None:
    for name, (label, color, marker) in MARKS.items():
        mean, low, high = (np.ravel(panel["auc"][name][part]) for part in ("mean", "low", "high"))
        axes.hlines(np.arange(len(mean)), low, high, color=color)
        axes.plot(mean, np.arange(len(mean)), marker, color=color, ms=4, label=label)
    axes.axvline(0.5, color="0.5", linewidth=0.8)
    axes.set(xlim=(0, 1), xlabel=f"AUC for replaced rows, {panel['tasks']:,} tasks")
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, fontsize=7.5)
