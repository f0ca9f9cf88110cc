"""One column of an array or a DataFrame, whatever its dtype, as numbers or as labels."""

import contextlib
import re
import warnings
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from icl_dro.core.errors import UsageError
from icl_dro.tabular.arrays import Vector

Values: TypeAlias = pd.Series | np.ndarray

BLANK = frozenset(["", "n/a", "n.a.", "n.a", "#n/a", "#na", "<na>", "-nan", "\\n"])
# Among categories these may be real levels: NA is North America, and None is not Unknown.
_MISSING_WORDS = "na nan nat null none nil missing unknown ? . - -- \N{EN DASH} \N{EM DASH}"
MISSING = BLANK | frozenset(_MISSING_WORDS.split())
# Databases write a date in this year for "never".
NEVER = np.datetime64("9999", "us")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?)?")


def typed(values: Values) -> Values:
    """Periods, and dates and times that are held as objects or ISO text, get NumPy's dtypes.

    The unit is a microsecond, since pandas 2 picks nanoseconds, which reach from 1677 to 2262 only.
    """
    if isinstance(values, pd.Series) and isinstance(values.dtype, pd.PeriodDtype):
        return pd.PeriodIndex(values).asfreq("us", "start").asi8.view("datetime64[us]")
    held = pd.api.types.infer_dtype(values) if values.dtype == object else ""
    if held in ("date", "datetime"):
        return np.array([pd.Timestamp(v).to_datetime64() for v in values], "datetime64[us]")
    if held in ("time", "timedelta"):
        return pd.Series(pd.to_timedelta([str(v) if pd.notna(v) else None for v in values]))
    if not is_numeric(values) and not isinstance(values.dtype, pd.CategoricalDtype):
        labels = as_labels(values)
        if (labels != "").any() and all(_ISO_DATE.fullmatch(text) for text in labels if text):
            with contextlib.suppress(ValueError):
                return labels.to_numpy(str).astype("datetime64[us]")
    return values


def unmasked(array: Any) -> Any:
    """A masked cell is missing, whatever value lies under the mask."""
    if isinstance(array, list | tuple) and any(map(np.ma.isMaskedArray, array)):
        array = np.ma.stack(array)
    if not np.ma.isMaskedArray(array):
        return array
    if array.dtype.kind in "mM":
        return array.filled(array.dtype.type("NaT"))
    return np.ma.filled(array.astype(float if array.dtype.kind in "biuf" else object), np.nan)


def is_numeric(values: Values) -> bool:
    return values.dtype.kind in "biufmM"


def is_time(values: Values) -> bool:
    return values.dtype.kind in "mM"


def spells_numbers(values: Values) -> bool:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return False
    labels = as_labels(values)
    return bool(2 * (~np.isnan(_parsed(labels))).sum() > (labels != "").sum())


def as_numbers(name: str, values: Values) -> tuple[Vector, frozenset[str]]:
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


def local_seconds(values: Values, seconds: Vector) -> Vector:
    """The `seconds` of these values by their own clock, and not by UTC."""
    if not isinstance(values.dtype, pd.DatetimeTZDtype):
        return seconds
    times = pd.Series(values).dt
    return (
        seconds + (times.tz_localize(None) - times.tz_convert(None)).dt.total_seconds().to_numpy()
    )


def as_labels(values: Values, missing: frozenset[str] = MISSING) -> pd.Series:
    """Text without stray spaces, which is empty for a missing value or a spelling of one.

    Declared categories are taken at their word.
    """
    cells = np.asarray(values, object)
    labels = pd.Series([_label(value) for value in cells], dtype=object).mask(pd.isna(cells), "")
    if isinstance(values.dtype, pd.CategoricalDtype):
        return labels
    return pd.Series(["" if t.casefold() in missing else t for t in labels], dtype=object)


def warn(message: str) -> None:
    warnings.warn(message, stacklevel=3)


def _seconds(name: str, times: pd.Series) -> Vector:
    if times.dtype.kind == "m":
        return times.dt.total_seconds().to_numpy(float, na_value=np.nan)
    moments = pd.to_datetime(times, utc=True).dt.tz_localize(None).to_numpy("datetime64[us]")
    if (never := moments >= NEVER).any():
        warn(f"{name} holds dates in the year 9999; taken as missing")
    return np.where(never | np.isnat(moments), np.nan, moments.astype(np.int64) / 1e6)


def _label(value: Any) -> str:
    # A level 3 stays the same level when a missing value turns its column into floats.
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
    return text[:-2] if text.endswith(".0") and text[:-2].removeprefix("-").isdecimal() else text


def _parsed(labels: pd.Series) -> Vector:
    flags = labels.replace({"True": "1", "False": "0"})
    return pd.to_numeric(flags, errors="coerce").to_numpy(float, na_value=np.nan)
