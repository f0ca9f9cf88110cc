"""From a matrix of numbers and one of levels to each cell's chance of being wrong.

The table is cleaned and its density is fitted in turns, since each needs the other.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool
from scipy.special import softmax

from icl_dro.tabular.arrays import Vector
from icl_dro.tabular.cells import slips
from icl_dro.tabular.cells.clusters import Rows
from icl_dro.tabular.cells.density import Density, Levels
from icl_dro.tabular.cells.levels import FEWEST_OF_A_LEVEL, Labels, contradictions
from icl_dro.tabular.cells.search import Misfits, Search
from icl_dro.tabular.cells.slips import Columns, Rates
from icl_dro.tabular.cells.views import views_of
from icl_dro.tabular.encode.encoding import MOST_LEVELS

SUSPECT = 0.5
TURNS = ((), (), (2, 3))
"""For each turn, how often the rows are halved to start a mixture."""
ROWS_AT_ONCE = 512
WILDEST, FIRST_FENCE = 1e6, 5.0
"""Both are in units of a column's scale."""
CELLS_BEHIND_THE_PRIOR_RATES = 50
# A row settles a number if it leaves at most this share of the column's spread. A slip that fits
# is evidence of its own, and needs less.
SETTLED, SETTLED_WITH_A_SLIP = 0.5, 0.8

Flags = Bool[np.ndarray, "n d"]


class NumberVerdict(NamedTuple):
    """The verdict on each cell of a column of numbers."""

    probability: Vector
    guess: Vector
    """What each cell would hold if it were wrong."""
    doubt: Vector
    """The scale of the error of the row's estimate."""
    slips: np.ndarray
    supported: np.ndarray


class LevelVerdict(NamedTuple):
    probability: Vector
    meant: np.ndarray
    """The level that each cell would hold if it were wrong."""
    settled: np.ndarray
    """The one common level that the rest of the row speaks for, or -1."""


def judge(
    x: Rows, labels: Labels, names: Sequence[str], dated: Bool[np.ndarray, " d"]
) -> tuple[list[NumberVerdict], list[LevelVerdict]]:
    """A verdict for each column of x and of `labels`. `names` and `dated` describe x's."""
    views, missing, dim = views_of(x), np.isnan(x), x.shape[1]
    view, rates, (levels, labels_of) = views[1], Rates(), _listed(labels)
    reach = WILDEST * view.scale
    columns = Columns.of(np.clip(x, view.centre - reach, view.centre + reach), view, dated)
    rounding = np.maximum(columns.steps / 12**0.5, 1e-4 * view.scale)
    z = np.where(missing, np.nan, view.forward(columns.x))
    absent = abs(z) > FIRST_FENCE
    absent = missing | (absent & ~_in_groups(absent, z, labels))
    guess, doubt = view.centre, view.scale
    for splits in TURNS:
        cleaned, noise = np.where(absent, guess, columns.x), np.hypot(rounding, missing * doubt)
        possible = tuple(depth for depth in splits if len(x) >= 2**depth * (dim + 5))
        density = Density.of(views, cleaned, noise, levels, possible)
        rivals, shares = _rivals(density, cleaned, levels)
        search = Search(density, columns, missing, levels, rivals, shares, rates)
        parts = np.split(np.arange(len(x)), range(ROWS_AT_ONCE, len(x), ROWS_AT_ONCE))
        explained = [_explained(search, rows, search(rows), names) for rows in parts]
        wrong, odd, unrelated, guess, estimate, doubt, named = map(
            np.concatenate, zip(*explained, strict=True)
        )
        wrong[:, :dim] *= ~_in_groups(wrong[:, :dim] > SUSPECT, z, labels)
        absent = missing | (wrong[:, :dim] > SUSPECT)
        rates = Rates(
            float(_pooled(Rates().wrong, wrong[:, :dim].sum(), (~missing).sum())),
            _pooled(Rates().odd, odd.sum(0), (~missing).sum(0)),
            _pooled(Rates().unrelated, unrelated.sum(0), (~missing).sum(0)),
        )

    errors, spreads = (np.where(absent, 0, abs(x - own)).sum(0) for own in (estimate, view.centre))
    local_scale = np.maximum(view.scale, view.back(view.forward(guess))[1])
    left = np.maximum(errors / (spreads + 1e-300), doubt / local_scale)
    supported = left < np.where(named == "", SETTLED, SETTLED_WITH_A_SLIP)
    supported |= np.char.startswith(named.astype(str), "swapped")
    # Nothing says what a rare level goes with, so the other cells of its row stay.
    rare = (labels >= 0) & (np.bincount(levels.ravel())[levels] < FEWEST_OF_A_LEVEL)
    supported &= ~rare.any(1, keepdims=True)
    numbers = (wrong[:, :dim], columns.rounded(guess), doubt, named, supported)

    by_numbers = wrong[:, dim:] * (labels_of[levels] >= 0) * (labels_of[rivals] >= 0)
    by_levels, meant = contradictions(labels)
    fitting = _fitting_levels(density, cleaned, levels, rare | (by_numbers > SUSPECT))
    settled = np.select([by_levels > SUSPECT, fitting >= 0], [meant, labels_of[fitting]], -1)
    settled[rare.any(1, keepdims=True) & ~rare] = -1
    meant = np.where(by_numbers > by_levels, labels_of[rivals], meant)
    categories = (np.maximum(by_numbers, by_levels), meant, settled)
    return (
        [NumberVerdict(*(part[:, i] for part in numbers)) for i in range(dim)],
        [LevelVerdict(*(part[:, i] for part in categories)) for i in range(labels.shape[1])],
    )


def _listed(labels: Labels) -> tuple[Levels, np.ndarray]:
    """The cells' places in one list of levels, and its labels. The rarest count as missing."""
    levels, listed = labels.copy(), np.zeros(0, int)
    for index, own in enumerate(labels.T):
        common = np.argsort(np.bincount(own + 1)[1:], kind="stable")[-MOST_LEVELS:]
        kept, places = np.unique(np.where(np.isin(own, common), own, -1), return_inverse=True)
        levels[:, index], listed = len(listed) + places, np.append(listed, kept)
    return levels, listed


def _in_groups(doubted: Flags, z: Rows, labels: Labels) -> Flags:
    """The doubted cells that agree with most rows of one of their levels, which are doubted too."""
    grouped = np.zeros_like(doubted)
    for own in labels.T:
        cells = pd.DataFrame(np.where(doubted, z, np.nan)).groupby(own)
        near = abs(z - cells.transform("median").to_numpy()) < FIRST_FENCE
        count = pd.DataFrame(doubted & near).groupby(own).transform("sum").to_numpy()
        size = np.bincount(own + 1)[own + 1, None]
        grouped |= near & (own >= 0)[:, None] & (count > 1) & (2 * count > size)
    return grouped & doubted


def _fitting_levels(density: Density, x: Rows, levels: Levels, doubted: np.ndarray) -> Levels:
    """For each doubted cell: the only other level in whose rows its row is ordinary, or -1."""
    fitting, everyone, none = np.full(levels.shape, -1), np.arange(len(x)), np.zeros(x.shape, bool)
    for index in np.flatnonzero(doubted.any(0)).tolist():
        rows, tried = np.flatnonzero(doubted[:, index]), levels.copy()
        if len(choices := np.unique(np.delete(levels[:, index], rows))) > 1:
            chances = softmax(-density.misfit(x, levels, index, choices)[rows], 1)
            tried[rows, index] = choices[chances.argmax(1)]
            whole = density.given_the_rest(everyone, x, tried, none).whole
            ordinary = whole[rows] > np.quantile(np.delete(whole, rows), 0.02)
            rows = rows[ordinary & (chances.max(1) > 0.99)]
            fitting[rows, index] = tried[rows, index]
    return fitting


def _pooled(prior: Any, count: Any, cells: Any) -> Any:
    return (CELLS_BEHIND_THE_PRIOR_RATES * prior + count) / (CELLS_BEHIND_THE_PRIOR_RATES + cells)


def _rivals(density: Density, x: Rows, levels: Levels) -> tuple[Levels, np.ndarray]:
    rivals, shares = levels.copy(), np.zeros(levels.shape)
    for index, column in enumerate(levels.T):
        choices, counts = np.unique(column, return_counts=True)
        scores = np.log(counts) - density.misfit(x, levels, index, choices)
        best = np.where(column[:, None] == choices, -np.inf, scores).argmax(1)
        rivals[:, index] = choices[best]
        shares[:, index] = (choices[best] != column) * counts[best] / len(x)
    return rivals, shares


def _explained(
    search: Search, rows: np.ndarray, misfits: Misfits, columns: Sequence[str]
) -> tuple[np.ndarray, ...]:
    """Each cell's chances of being wrong, odd and unrelated; its value; the row's estimate of
    it, with its scale; and its slip.
    """
    dim, causes = misfits.location.shape[1], search.columns.causes(rows, *misfits[1:], search.rates)
    out, known = misfits.probability[:, :dim] / (causes.total + 1e-300), ~search.missing[rows]
    wrong, best = misfits.probability.copy(), causes.slips.argmax(2)
    wrong[:, :dim] = out * causes.wrong
    named = known & (causes.slips.max(2) > causes.wrong / 2) & (wrong[:, :dim] > 0.1)
    undone = np.take_along_axis(causes.undone, best[..., None], 2)[..., 0]
    guess = np.where(named, undone, misfits.location)
    names = np.array([*slips.NAMES, ""], object)[np.where(named, best, -1)]

    # A swap is one mistake in two cells: the row's worst, and one that fits in its place.
    x, each, worst = search.columns.x[rows], np.arange(len(rows)), wrong[:, :dim].argmax(1)
    fits = slips.student(x, *(part[each, worst, None] for part in misfits[1:]))
    fits *= slips.student(x[each, worst, None], *misfits[1:])
    steps = search.columns.steps
    fits *= slips.on_grid(x, steps[worst, None]) & slips.on_grid(x[each, worst, None], steps)
    apart = causes.total[each, worst, None] * (causes.total + slips.student(x, *misfits[1:]))
    odds = search.rates.wrong * slips.SWAPPED_SHARE / dim * known * fits / (apart + 1e-300)
    odds[each, worst] = 0
    partner, sure = odds.argmax(1), misfits.probability[each, worst] * (1 - 1 / (1 + odds.max(1)))
    row = np.flatnonzero(sure > 0.5)
    for one, other in ((worst[row], partner[row]), (partner[row], worst[row])):
        wrong[row, one] = np.maximum(wrong[row, one], sure[row])
        guess[row, one] = x[row, other]
        names[row, one] = [f"swapped with {columns[i]}" for i in other]
    return wrong, out * causes.odd, out * causes.unrelated, guess, *misfits[1:], names
