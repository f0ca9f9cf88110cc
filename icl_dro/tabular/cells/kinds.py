"""A column as measurements or as levels, and the way back from a verdict to its own values."""

import dataclasses
import difflib
import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from icl_dro.tabular.arrays import Vector
from icl_dro.tabular.encode.calendar import DAY
from icl_dro.tabular.encode.codes import codes_in
from icl_dro.tabular.encode.encoding import MOST_LEVELS, LeftOut, levels_of
from icl_dro.tabular.read.values import (
    as_labels,
    as_numbers,
    is_numeric,
    is_time,
    spells_numbers,
    typed,
)

# A rare level is taken for a misspelling of one that is so much commoner, and so alike. Its
# probability is a convention, since nothing here models how people spell.
COMMONER, ALIKE, MISSPELT = 8, 0.8, 0.9


class Finding(NamedTuple):
    probability: Vector
    expected: pd.Series
    slips: np.ndarray


@dataclasses.dataclass(frozen=True)
class Measure:
    x: Vector
    """NaN where a cell is missing or is plainly no measurement."""
    plainly_wrong: np.ndarray
    """The reason, or nothing."""

    def finding(self, probability: Vector, guess: Vector, slips: list[str]) -> Finding:
        trusted, plain = self.x[probability <= 0.5], self.plainly_wrong != ""
        guess = guess if (trusted < 0).any() else np.maximum(guess, 0)
        probability = np.where(np.isnan(self.x), 1.0 * plain, probability)
        return Finding(probability, pd.Series(guess), np.where(plain, self.plainly_wrong, slips))


@dataclasses.dataclass(frozen=True)
class Time(Measure):
    """In days if all the values are whole days, and otherwise in seconds."""

    unit: int
    like: pd.Series

    def finding(self, probability: Vector, guess: Vector, slips: list[str]) -> Finding:
        spans = pd.Series((1e6 * self.unit * guess).round().clip(-4e18, 4e18).astype("m8[us]"))
        if self.like.dtype.kind == "M":
            spans = pd.Series(np.datetime64(0, "us") + spans.to_numpy())
            if zone := self.like.dt.tz:
                spans = spans.dt.tz_localize("UTC").dt.tz_convert(zone)
        swaps = np.array([slip * slip.startswith("swapped") for slip in slips])
        return Finding(np.where(np.isnan(self.x), 0, probability), spans, swaps)


@dataclasses.dataclass(frozen=True)
class Category:
    values: pd.Series
    levels: np.ndarray
    examples: np.ndarray
    """A row of each level, or -1 for the level of the missing and the very rare values."""
    misspelt: np.ndarray

    def finding(self, probability: Vector, levels: np.ndarray) -> Finding:
        judged = (self.examples[levels] >= 0) & (self.examples[self.levels] >= 0)
        changed = judged & ((levels != self.levels) | self.misspelt)
        sources = np.where(changed, self.examples[levels], np.arange(len(levels)))
        probability = np.maximum(judged * probability, MISSPELT * self.misspelt)
        return Finding(
            probability, self.values.iloc[sources], np.where(self.misspelt, "misspelt", "")
        )


def kind_of(name: str, given: pd.Series) -> Measure | Category | None:
    """None for a column that is constant, empty, or text that seldom repeats."""
    values = pd.Series(typed(given))
    if not (is_numeric(values) or spells_numbers(values)):
        return None if isinstance(levels_of(name, values), LeftOut) else _category(given)
    column, words = as_numbers(name, values)
    coded = np.isin(column, [] if is_time(values) else codes_in(column))
    if len(np.unique(column[~np.isnan(column) & ~coded])) < 3:
        return _category(given) if as_labels(given).nunique() > 1 else None
    if is_time(values):
        unit = 1 if np.nansum(column % DAY) else DAY
        return Time(column / unit, np.full(len(column), ""), unit, values)
    worded = as_labels(values).isin(words).to_numpy() if words else np.zeros_like(coded)
    reasons = np.select([worded, coded], ["not a number", "a code for a missing value"], "")
    return Measure(np.where(coded, np.nan, column), reasons)


def _category(values: pd.Series) -> Category:
    written = as_labels(values)
    counts = written[written != ""].value_counts().sort_index().sort_values(kind="stable")
    common = counts.iloc[-MOST_LEVELS:]
    meant = {
        text: _meant(text, common[common >= COMMONER * n]) for text, n in counts.items() if n < 3
    }
    labels = written.map(lambda text: meant.get(text, text))
    names, levels = np.unique(
        labels.where(labels.isin(common.index), "").to_numpy(), return_inverse=True
    )
    examples = np.array([(written == name).argmax() if name else -1 for name in names])
    return Category(values, levels, examples, (labels != written).to_numpy())


def _meant(text: str, common: pd.Series) -> str:
    """Levels that differ in a digit, or by a prefix as male and female do, are distinct."""
    own, digits = text.casefold(), re.findall(r"\d", text)
    others = {
        other.casefold(): other
        for other in common.index
        if re.findall(r"\d", other) == digits and abs(len(other) - len(text)) <= 1
    }
    close = difflib.get_close_matches(own, others, 1, ALIKE) if len(own) > 3 else []
    return others[close[0]] if close else text
