"""Figures and tables, drawn from saved results alone."""

import functools
import importlib
import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from icl_dro.core import formats
from icl_dro.core.errors import UsageError
from icl_dro.figures.style import RC, Style, style

KINDS = ("curves", "attention", "plots", "matrix")


def figure(results: Mapping[str, Any], styles: Mapping[str, Style] | None = None) -> Any:
    """A results file as a matplotlib Figure. `styles` are for names that only these results use."""
    import matplotlib

    if results.get("figure") not in KINDS:
        raise UsageError("these results have no figure")
    with matplotlib.rc_context(RC):
        kind = importlib.import_module(f"icl_dro.figures.{results['figure']}")
        return kind.figure(results, functools.partial(style, own=styles))


def draw(results: Mapping[str, Any], path: Path, styles: Mapping[str, Style] | None = None) -> None:
    """Write that figure in the format that `path` ends in."""
    import matplotlib

    with matplotlib.rc_context(RC):
        figure(results, styles).savefig(buffer := io.BytesIO(), format=path.suffix[1:])
    formats.write_whole(path, _in_a_palette(buffer) if path.suffix == ".png" else buffer.getvalue())


def _in_a_palette(png: io.BytesIO) -> bytes:
    """A plot looks the same in 256 colours, and takes a third of the space."""
    from PIL import Image

    image = Image.open(png).convert("RGB").quantize()
    image.save(buffer := io.BytesIO(), "png", optimize=True, dpi=(RC["savefig.dpi"],) * 2)
    return buffer.getvalue()
