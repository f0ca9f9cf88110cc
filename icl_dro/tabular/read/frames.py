"""An array, or a frame of pandas, polars or Arrow, as a pandas frame."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array

from icl_dro.tabular.read.limits import check_size


def is_frame(table: Any) -> bool:
    return hasattr(table, "columns") or hasattr(table, "column_names")


def frame_of(table: Any, fewest_rows: int = 1, limited: bool = False) -> pd.DataFrame:
    """The table as a pandas frame. With `limited`, one that is too large is refused."""
    if limited and len(getattr(table, "shape", ())) == 2:
        check_size(*table.shape)
    if is_frame(table) and not isinstance(table, pd.DataFrame):
        arrow = hasattr(table, "column_names")
        table = pd.DataFrame(table.to_pydict() if arrow else table.to_dict(as_series=False))
    if not (isinstance(table, pd.DataFrame) and len(table) >= fewest_rows and table.shape[1]):
        options = {"dtype": None, "ensure_all_finite": False, "ensure_min_samples": fewest_rows}
        table = pd.DataFrame(check_array(unmasked(table), **options)).infer_objects()
    if limited:
        check_size(*table.shape)
    return table


def unmasked(array: Any) -> Any:
    """A masked cell is missing, whatever value lies under the mask."""
    if isinstance(array, list | tuple) and any(map(np.ma.isMaskedArray, array)):
        array = np.ma.stack(array)
    if not np.ma.isMaskedArray(array):
        return array
    if array.dtype.kind in "mM":
        return array.filled(array.dtype.type("NaT"))
    return np.ma.filled(array.astype(float if array.dtype.kind in "biuf" else object), np.nan)
