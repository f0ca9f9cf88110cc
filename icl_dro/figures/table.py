"""The short table that ends a run."""

import math
from collections.abc import Mapping
from typing import Any


def summary(panel: Mapping[str, Any]) -> str:
    """Every method's error at the end of its curve, and how the first model compares with it."""
    curves = panel["curves"]
    model, differences = next(iter(panel["differences"].items()))
    ratios, width = panel.get("ratios", {}).get(model, {}), max(map(len, curves))
    axis = "k" if "k" in curves[model] else "x"
    heading = f"error at {axis} = {curves[model][axis][-1]} (90% band)"
    kinds = [kind for kind in ("clean_queries", "replaced_queries") if kind in curves[model]]
    columns = "".join(f"  {kind.replace('_', ' '):>16}" for kind in kinds)
    lines = [f"{'':{width}}  {heading:28}{columns}  {'tasks':>7}  {model} is"]
    for name, curve in curves.items():
        if "tasks" not in curve:
            lines.append(f"{name:{width}}  {curve['mean'][-1]:.4f}")
            continue
        error = "{} ({} to {})".format(*(_number(curve[p][-1]) for p in ("mean", "low", "high")))
        parts = "".join(
            f"  {_number(curve.get(kind, {'mean': [math.nan]})['mean'][-1]):>16}" for kind in kinds
        )
        standing = verdict(differences[name]) if name in differences else ""
        if name in ratios and math.isfinite(ratio := ratios[name]["mean"][-1]):
            standing += f", at {_number(ratio, 3)} times it"
        lines.append(f"{name:{width}}  {error:28}{parts}  {curve['tasks']:7,}  {standing}".rstrip())
    return "\n".join(lines)


def study_summary(results: Mapping[str, Any]) -> str:
    parts = []
    for panel in results["panels"]:
        if "curves" in panel:
            body = summary(panel) if "differences" in panel else _last_values(panel)
            parts.append(f"\n{panel['title'] or panel['xlabel']}\n{body}\n")
    return "".join(parts).rstrip()


def _number(value: float, digits: int = 4) -> str:
    return f"{value:.{digits}f}" if abs(value) < 1e6 else f"{value:.3g}"


def _last_values(panel: Mapping[str, Any]) -> str:
    width = max(map(len, panel["curves"]))
    lines = [f"{'':{width}}  at the end of each curve"]
    for name, curve in panel["curves"].items():
        band = f" ({curve['low'][-1]:.4g} to {curve['high'][-1]:.4g})" if "low" in curve else ""
        lines.append(f"{name:{width}}  {curve['mean'][-1]:.4g}{band}")
    return "\n".join(lines)


def verdict(difference: Mapping[str, Any]) -> str:
    """From the band of the paired difference: a tie is one that includes zero."""
    low, high = difference["low"][-1], difference["high"][-1]
    if math.isnan(low + high):
        return "not comparable"
    return "better" if high < 0 else "worse" if low > 0 else "tied"
