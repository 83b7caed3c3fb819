"""Opening ZIP files, which archives and NPZ both are, with the cause of a failure in plain words."""

import zipfile
from typing import IO

from minstats.data.messages import failing_as

COMPRESSION_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
ENCRYPTED = 0x1  # Bit 0 of an entry's general purpose flags.


def open_zip(file: IO[bytes]) -> zipfile.ZipFile:
    with failing_as("truncated or damaged, or not a ZIP file: its list of contents cannot be read"):
        return zipfile.ZipFile(file)


def open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    if member.flag_bits & ENCRYPTED:
        raise ValueError(f"holds {member.filename!r} under a password; unpack it first")
    if member.compress_type not in COMPRESSION_METHODS:  # Such as Deflate64, which Windows uses for large files.
        raise ValueError(f"compresses {member.filename!r} by a method that Python lacks; unpack it first")
    with failing_as(f"its entry {member.filename!r} is damaged"):
        return archive.open(member)
