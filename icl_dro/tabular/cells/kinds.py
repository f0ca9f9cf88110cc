"""A column as measurements or as levels, and the way back from a verdict to its own cells."""

import dataclasses
import functools
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from icl_dro.core.errors import UsageError
from icl_dro.tabular.arrays import Vector
from icl_dro.tabular.cells.inference import SUSPECT, LevelVerdict, NumberVerdict
from icl_dro.tabular.cells.levels import FEWEST_OF_A_LEVEL, misspellings, spelt_alike
from icl_dro.tabular.encode.calendar import DAY
from icl_dro.tabular.encode.codes import codes_in
from icl_dro.tabular.read.columns import Column
from icl_dro.tabular.read.kinds import (
    A_BOUND,
    NOT_A_NUMBER,
    Dates,
    Dialect,
    Kind,
    LeftOut,
    Levels,
    Numbers,
)
from icl_dro.tabular.read.numbers import MISSING

# The probability of a misspelling if the row's numbers bear it out, and if they do not. These are
# conventions, since nothing here models how people spell.
MISSPELT, MISSPELT_OR_RARE = 0.9, 0.6
_CODE = "a code for a missing value"
_LOOKALIKES = str.maketrans("oOlI", "0011")


class Finding(NamedTuple):
    probability: Vector
    expected: pd.Series
    slips: np.ndarray
    supported: np.ndarray
    """Whether the table vouches for the expected value, so that it may replace the cell."""


@dataclasses.dataclass(frozen=True)
class Measure:
    column: Column
    kind: Numbers | Dates
    dialect: Dialect
    x: Vector
    """The values, with NaN where a cell is missing or is plainly no measurement."""
    unit: int
    """The unit of x, in the values that `kind` reads. Whole days are judged in days."""
    problems: dict[int, str]

    def finding(self, verdict: NumberVerdict) -> Finding:
        probability = np.where(np.isnan(self.x), 0, verdict.probability)
        trusted, slips = self.x[probability <= SUSPECT], verdict.slips.copy()
        guess = verdict.guess if (trusted < 0).any() else np.maximum(verdict.guess, 0)
        supported = verdict.supported & (not self.column.holds_codes)
        for row, problem in self.problems.items():
            probability[row], slips[row] = 1, problem
            if problem != _CODE:
                # Text is replaced only by what it spells, if the row agrees: 6o by 60.
                spelt = self._read(self.column.labels[row].translate(_LOOKALIKES))
                supported[row] &= abs(spelt - guess[row]) < 4 * verdict.doubt[row]
                guess[row] = spelt if supported[row] else guess[row]
        return Finding(probability, self.kind.series(self.unit * guess), slips, supported)

    def cell(self, row: int, expected: Any) -> Any:
        """`expected` as the column writes it, or None if its form cannot express that."""
        if self.column.has_dtype or not isinstance(self._example(self.x[self._known[0]]), str):
            zone = isinstance(self.kind, Dates) and self.kind.zone
            return expected.tz_localize(zone, True, "shift_forward") if zone else expected
        value = self._read(expected) if isinstance(self.kind, Dates) else expected
        like = [self._example(value), *self._extremes]
        text = self.kind.written(self.unit * value, like, self.column, self.dialect)
        return text if np.isclose(self._read(text), value, 0, self._tolerance) else None

    def _example(self, value: float) -> Any:
        """The cell nearest to `value`, of its own sign if there is one."""
        x = self.x[self._known]
        row = self._known[np.lexsort((abs(x - value), (x < 0) != (value < 0)))[0]]
        cell = self.column.cells.iloc[row]
        return cell.strip() if isinstance(cell, str) else cell

    @functools.cached_property
    def _known(self) -> np.ndarray:
        return np.flatnonzero(~np.isnan(self.x))

    @functools.cached_property
    def _extremes(self) -> list[str]:
        """The longest and the shortest text, which show how digits are grouped and padded."""
        texts = [self.column.labels[row] for row in self._known]
        return [max(texts, key=len), min(texts, key=len)]

    @functools.cached_property
    def _tolerance(self) -> float:
        return float(np.ptp(np.nanquantile(self.x, [0.1, 0.9]))) / 100

    def _read(self, cell: Any) -> float:
        column = Column(self.column.name, pd.Series([cell]))
        marks = self.column.marks or self.dialect.marks or frozenset(".")
        dialect = self.dialect._replace(marks=marks, stated=True)
        return float(self.kind.read(column, dialect).values[0]) / self.unit


@dataclasses.dataclass(frozen=True)
class Category:
    column: Column
    names: list[str]
    levels: np.ndarray
    """Each cell's place among `names`, or -1 where it is missing."""

    def finding(self, verdict: LevelVerdict) -> Finding:
        counts, own = np.bincount(self.levels + 1)[1:], self.levels
        probability, meant = verdict.probability.copy(), verdict.meant.copy()
        rare, slips = (own >= 0) & (counts[own] < FEWEST_OF_A_LEVEL), np.full(len(own), "", object)
        originals, settled = misspellings(self.names, counts), verdict.settled == meant
        for row in np.flatnonzero(rare):
            if probability[row] > SUSPECT:
                slips[row] = "misspelt" * spelt_alike(self.names[own[row]], self.names[meant[row]])
            elif own[row] in originals:
                meant[row], slips[row] = originals[own[row]], "misspelt"
                # Numbers cannot tell Iceland from Ireland, so a letter of its own keeps a name.
                name, other = (Counter(self.names[i].casefold()) for i in (own[row], meant[row]))
                settled[row] = verdict.settled[row] == meant[row] and name <= other
                probability[row] = MISSPELT if settled[row] else MISSPELT_OR_RARE
        # Each level is written as most of its cells are.
        texts = np.array([*map(str, self.column.cells)], object)
        sizes = pd.Series(own).groupby(texts).transform("size")
        examples = sizes.groupby(own).idxmax().drop(-1, errors="ignore").to_numpy()
        changed = (meant != own) & (probability > SUSPECT / 5)
        expected = self.column.cells.iloc[np.where(changed, examples[meant], np.arange(len(own)))]
        supported = changed & settled & (~rare | (slips != ""))
        return Finding(probability, expected, slips, supported & (not self.column.holds_codes))

    def cell(self, row: int, expected: Any) -> Any:
        return expected


def subject_of(column: Column, kind: Kind, dialect: Dialect) -> Measure | Category | None:
    """A column as measurements or levels, or None if it is constant, empty or left out."""
    if isinstance(kind, LeftOut):
        return None
    if isinstance(kind, Levels):
        labels = pd.Series(kind.read(column, dialect).values, dtype=object)
        levels, names = pd.factorize(labels.mask(labels.str.casefold().isin(MISSING)), sort=True)
        return Category(column, list(names), levels) if len(names) > 1 else None
    x, problems = kind.read(column, dialect)
    if np.isinf(x).any():
        raise UsageError(f"{column.title} holds infinity, at position {np.isinf(x).argmax()}")
    x, timed = x.copy(), isinstance(kind, Dates) or column.cells.dtype.kind == "m"
    x[list(problems)] = np.nan
    # A bound is right as it stands, and so is a word that recurs, such as "not detected".
    words = Counter(column.texts[r] for r, p in problems.items() if p == NOT_A_NUMBER)
    recurring = {word for word, count in words.items() if count >= FEWEST_OF_A_LEVEL}
    wrong = {r: p for r, p in problems.items() if p != A_BOUND and column.texts[r] not in recurring}
    coded = np.flatnonzero(np.isin(x, [] if timed else codes_in(x)))
    x[coded] = np.nan
    if len(np.unique(x[~np.isnan(x)])) < 3:
        return subject_of(column, Levels.of(column), dialect)
    unit = DAY if timed and not np.nansum(x % DAY) else 1
    wrong |= dict.fromkeys(coded.tolist(), _CODE)
    return Measure(column, kind, dialect, x / unit, unit, wrong)
