"""Figures and tables, drawn from saved results alone."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import matplotlib
from PIL import Image

from icl_dro.figures import attention, curves, matrix, plots
from icl_dro.figures.style import RC

KINDS = {
    "curves": curves.figure,
    "attention": attention.figure,
    "plots": plots.figure,
    "matrix": matrix.figure,
}


def draw(results: Mapping[str, Any], path: Path) -> None:
    """Write the figure of a results file, in the format that `path` ends in."""
    with matplotlib.rc_context(RC):
        KINDS[results["figure"]](results).savefig(path)
    if path.suffix == ".png":
        _to_palette(path)


def _to_palette(path: Path) -> None:
    """A plot looks the same in 256 colours, at a quarter of the size."""
    with Image.open(path) as image:
        reduced = image.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE)
    reduced.save(path, optimize=True)
