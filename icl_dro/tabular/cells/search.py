"""Which cells of each row are out of place? The answers compete, so one cell can explain a row.

An answer is a set of cells. Its odds against the empty set are the density of the row without those
cells, times the density of their values under the causes in `slips`, over the density of the whole
row. The search grows each row's best few sets one cell at a time.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from icl_dro.tabular.cells.clusters import Index, Rows
from icl_dro.tabular.cells.density import Density, Levels
from icl_dro.tabular.cells.slips import Columns, Rates

MOST_CELLS, BEAM, MARGIN = 4, 2, 2.5
"""The largest set; and how many sets of a row grow, if their log odds are this near the best."""


class Misfits(NamedTuple):
    probability: Float[np.ndarray, "m cells"]
    """The probability that each cell is out of place: the numbers, and then the categories."""
    location: Rows
    scale: Rows
    """Each number's location and scale, from the cells of its row that are likely in place."""


@dataclasses.dataclass(frozen=True)
class Search:
    density: Density
    columns: Columns
    missing: Bool[np.ndarray, "n d"]
    levels: Levels
    rivals: Levels
    """For each cell of a category, the likeliest other level."""
    rival_shares: Float[np.ndarray, "n categories"]
    rates: Rates

    def __call__(self, rows: Index) -> Misfits:
        dim, cells = self.missing.shape[1], self.missing.shape[1] + self.levels.shape[1]
        owners, sets, scores = np.arange(len(rows)), np.zeros((len(rows), cells), bool), 0.0 * rows
        best, met, seen = scores.copy(), [(owners, sets, scores)], []
        for size in range(MOST_CELLS + 1):
            gains, location, scale = self._gains(rows[owners], sets)
            seen.append(
                (owners, scores[:, None] + np.where(sets, 0, gains)[:, :dim], location, scale)
            )
            grown = np.where(sets, -np.inf, scores[:, None] + gains)
            np.maximum.at(best, owners, grown.max(1))
            # What is negligible beside a row's best set is dropped, unless it is a single cell.
            parent, cell = np.nonzero(grown > (best[owners, None] - 12 if size else -np.inf))
            owners, sets, scores = owners[parent], sets[parent], grown[parent, cell]
            sets[np.arange(len(cell)), cell] = True
            order = np.lexsort((-scores, owners))
            order = order[np.sort(_first_of_each(owners[order], sets[order]))]
            met.append((owners := owners[order], sets := sets[order], scores := scores[order]))
            places = np.arange(len(owners)) - owners.searchsorted(owners)
            if not (growing := (places < BEAM) & (scores > best[owners] - MARGIN)).any():
                break
            owners, sets, scores = owners[growing], sets[growing], scores[growing]
        return Misfits(_marginals(best, met), *_from_best_sets(len(rows), seen))

    def _gains(self, rows: Index, sets: Bool[np.ndarray, "m cells"]) -> tuple[np.ndarray, ...]:
        """The log odds of adding each cell to its set, and the numbers' locations and scales."""
        dim = self.missing.shape[1]
        removed, x = sets[:, :dim] | self.missing[rows], self.columns.x[rows]
        levels = np.where(sets[:, dim:], self.rivals[rows], self.levels[rows])
        gains, (location, scale) = np.empty(sets.shape), np.empty((2, *x.shape))
        for count in np.unique(removed.sum(1)):
            some = removed.sum(1) == count
            own, prompt = rows[some], (x[some], levels[some], removed[some])
            conditional = self.density.given_the_rest(own, *prompt)
            location[some], scale[some] = conditional.location, conditional.scale
            causes = self.columns.causes(own, conditional.location, conditional.scale, self.rates)
            gains[some, :dim] = np.log(causes.total + 1e-300) - conditional.log_density
            for index in range(levels.shape[1]):
                other = np.where(np.arange(levels.shape[1]) == index, self.rivals[own], prompt[1])
                whole = self.density.given_the_rest(own, prompt[0], other, prompt[2]).whole
                chance = self.rates.wrong * self.rival_shares[own, index]
                gains[some, dim + index] = np.log(chance + 1e-300) + whole - conditional.whole
        gains[:, :dim][self.missing[rows]] = -1e3
        return gains, location, scale


def _first_of_each(owners: Index, sets: np.ndarray) -> np.ndarray:
    """A set can be reached from two smaller ones."""
    marks = np.random.default_rng(0).integers(2**63, size=sets.shape[1], dtype=np.uint64)
    return np.unique(sets @ marks + owners.astype(np.uint64), return_index=True)[1]


def _marginals(best: np.ndarray, met: Sequence[tuple[np.ndarray, ...]]) -> np.ndarray:
    owners, sets, scores = map(np.concatenate, zip(*met, strict=True))
    odds, (member, cell), cells = np.exp(scores - best[owners]), np.nonzero(sets), sets.shape[1]
    sums = np.bincount(owners[member] * cells + cell, odds[member], len(best) * cells)
    return sums.reshape(-1, cells) / np.bincount(owners, odds)[:, None]


def _from_best_sets(count: int, seen: Sequence[tuple[np.ndarray, ...]]) -> list[np.ndarray]:
    """Each number's location and scale under the likeliest set that holds it."""
    owners, scores, *parts = map(np.concatenate, zip(*seen, strict=True))
    order = np.lexsort((-scores, np.broadcast_to(owners[:, None], scores.shape)), axis=0)
    chosen = order[np.sort(owners).searchsorted(np.arange(count))]
    return [np.take_along_axis(part, chosen, 0) for part in parts]
