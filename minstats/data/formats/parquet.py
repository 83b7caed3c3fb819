"""Parquet, through PyArrow."""

from pathlib import Path
from typing import Any

import numpy as np

from minstats.data.cloud import Array
from minstats.data.limits import check_shape
from minstats.data.messages import failing_as, import_extra
from minstats.data.table import Table

DAMAGED = "is not a Parquet file, or is truncated or damaged"


def read(path: Path) -> Table:
    parquet = import_extra("pyarrow.parquet", "parquet", path)
    with path.open("rb") as file:
        with failing_as(DAMAGED):
            opened = parquet.ParquetFile(file)
        check_shape(opened.metadata.num_rows, opened.metadata.num_columns)
        with failing_as(DAMAGED):
            table = opened.read()
    # pandas stores a nameless index under a name of its own.
    names = ["row_index" if name == "__index_level_0__" else name for name in table.column_names]
    return Table.of(names, [_values(column) for column in table.columns])


def _values(column: Any) -> Array:
    """Numbers, with NaN for a null; or else text."""
    if str(column.type).startswith(("int", "uint", "float", "double", "halffloat")):
        return np.asarray(column)
    if str(column.type).startswith(("bool", "decimal")):
        return np.asarray(column.cast("double"))
    return np.array(["" if cell is None else str(cell) for cell in column.to_pylist()], object)
