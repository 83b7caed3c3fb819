"""A file's format and name, where it may be compressed: scan.csv.gz is a CSV file named scan."""

from pathlib import Path


def _uncompressed(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def suffix_of(path: Path) -> str:
    return _uncompressed(path).suffix.lower()


def stem_of(path: Path) -> str:
    return _uncompressed(path).stem
