"""Figures and tables, drawn from saved results alone."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import matplotlib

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
