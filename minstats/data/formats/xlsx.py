"""Excel's workbooks, through openpyxl. A sheet becomes lines of text, which are then read as a CSV file's are."""

import warnings
from bisect import bisect_right
from collections import Counter
from pathlib import Path
from typing import Any

from minstats.data.formats.zips import open_zip
from minstats.data.limits import check_shape, check_unpacked
from minstats.data.messages import failing_as, import_extra, listing, notice

Rows = dict[int, dict[int, str]]  # Only the cells that hold something, by row and then by column, counting from 1.

DAMAGED = "is not an Excel workbook, or is damaged or under a password"


def read_lines(path: Path) -> list[str]:
    """Read the first visible sheet that holds anything, with tabs between its cells."""
    sheets = _visible_sheets(path)
    filled = [title for title, rows in sheets.items() if rows]
    if not filled:
        raise ValueError("is empty")
    first, *others = filled
    if others:
        notice(f"{path}: read the sheet {first!r}, and not {listing(map(repr, others), 3)}")
    rows = _without_strays(path, sheets[first])
    columns = sorted({column for cells in rows.values() for column in cells})
    last = max(rows, default=0)
    check_shape(last, len(columns))
    lines = {row: "\t".join(cells.get(column, "") for column in columns) for row, cells in rows.items()}
    return [lines.get(row, "") for row in range(1, last + 1)]


def _visible_sheets(path: Path) -> dict[str, Rows]:
    """Read each visible sheet, by its title. A formula gives its saved value."""
    openpyxl = import_extra("openpyxl", "xlsx", path)
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # Of styles and other things that are not data.
        with failing_as(DAMAGED):
            size = sum(member.file_size for member in open_zip(file).infolist())
        check_unpacked(size)
        with failing_as(DAMAGED):
            book = openpyxl.load_workbook(file, read_only=True)
            return {sheet.title: _rows(book, sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"}


def _without_strays(path: Path, rows: Rows) -> Rows:
    """Leave out each cell that is alone in both its row and its column: it has no heading and belongs to no point."""
    heights = Counter(column for cells in rows.values() for column in cells)
    lone_columns = {row: min(cells) for row, cells in rows.items() if len(cells) == 1}
    strays = [row for row, column in lone_columns.items() if heights[column] == 1]
    if strays:
        notice(f"{path}: skipped cells that lie apart from the table, in rows {listing(strays, 5)}")
    return {row: rows[row] for row in rows.keys() - strays}


def _rows(book: Any, sheet: Any) -> Rows:
    """Read the cells of a sheet. A merged cell stands in each row that it spans."""
    # Of openpyxl's two public readers, one hides merged ranges and the other builds an object for each cell of them.
    from openpyxl.worksheet._reader import WorkSheetParser

    with sheet._get_source() as source:
        parser = WorkSheetParser(
            source,
            sheet._shared_strings,
            data_only=True,
            epoch=book.epoch,
            date_formats=book._date_formats,
            timedelta_formats=book._timedelta_formats,
        )
        rows = {}
        for row, cells in parser.parse():
            if texts := {cell["column"]: text for cell in cells if (text := _text(cell))}:
                rows[row] = texts
    if not parser.merged_cells:
        return rows
    numbers = sorted(rows)
    for span in parser.merged_cells.mergeCell:
        if merged := rows.get(span.min_row, {}).get(span.min_col):
            start = bisect_right(numbers, span.min_row)
            stop = bisect_right(numbers, span.max_row)
            for row in numbers[start:stop]:
                rows[row][span.min_col] = merged
    return rows


def _text(cell: dict[str, Any]) -> str:
    """Write a cell as a text file would hold it. A formula's error, of the type "e", is an empty cell."""
    if cell["value"] is None or cell["data_type"] == "e":
        return ""
    text = " ".join(str(cell["value"]).split())
    # Without quotes, the space in 1 601 could be taken for a separator. A comment must keep its first character.
    is_comment = text.startswith(("#", "//"))
    if '"' in text or (" " in text and not is_comment):
        escaped = text.replace('"', '""')
        return f'"{escaped}"'
    return text
