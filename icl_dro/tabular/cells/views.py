"""The scales on which a table's columns may be related: as they are, in logs, or in between."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from icl_dro.tabular.network.context import COLUMN_TAILS
from icl_dro.tabular.network.scaling import KNEE, NO_BEND, ByColumn, scaling_of, warp

Cells = Float[np.ndarray, "*shape d"]

LARGEST_POWER = 30.0


class View(NamedTuple):
    """z = log(1 + bend u) / bend, where u is the standardised value."""

    centre: ByColumn
    scale: ByColumn
    bend: ByColumn

    def forward(self, x: Cells) -> Cells:
        return warp((x - self.centre) / self.scale, self.bend)

    def back(self, z: Cells) -> tuple[Cells, Cells]:
        """x, and its slope in z."""
        power = np.minimum(self.bend * z, LARGEST_POWER)
        inside = np.maximum(power, np.log1p(KNEE))
        slope = np.exp(inside)
        u = (np.expm1(inside) + slope * (power - inside)) / self.bend
        return self.centre + self.scale * u, self.scale * slope


def views_of(x: Float[np.ndarray, "n d"]) -> list[View]:
    """Sums hold in the first, and products in the last, which takes logs of positive columns."""
    scaling = scaling_of(x, ~np.isnan(x), COLUMN_TAILS)
    positive = np.nanquantile(x, 0.05, axis=0) > 0
    in_logs = np.where(
        positive, scaling.scale / np.where(positive, scaling.centre, 1), scaling.bend
    )
    bends = (np.zeros(x.shape[1]), scaling.bend, in_logs)
    return [
        View(scaling.centre, scaling.scale, np.where(abs(b) < NO_BEND, NO_BEND, b)) for b in bends
    ]
