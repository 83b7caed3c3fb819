"""A student's folder: the notebooks with no outputs, a blank mystats, and everything that the lessons link to."""

import json
import os
import re
from pathlib import Path

from minstats.atomic import write_atomically

from .loading import FOLDER, LESSONS, SOLUTIONS, blank_files

OUTPUTS = sorted(FOLDER.glob("outputs/*.ipynb"))  # Each lesson, as it was run from top to bottom.
LINK_TO_REPOSITORY = re.compile(r"\[([^\]]+)\]\(\.\./\.\./([^)#]+)[^)]*\)")


def write_course(folder: Path) -> tuple[list[str], list[str]]:
    """Write each file of the course that the folder lacks. Return the names of those written, and of those kept."""
    written, kept = [], []
    for name, text in course_files().items():
        if os.path.lexists(folder / name):
            kept.append(name)
        else:
            write_atomically(folder / name, text.encode())
            written.append(name)
    return written, kept


def course_files() -> dict[str, str]:
    """Give the text of each file, by its path in the folder."""
    files = {notebook.name: unrun(notebook) for notebook in OUTPUTS}
    files |= {f"mystats/{name}": text for name, text in blank_files().items()}
    for file in [LESSONS / "course.py", LESSONS / "glossary.md", *SOLUTIONS.rglob("*.py")]:
        files[file.relative_to(LESSONS).as_posix()] = file.read_text("utf-8")
    return files


def unrun(path: Path) -> str:
    """Give a notebook's text without its outputs, which would answer each question before the student has guessed."""
    notebook = json.loads(path.read_bytes())
    for cell in notebook["cells"]:
        cell["metadata"] = {}
        if cell["cell_type"] == "code":
            cell["outputs"] = []
            cell["execution_count"] = None
        else:
            cell["source"] = _with_links_in_folder("".join(cell["source"])).splitlines(keepends=True)
    return json.dumps(notebook, indent=1, ensure_ascii=False) + "\n"


def _with_links_in_folder(text: str) -> str:
    """Jupyter opens nothing above the folder in which it was started, so no link may lead out of the student's."""
    text = text.replace("](../lessons/", "](")
    return LINK_TO_REPOSITORY.sub(_as_plain_text, text)


def _as_plain_text(link: re.Match[str]) -> str:
    words, path = link.groups()
    place = f"`{path}` in the minstats repository"
    return place if words == Path(path).name else f"{words} ({place})"
