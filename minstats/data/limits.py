"""Limits on what is read. They lie far above real use, and are checked before memory is allocated."""

from typing import NoReturn

MAX_FILE_BYTES = 8 * 2**30
MAX_VALUES = 10**9  # Points times columns in one file: 8 GB as float64.
MAX_UNPACKED_BYTES = 2**30  # Of gzipped text or a workbook, which takes many times its size to parse.
MAX_COLUMNS = 100_000
MAX_ARCHIVE_BYTES = 64 * 2**30  # Once unpacked. ModelNet40 takes about 10 GB.
MAX_ARCHIVE_FILES = 1_000_000
LINE_END_BYTES = 2  # Some writers add a line end after binary data. Any more means that the header is wrong.


def check_bytes(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise ValueError(f"holds {size:,} bytes; the limit is {MAX_FILE_BYTES:,}")


def check_unpacked(size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise ValueError(f"unpacks to more than the limit of {MAX_UNPACKED_BYTES:,} bytes")


def check_shape(points: int, columns: int) -> None:
    """Refuse the size that a header declares, if it is past the limits."""
    if columns > MAX_COLUMNS:
        raise ValueError(f"has {columns:,} columns; the limit is {MAX_COLUMNS:,}")
    if points * columns > MAX_VALUES:
        raise ValueError(
            f"the header promises {points:,} points of {columns} values; the limit is {MAX_VALUES:,} values"
        )


def check_count(promised: int, held: int, what: str = "points") -> None:
    """Refuse a file that holds less than its header promises."""
    if held < promised:
        raise ValueError(f"truncated: the header promises {promised:,} {what} but the file holds {held:,}")


def refuse_more_than(declared: str) -> NoReturn:
    """Refuse a file that goes on after what its header declares, such as "8 points"."""
    raise ValueError(f"holds more data than the {declared} that its header declares")
