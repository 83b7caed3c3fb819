"""Data frames of pandas, Polars and PyArrow as tables, through narwhals."""

from decimal import Decimal
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from minstats.data.cloud import Array
from minstats.data.messages import failing_as
from minstats.data.table import Table

MICROSECONDS_AN_HOUR = 3600e6
NAMELESS_INDEX = "__index_level_0__"  # The name under which pandas stores a nameless index in a Parquet file.


def is_frame(value: object) -> bool:
    if not hasattr(value, "columns"):  # This spares arrays and paths the import.
        return False
    from narwhals.dependencies import is_into_dataframe

    return is_into_dataframe(value)


def is_numbered(value: Any) -> bool:
    """Tell whether this is a frame with the columns 0, 1, 2 and so on in any order, as pandas makes from an array."""
    return hasattr(value, "iloc") and is_frame(value) and set(value.columns) == set(range(value.shape[1]))


def has_names(value: Any) -> bool:
    return is_frame(value) and not is_numbered(value)


def path_or_table(source: Any) -> Path | Table:
    """Take an argument that is either a data frame or a file's name. A frame becomes a table."""
    return table_of(source) if is_frame(source) else Path(source)


def table_of(native: Any) -> Table:
    """Turn a data frame into a table. Each column's type is believed, and a named index of pandas is a column too."""
    import narwhals as nw

    index = _named_index(native)
    with failing_as("two of its columns have one name"):
        frame = nw.from_native(native.reset_index(index) if index else native, eager_only=True)
    names = None
    if index or has_names(native):
        names = ["row_index" if name == NAMELESS_INDEX else str(name) for name in frame.columns]
    return Table.of(names, [_values(column) for column in frame.iter_columns()])


def _named_index(native: Any) -> list[Any]:
    """Return the names of those levels of a pandas index that are not columns already."""
    index = getattr(native, "index", None)
    return [name for name in getattr(index, "names", ()) if name and name not in native.columns]


def _values(column: Any) -> Array:
    """Return a narwhals column as numbers with NaN for its gaps, or else as text with empty strings for them."""
    import narwhals as nw

    if column.dtype == nw.Duration:
        column = column.dt.total_microseconds() / MICROSECONDS_AN_HOUR  # In hours, as a clock time is.
    dtype = column.dtype
    if dtype.is_numeric() or dtype == nw.Boolean:
        keeps_its_type = dtype.is_float() or (dtype.is_integer() and not column.null_count())
        if not keeps_its_type:
            column = column.cast(nw.Float64)
        return np.asarray(column.to_numpy())
    cells = list(map(_cell, column.to_list(), column.is_null().to_list()))
    if dtype == nw.Object and all(isinstance(cell, Real) for cell in cells):
        return np.array(cells)
    return np.array(["" if cell is np.nan else str(cell) for cell in cells], object)


def _cell(value: object, is_null: bool) -> object:
    if is_null:
        return np.nan
    return float(value) if isinstance(value, Decimal) else value
