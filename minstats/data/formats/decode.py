"""Bytes to text, for every reader."""

from pathlib import Path

# Tried in order after any byte-order mark; statistical detection misreads short tables. Latin-1 takes the five
# bytes that Windows-1252 lacks, so decoding never fails, and it is for each parser to refuse what is not its format.
ENCODINGS = ["utf-8", "windows-1252", "latin-1"]


def decode(content: bytes) -> str:
    from bs4 import UnicodeDammit

    return UnicodeDammit(content, user_encodings=ENCODINGS).unicode_markup or ""


def read_lines(path: Path) -> list[str]:
    return decode(path.read_bytes()).replace("\r\n", "\n").replace("\r", "\n").split("\n")
