"""Run the lessons, and write their notebooks with and without outputs: python -m tutorials.build [LESSON...]"""

import argparse
import ast
import base64
import io
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

import jupytext
import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from PIL import Image
from traitlets.config import Config

from .handout import unrun, write_course
from .loading import FOLDER

SCRIPTS = sorted(FOLDER.glob("scripts/[0-9][0-9]_*.py"))
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}
LOCAL_PATH = re.compile(r"(?<![\w.)/])/[\w.-]+/[\w.-]+|\b[A-Z]:\\")  # Such as /home/me or C:\, but not chair/leg.
COLORS = 96  # A palette this small shrinks a plot to a third, and hardly shows.


class BuildError(Exception):
    """A lesson's output is not fit to be committed."""


def script_named(name: str) -> Path:
    """Find the script for "3", "03", "03_gradients", or the path of a script or a notebook."""
    for script in SCRIPTS:
        if Path(name).stem.zfill(2) in (script.stem, script.stem[:2]):
            return script
    raise argparse.ArgumentTypeError(f"no lesson {name!r}: choose from {', '.join(each.stem for each in SCRIPTS)}")


def notebook_of(script: Path, folder: str) -> Path:
    """Give the path of a lesson's notebook in the folder "outputs", or of the student's in "lessons"."""
    return script.parent.parent / folder / f"{script.stem}.ipynb"


def cells_of(path: Path) -> list[tuple[str, str]]:
    """Give the kind and the text of each cell, of a script or a notebook alike."""
    return [(cell.cell_type, cell.source) for cell in jupytext.read(path).cells]


def run(notebook: Any, folder: Path, **options: Any) -> None:
    """Run a notebook's cells in a student's folder, and keep their outputs in it."""
    with tempfile.TemporaryDirectory() as private:
        # Where it can, the kernel listens on a socket file of our own, and opens no port.
        sockets = {} if sys.platform == "win32" else {"transport": "ipc", "ip": f"{private}/kernel"}
        client = NotebookClient(
            notebook,
            kernel_name="python3",
            config=Config(KernelManager=sockets),
            record_timing=False,
            coalesce_streams=True,
            # Whatever MPLBACKEND says, the pictures belong in the notebook.
            extra_arguments=["--matplotlib=inline", "--HistoryManager.enabled=False"],
            **options,
        )
        client.execute(cwd=str(folder))


def smaller_picture(encoded: str) -> str:
    picture = Image.open(io.BytesIO(base64.b64decode(encoded))).convert("RGB")
    file = io.BytesIO()
    picture.quantize(COLORS, Image.Quantize.FASTOCTREE).save(file, "PNG", optimize=True)
    return base64.b64encode(file.getvalue()).decode()


def description_in(source: str) -> str | None:
    """Find the words that a cell gives to `show`."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "show" and node.args:
            return str(ast.literal_eval(node.args[0]))
    return None


def tidy(notebook: Any) -> None:
    """Leave nothing that tells of the time or the machine, so that a rebuild changes only what has changed."""
    notebook.metadata = METADATA
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"
        cell.metadata = {}
        for output in cell.get("outputs", []):
            if output.get("name") == "stderr":  # A warning would puzzle the reader, and names a path.
                raise BuildError(f"cell {number} wrote to standard error:\n{output.text}")
            text = output.get("text", "") + output.get("data", {}).get("text/plain", "")
            if LOCAL_PATH.search(text):
                raise BuildError(f"cell {number} printed a path of this machine:\n{text}")
            if "image/png" in output.get("data", {}):
                output.data = {"image/png": smaller_picture(output.data["image/png"])}
                output.metadata = {}
                if description := description_in(cell.source):
                    cell.metadata = {"mystnb": {"image": {"alt": description}}}  # Where the site looks for it.


def build(script: Path) -> Path:
    """Run a lesson with a blank mystats, write both of its notebooks, and return the one with the outputs."""
    notebook = jupytext.read(script)
    with tempfile.TemporaryDirectory() as folder:
        write_course(Path(folder))
        run(notebook, Path(folder))
    tidy(notebook)
    with_outputs = notebook_of(script, "outputs")
    with_outputs.write_bytes(f"{nbformat.writes(notebook)}\n".encode())
    notebook_of(script, "lessons").write_bytes(unrun(with_outputs).encode())
    return with_outputs


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tutorials.build", description=__doc__)
    parser.add_argument("scripts", metavar="LESSON", nargs="*", type=script_named, help="such as 3 (default: all)")
    for script in parser.parse_args().scripts or SCRIPTS:
        try:
            target = build(script)
        except (BuildError, CellExecutionError) as error:
            sys.exit(f"{script.name}: {error}")
        print(f"{target.name}: {target.stat().st_size // 1000} kB", flush=True)


if __name__ == "__main__":
    main()
