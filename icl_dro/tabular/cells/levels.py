"""Levels that the rest of their row speaks against, or speaks for under another spelling."""

import difflib
import itertools
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

Labels = Int[np.ndarray, "n categories"]
"""Each cell's level within its own category, and -1 where it is missing."""

FEWEST_OF_A_LEVEL = 3
"""A level with fewer rows is rare."""
# One category settles another if it leaves at most this share of the other's variety unexplained.
UNEXPLAINED = 0.15
# Even odds that a row is wrong, if it alone differs from so many rows that agree.
AGREEING = 4
MOST_SINGLES, MOST_PAIRS = 0.1, 50_000


def contradictions(labels: Labels) -> tuple[Float[np.ndarray, "n categories"], Labels]:
    """Each cell's probability of being wrong, going by the row's other levels, and what they name.

    A town settles its state, so one row that puts the town in another state is wrong in one of the
    two cells. The cells of a row compete, and the one with more against it takes the blame.
    """
    odds, strongest, meant = np.ones(labels.shape), np.zeros(labels.shape), labels.copy()
    for own, other in itertools.permutations(range(labels.shape[1]), 2):
        rows = np.flatnonzero((labels[:, [own, other]] >= 0).all(1))
        level, group = labels[rows, own], labels[rows, other]
        pairs, size = pd.Series(level).groupby([group, level]), np.bincount(group)[group]
        same, usual = pairs.transform("size").to_numpy(), pairs.size().groupby(level=0)
        most, shared = usual.max()[group].to_numpy(), size > 1
        variety = 1 - np.bincount(level[shared], minlength=1).max() / max(shared.sum(), 1)
        if not variety or 1 - (most / size)[shared].mean() > UNEXPLAINED * variety:
            continue
        against = (same == 1) * (most > np.maximum(2, 0.75 * size)) * most / AGREEING
        # A level that most of its group shares is vouched for.
        odds[rows, own] *= np.where(against > 0, 1 + against, np.where(2 * same > size + 1, 0.5, 1))
        stronger = against > strongest[rows, own]
        strongest[rows[stronger], own] = against[stronger]
        meant[rows[stronger], own] = [pair[1] for pair in usual.idxmax()[group[stronger]]]
    odds = np.maximum(odds - 1, 0) * (strongest > 0)
    return odds / (1 + odds.sum(1, keepdims=True)), meant


def misspellings(names: Sequence[str], counts: np.ndarray) -> dict[int, int]:
    """For a level of one row, the common level that it is spelt like.

    Spelling says nothing where many levels have one row, or where common levels are as close to
    one another as Ward A is to Ward B.
    """
    singles, common = np.flatnonzero(counts == 1), np.flatnonzero(counts >= FEWEST_OF_A_LEVEL)
    if len(singles) > MOST_SINGLES * counts.sum() + 1 or len(singles) * len(common) > MOST_PAIRS:
        return {}

    def neighbours(level: int) -> list[int]:
        return [other for other in common.tolist() if spelt_alike(names[level], names[other])]

    alike = {level: neighbours(level) for level in singles.tolist() if len(names[level]) > 3}
    return {
        level: own[0] for level, own in alike.items() if len(own) == 1 == len(neighbours(own[0]))
    }


def spelt_alike(one: str, other: str) -> bool:
    """Levels that differ in a digit, or by a prefix as male and female do, are not."""
    matcher = difflib.SequenceMatcher(None, one.casefold(), other.casefold())
    longer, common = max(len(one), len(other)), sum(m.size for m in matcher.get_matching_blocks())
    same_digits = re.findall(r"\d", one) == re.findall(r"\d", other)
    return same_digits and longer - common <= 1 + longer // 12
