"""Bytes to text, for every reader."""

import gzip
import logging
import re
from pathlib import Path

from minstats.data.limits import check_unpacked

# Tried in order after any byte-order mark; statistical detection misreads short tables. Latin-1 takes the five
# bytes that Windows-1252 lacks, so decoding never fails, and it is for each parser to refuse what is not its format.
ENCODINGS = ["utf-8", "windows-1252", "latin-1"]
MEASURED_AT_ONCE = 4 * 2**20  # Bytes of gzipped text that are held while its size is found.

# The library takes empty text for a failure and logs it. Without a handler, Python would print that.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


def decode(content: bytes) -> str:
    """Decode by the byte-order mark, or else by the first encoding that fits. No bytes give an empty string."""
    from bs4 import UnicodeDammit

    return UnicodeDammit(content, user_encodings=ENCODINGS).unicode_markup or ""


def split_lines(content: bytes) -> list[str]:
    return decode(content).replace("\r\n", "\n").replace("\r", "\n").split("\n")


def read_lines(path: Path) -> list[str]:
    """Read the lines of a text file, which may be gzipped."""
    if path.suffix.lower() != ".gz":
        return split_lines(path.read_bytes())
    with gzip.open(path) as file:
        while file.read(MEASURED_AT_ONCE):  # Measured before it is held.
            check_unpacked(file.tell())
        file.seek(0)
        return split_lines(file.read())


def split_header(content: bytes, last_line: re.Pattern[bytes]) -> tuple[list[str], int]:
    """Return the lines of a file's header, and where its body starts. UTF-16 is text, and counts as all header."""
    end = last_line.search(content)
    start = end.end() if end else len(content)
    return split_lines(content[:start]), start
