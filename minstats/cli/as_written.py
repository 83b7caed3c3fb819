"""A table's header and cells as its file spells them, to be written back with their labels."""

import warnings
from pathlib import Path

from minstats.data.cloud import Array
from minstats.data.formats import text
from minstats.data.formats.decode import read_lines
from minstats.data.formats.sniffing import sniff_format
from minstats.data.read import read_table
from minstats.data.table import Table
from minstats.errors import MinstatsWarning


def as_written(path: Path, table: Table, set_column: str | None) -> tuple[list[str], list[Array]]:
    """The header and the columns of `table`, which was read from `path`. Only a text file has its own spelling."""
    suffix = path.suffix.lower()
    if suffix not in text.SUFFIXES:
        return list(table.columns), list(table.columns.values())
    wanted = [set_column] if set_column else []
    lines = [line for line in read_lines(path) if line.strip(text.BLANK)]
    form = sniff_format(lines, wanted, needs_xy=suffix in (".xyz", ".pts"))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", MinstatsWarning)  # The first reading gave them.
        cells = read_table(path, [*wanted, *(str(i + 1) for i in range(len(form.numeric)))])
    header = list(table.columns)
    if form.header:  # The reader names a nameless column by its place, or drops it if it is empty.
        named = iter(filter(None, form.header))
        made_up = {f"column{i + 1}" if i else "row_index" for i, name in enumerate(form.header) if not name}
        header = ["" if name in made_up else next(named, "") for name in cells.columns]
    return header, list(cells.columns.values())
