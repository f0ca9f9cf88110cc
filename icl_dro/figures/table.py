"""The short table that ends a run."""

from collections.abc import Mapping
from typing import Any


def summary(panel: Mapping[str, Any]) -> str:
    """Every method's error at the longest context, and how the first model compares with it."""
    curves = panel["curves"]
    model, differences = next(iter(panel["differences"].items()))
    width = max(map(len, curves))
    k = curves[model]["k"][-1]
    lines = [f"{'':{width}}  {f'error at k = {k} (90% band)':28}  {'tasks':>7}  {model} is"]
    for name, curve in curves.items():
        error = f"{curve['mean'][-1]:.4f} ({curve['low'][-1]:.4f} to {curve['high'][-1]:.4f})"
        standing = verdict(differences[name]) if name in differences else ""
        lines.append(f"{name:{width}}  {error:28}  {curve['tasks']:7,}  {standing}".rstrip())
    return "\n".join(lines)


def verdict(difference: Mapping[str, Any]) -> str:
    """From the band of the paired difference: a tie is one that includes zero."""
    low, high = difference["low"][-1], difference["high"][-1]
    return "better" if high < 0 else "worse" if low > 0 else "tied"
