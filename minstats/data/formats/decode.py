"""A text file's lines."""

import re
from pathlib import Path

from minstats.data.messages import listing, notice

# The detector misjudges short files, so it gets few candidates, and Unicode wins whenever it fits.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_lines(path: Path) -> list[str]:
    from charset_normalizer import from_bytes

    # The threshold is lifted because tables of numbers look like noise to a detector made for prose.
    matches = from_bytes(path.read_bytes(), cp_isolation=ENCODINGS, threshold=100)
    match = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    if match is None or "\0" in (text := str(match)):
        raise ValueError("not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8")
    if match.encoding == "cp1252" and not text.isascii():
        words = dict.fromkeys(word for word in re.findall(r"[^\s,;\"]+", text) if not word.isascii())
        notice(f"{path}: read as Windows-1252; if {listing(words, 3)} looks wrong, save the file as UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
