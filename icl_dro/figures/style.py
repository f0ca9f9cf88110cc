"""One name, colour and line for each method, in every figure."""

import zlib
from typing import Any, NamedTuple

RC: Any = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "figure.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "0.92",
    "legend.frameon": False,
    "savefig.dpi": 150,
    "pdf.fonttype": 42,
    "text.parse_math": True,
}


class Style(NamedTuple):
    label: str
    color: str
    linestyle: str = "--"
    linewidth: float = 1.2


def _model(label: str, color: str) -> Style:
    return Style(label, color, "-", 2.0)


# Transformers are solid and thick, baselines dashed, and references dotted.
STYLES = {
    "transformer": _model("Transformer", "#0072B2"),
    "zero": Style("Zero", "#999999", ":"),
    "oracle": Style("Oracle (told the replaced rows)", "#000000", ":", 1.5),
    "ols": Style("OLS", "#B8A88A"),
    "ridge": Style("Ridge", "#E69F00"),
    "huber": Style("Huber", "#56B4E9"),
    "cauchy": Style("Cauchy", "#CC79A7"),
}
SPARE_COLORS = ("#332288", "#882255", "#117733", "#999933", "#AA4499", "#44AA99")


def style(method: str) -> Style:
    """A user's own method gets a colour from its name, so that it too is the same everywhere."""
    spare = SPARE_COLORS[zlib.crc32(method.encode()) % len(SPARE_COLORS)]
    return STYLES.get(method, Style(method, spare, "-."))
