"""Data frames of pandas, Polars and PyArrow as tables, through narwhals."""

from decimal import Decimal
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from minstats.data.cloud import Array
from minstats.data.messages import failing_as
from minstats.data.table import Table


def is_frame(value: object) -> bool:
    if not hasattr(value, "columns"):  # This spares arrays and paths the import.
        return False
    from narwhals.dependencies import is_into_dataframe

    return is_into_dataframe(value)


def is_numbered(value: Any) -> bool:
    """Whether this is a frame with the columns 0, 1, 2 and so on in any order, as pandas makes one from an array."""
    return hasattr(value, "iloc") and is_frame(value) and set(value.columns) == set(range(value.shape[1]))


def has_names(value: Any) -> bool:
    return is_frame(value) and not is_numbered(value)


def path_or_table(source: Any) -> Path | Table:
    return table_of(source) if is_frame(source) else Path(source)


def table_of(native: Any) -> Table:
    """Each column's type is believed. An index of pandas that has a name is a column too."""
    import narwhals as nw

    index = [name for name in getattr(getattr(native, "index", None), "names", ()) if name and name not in native]
    with failing_as("two of its columns have one name"):
        frame = nw.from_native(native.reset_index(index) if index else native, eager_only=True)

    def values(column: Any) -> Array:
        if column.dtype == nw.Duration:
            column = column.dt.total_microseconds() / 3600e6  # In hours, as a clock time is.
        if column.dtype.is_integer() and not column.null_count():
            return np.asarray(column.to_numpy())
        if column.dtype.is_numeric() or column.dtype == nw.Boolean:
            return np.asarray((column if column.dtype.is_float() else column.cast(nw.Float64)).to_numpy())
        pairs = zip(column.to_list(), column.is_null().to_list(), strict=True)
        cells = [np.nan if is_null else float(cell) if isinstance(cell, Decimal) else cell for cell, is_null in pairs]
        if column.dtype == nw.Object and all(isinstance(cell, Real) for cell in cells):
            return np.array(cells)
        return np.array(["" if cell is np.nan else str(cell) for cell in cells], object)

    # In a Parquet file, pandas stores a nameless index under a name of its own.
    names = ["row_index" if name == "__index_level_0__" else str(name) for name in frame.columns]
    return Table.of(names if index or has_names(native) else None, [values(column) for column in frame.iter_columns()])
