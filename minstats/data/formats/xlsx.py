"""Excel's workbooks, through openpyxl. A sheet becomes lines of text, so titles and totals are handled as there."""

import warnings
from pathlib import Path
from typing import Any

from minstats.data.formats.zips import open_zip
from minstats.data.limits import check_shape, check_unpacked
from minstats.data.messages import failing_as, import_extra, listing, notice

DAMAGED = "is not an Excel workbook, or is damaged or under a password"


def read_lines(path: Path) -> list[str]:
    """The first visible sheet that holds anything, with tabs between its cells. A formula gives its saved value."""
    openpyxl = import_extra("openpyxl", "xlsx", path)
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # Of styles and other things that are not data.
        with failing_as(DAMAGED):
            size = sum(member.file_size for member in open_zip(file).infolist())
        check_unpacked(size)
        with failing_as(DAMAGED):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = {sheet.title: _rows(sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"}
    filled = [title for title, rows in sheets.items() if any(rows)]
    if not filled:
        raise ValueError("is empty")
    if filled[1:]:
        notice(f"{path}: read the sheet {filled[0]!r}, and not {listing(map(repr, filled[1:]), 3)}")
    rows = sheets[filled[0]]
    width = max(map(len, rows))
    check_shape(len(rows), width)
    return ["\t".join(row) + "\t" * (width - max(len(row), 1)) for row in rows]


def _rows(sheet: Any) -> list[list[str]]:
    sheet.reset_dimensions()  # The size that a sheet states is often wrong.
    rows = [list(map(_text, row)) for row in sheet.iter_rows(values_only=True)]
    for row in rows:
        while row and not row[-1]:  # Cells that have only a style.
            row.pop()
    return rows


def _text(cell: object) -> str:
    text = "" if cell is None else " ".join(str(cell).split())
    return '"' + text.replace('"', '""') + '"' if '"' in text else text
