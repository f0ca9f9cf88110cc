"""One column of an array or a DataFrame, whatever its dtype, as numbers or as labels."""

import warnings
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from icl_dro.errors import UsageError
from icl_dro.tabular.codes import Column

Values: TypeAlias = pd.Series | np.ndarray

_MISSING_WORDS = "na n/a n.a. n.a #n/a #na <na> nan -nan nat null none nil missing unknown \\n"
MISSING = frozenset(["", *_MISSING_WORDS.split(), *"?.-\N{EN DASH}\N{EM DASH}", "--"])
# Databases write a date in this year for "never".
NEVER = np.datetime64("9999", "us")


def typed(values: Values) -> Values:
    """Periods, and dates that are held as objects, become timestamps."""
    if isinstance(values, pd.Series) and isinstance(values.dtype, pd.PeriodDtype):
        return values.dt.to_timestamp()
    if values.dtype == object and pd.api.types.infer_dtype(values) in ("date", "datetime"):
        return pd.to_datetime(pd.Series(values), utc=True)
    return values


def is_numeric(values: Values) -> bool:
    return values.dtype.kind in "biufmM"


def is_time(values: Values) -> bool:
    return values.dtype.kind in "mM"


def spells_numbers(values: Values) -> bool:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return False
    labels = as_labels(values)
    return bool(2 * (~np.isnan(_parsed(labels))).sum() > (labels != "").sum())


def as_numbers(name: str, values: Values) -> tuple[Column, frozenset[str]]:
    """The numbers, and any words among them, which are NaN. Dates and durations are in seconds."""
    words: frozenset[str] = frozenset()
    if is_time(values):
        column = _seconds(name, pd.Series(values))
    elif isinstance(values, np.ndarray) and is_numeric(values):
        column = values.astype(float)
    elif is_numeric(values):
        column = pd.Series(values).to_numpy(float, na_value=np.nan)
    else:
        labels = as_labels(values)
        column = _parsed(labels)
        words = frozenset(labels[np.isnan(column)]) - {""}
    if np.isinf(column).any():
        raise UsageError(f"{name} holds infinity, at position {np.isinf(column).argmax()}")
    return column, words


def as_labels(values: Values) -> pd.Series:
    """Text without stray spaces, which is empty for every spelling of a missing value.

    Declared categories are taken at their word, so that None or NA can be a level.
    """
    labels = [_label(value) for value in np.asarray(values, object)]
    if isinstance(values, pd.Series) and isinstance(values.dtype, pd.CategoricalDtype):
        return pd.Series(labels, dtype=object).mask(values.isna().to_numpy(), "")
    return pd.Series(["" if t.casefold() in MISSING else t for t in labels], dtype=object)


def warn(message: str) -> None:
    warnings.warn(message, stacklevel=3)


def _seconds(name: str, times: pd.Series) -> Column:
    if times.dtype.kind == "m":
        return times.dt.total_seconds().to_numpy(float, na_value=np.nan)
    moments = pd.to_datetime(times, utc=True).dt.tz_localize(None).to_numpy("datetime64[us]")
    if (never := moments >= NEVER).any():
        warn(f"{name} holds dates in the year 9999; taken as missing")
    return np.where(never | np.isnat(moments), np.nan, moments.astype(np.int64) / 1e6)


def _label(value: Any) -> str:
    # A level 3 stays the same level when a missing value turns its column into floats.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _parsed(labels: pd.Series) -> Column:
    flags = labels.replace({"True": "1", "False": "0"})
    return pd.to_numeric(flags, errors="coerce").to_numpy(float, na_value=np.nan)
