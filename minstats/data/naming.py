"""Reading a long table whose columns the user has named, because it has no header."""

import warnings
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from minstats.data.channels import LABELS, key
from minstats.data.read import is_text_table, read_table
from minstats.data.table import Table
from minstats.errors import MinstatsWarning


def read_named(path: Path, verbatim: Collection[str], names_for: Callable[[Table], Sequence[str] | None]) -> Table:
    """The table, with the names that `names_for` gives it if it has none. Labels and `verbatim` columns stay text."""
    table = read_table(path, verbatim, labels=True)
    names = None if table.named else names_for(table)
    if not names:
        return table
    wanted = {key(name) for name in (*verbatim, *LABELS)}
    places = [str(place) for place, name in enumerate(names, 1) if key(name) in wanted]
    if places and is_text_table(path):  # Only now is it known where they are; 007 was read as 7.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", MinstatsWarning)
            table = read_table(path, [*verbatim, *places], labels=True)
    return table.renamed(names)
