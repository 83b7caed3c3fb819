"""A table's header and cells as its file spells them, to be written back with their labels."""

import warnings
from pathlib import Path

from minstats.data.cloud import Array
from minstats.data.formats import text
from minstats.data.formats.molecules import is_molecule
from minstats.data.formats.sniffing import sniff_format
from minstats.data.read import is_text_table, read_table
from minstats.data.suffixes import suffix_of
from minstats.data.table import Table
from minstats.errors import MinstatsWarning


def as_written(path: Path, table: Table, set_column: str | None) -> tuple[list[str], list[Array]]:
    """The header and the columns of `table`, which was read from `path`. Only a text file has its own spelling."""
    lines = text.lines_of(path) if is_text_table(path) else []
    if not lines or is_molecule(lines):
        return list(table.columns), list(table.columns.values())
    wanted = [set_column] if set_column else []
    lines = [line for line in lines if line.strip(text.BLANK)]
    form = sniff_format(lines, wanted, needs_xy=suffix_of(path) in (".xyz", ".pts"))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", MinstatsWarning)  # The first reading gave them.
        cells = read_table(path, [*wanted, *(str(i + 1) for i in range(len(form.numeric)))])
    header = list(table.columns)
    if form.header:  # The reader names a nameless column by its place, or drops it if it is empty.
        named = iter(filter(None, form.header))
        made_up = {f"column{i + 1}" if i else "row_index" for i, name in enumerate(form.header) if not name}
        header = ["" if name in made_up else next(named, "") for name in cells.columns]
    return header, list(cells.columns.values())
