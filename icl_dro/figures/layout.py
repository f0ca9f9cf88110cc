"""From a page and some measurements to what a figure is drawn from.

A page holds the figure's kind and titles, and the axes for each thing that a panel `shows`. Its
texts are filled in from the panel's own values and from those of the whole. The layout is saved
with the results, so a file can always be drawn again as it was.
"""

import math
from collections.abc import Mapping
from typing import Any

from icl_dro.figures.style import style

AT_THE_END = "{metric} at k = {longest}"
WITH_STANDING = "{title}\n{standing}"
_USUAL = {"figure": "plots", "title": "{task}. {model}", "ylabel": "{metric}"}


def axes(title: str, xlabel: str, ylabel: str = "{metric}", log: str = "", **more: Any) -> dict:
    """`log` names the logarithmic axes, as in "xy"."""
    return {"title": title, "xlabel": xlabel, "ylabel": ylabel, "log": log, **more}


def laid_out(page: Mapping[str, Any], measured: Mapping[str, Any], **about: Any) -> dict[str, Any]:
    page, facts, panels = {**_USUAL, **page}, {**about, **measured}, []
    for panel in measured["panels"]:
        texts = facts | panel | {"standing": _standing(panel)}
        panels.append(panel | _filled(page.get(panel.get("shows", "panel"), {}), texts))
    whole = {name: value for name, value in page.items() if not isinstance(value, dict)}
    return {**measured, **_filled(whole, facts), "panels": panels}


def _filled(layout: Mapping[str, Any], texts: Mapping[str, Any]) -> dict[str, Any]:
    return {name: v.format_map(texts) if isinstance(v, str) else v for name, v in layout.items()}


def _standing(panel: Mapping[str, Any]) -> str:
    if not (best := panel.get("best_baseline")):
        return ""
    ratio = next(iter(panel["ratios"].values()))[best]
    mean, low, high = (ratio[part][-1] for part in ("mean", "low", "high"))
    if math.isnan(mean):
        return ""
    name = label if (label := style(best).label)[-1].isupper() else label.lower()
    return f"Ratio to {name}: {mean:.3f} ({low:.3f}, {high:.3f})"
