"""What a date says besides its place in time: its hour, its weekday and its season."""

import dataclasses

import numpy as np
import pandas as pd

from icl_dro.tabular.arrays import Vector

DAY = 86_400
YEAR = 365.2425 * DAY
FEWEST_ROWS, FEWEST_FOR_EACH_WEEKDAY = 20, 100
# A cycle that comes round less often cannot be told from the trend.
FEWEST_CYCLES = 1.25


@dataclasses.dataclass(frozen=True)
class Calendar:
    periods: tuple[float, ...] = ()
    """The cycles' lengths in seconds. Each gives a sine and a cosine."""
    days: tuple[tuple[int, ...], ...] = ()
    """Each set of weekdays gives a flag. Monday is 0."""

    @classmethod
    def of(cls, seconds: Vector) -> "Calendar":
        """The features that these times, by the local clock, can give evidence of."""
        known = seconds[~np.isnan(seconds)]
        if len(known) < FEWEST_ROWS:
            return cls()
        span, dates = np.ptp(known), _dates(known).normalize()
        seen = sorted(dates.day_of_week.unique().tolist())
        periods = [p for p in (DAY, YEAR) if span > FEWEST_CYCLES * p and np.ptp(known % p)]
        # Monthly and yearly dates fall on any weekday, which then means nothing.
        monthly = dates.nunique() <= span / (27 * DAY) + 1 and dates.day.nunique() <= 4
        if span < FEWEST_CYCLES * 7 * DAY or len(seen) == 1 or monthly:
            return cls(tuple(periods))
        days = [(day,) for day in seen] if len(known) >= FEWEST_FOR_EACH_WEEKDAY else []
        return cls(tuple(periods), (*[(5, 6)] * (seen[0] < 5 <= seen[-1]), *days))

    def features(self, seconds: Vector) -> list[Vector]:
        waves = [f(2 * np.pi * (seconds % p) / p) for p in self.periods for f in (np.sin, np.cos)]
        return waves + [_dates(seconds).day_of_week.isin(own) + 0 * seconds for own in self.days]


def _dates(seconds: Vector) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(np.floor(seconds).astype("M8[s]"))
