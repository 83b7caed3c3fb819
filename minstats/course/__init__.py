"""The course. Its source is the repository's folder tutorials/, whose files a wheel holds in this folder."""

from pathlib import Path

__path__.append(str(Path(__file__).parents[2] / "tutorials"))  # In a clone, they have not been copied here.
