"""The lessons' diagrams. They run from top to bottom, so that they can be read on a phone."""

from itertools import pairwise
from typing import Any

from matplotlib.axes import Axes
from matplotlib.text import Text

from .drawing import panels

POINTS, SET, DATA, PARAMETER = "#cfe2f6", "#fbe0bd", "#eeeeee", "#d8efd3"
KEY = "blue: a row for each point\norange: one row for the whole set"
WIDTH, ROW_HEIGHT = 4.0, 0.6  # In inches.

TRUNK = [
    ("points  (n, C)", DATA),
    ("first: statsconv  (n, 32)", POINTS),
    ("conv: statsconv  (n, 32)", POINTS),
    ("dense  (n, 32)", POINTS),
    ("add, relu  (n, 32)", POINTS),
]
HEADS = {
    "classifier": [
        ("wide: dense, relu  (n, 64)", POINTS),
        ("pool: global branch  (128,)", SET),
        ("hidden: dense, relu  (128,)", SET),
        ("last: dense  (classes,)", SET),
    ],
    "segmenter": [("hidden: dense, relu  (n, 64)", POINTS), ("last: dense  (n, classes)", POINTS)],
}


def canvas(rows: int, title: str = "") -> Axes:
    """Make axes that run from 0 to 1 across, and have a row at each whole number, with row 0 at the top."""
    title_height = 0.2 * len(title.splitlines())
    (ax,) = panels(size=(WIDTH, ROW_HEIGHT * rows + title_height))
    ax.set(xlim=(0, 1), ylim=(rows - 0.5, -0.5), title=title)
    ax.set_axis_off()
    return ax


def box(ax: Axes, across: float, row: float, text: str, color: str = POINTS) -> Text:
    style = {"boxstyle": "round,pad=0.35", "fc": color, "ec": "0.55"}
    return ax.text(across, row, text, ha="center", va="center", size=11, bbox=style, zorder=2)


def arrow(ax: Axes, start: Text, end: Text, path: str = "arc3") -> None:
    style: dict[str, Any] = {"arrowstyle": "-|>", "color": "0.35", "connectionstyle": path, "shrinkA": 1, "shrinkB": 1}
    style |= {"patchA": start.get_bbox_patch(), "patchB": end.get_bbox_patch()}
    ax.annotate("", end.get_position(), start.get_position(), arrowprops=style, zorder=3)


def detour(ax: Axes, start: Text, end: Text, pixels: int) -> None:
    """Draw an arrow that passes the boxes between two others, this far to the right of their middles."""
    arrow(ax, start, end, f"bar,armA={-pixels},armB={-pixels},fraction=0")


def chain(ax: Axes, boxes: list[Text]) -> None:
    for start, end in pairwise(boxes):
        arrow(ax, start, end)


def draw_tape(loss: Any, names: dict[str, Any]) -> None:
    """Draw the steps on a tape, with their outputs' shapes. `names` has the Nodes that it began with."""
    ax = canvas(len(loss.tape))
    name_of = {id(node): name for name, node in names.items()}
    steps: dict[int, tuple[int, Text]] = {}  # The row and the box of each step, by the id of its output.
    for row, (inputs, output, backward) in enumerate(loss.tape):
        op = backward.__qualname__.partition(".")[0]
        step = box(ax, 0.6, row, f"{row + 1}. {op}  {output.value.shape}")
        steps[id(output)] = row, step

        if parameters := [name_of[id(x)] for x in inputs if id(x) in name_of]:
            arrow(ax, box(ax, 0.13, row, ", ".join(parameters), PARAMETER), step)
        for source_row, source in [steps[id(x)] for x in inputs if id(x) in steps]:
            if source_row == row - 1:
                arrow(ax, source, step)
            else:
                detour(ax, source, step, 90)


def draw_statsconv() -> None:
    ax = canvas(7, KEY)
    x = box(ax, 0.5, 0, "x  (n, C)", DATA)
    y = box(ax, 0.5, 6, "[h, summary]  (n, A + B)", DATA)
    chain(ax, [x, box(ax, 0.2, 3, "h = relu(x W + b)\n(n, A)"), y])
    global_branch = [
        box(ax, 0.72, 1.2, "nine statistics  (9, C)", SET),
        box(ax, 0.72, 2.4, "relu(s W + b)  (9, B)", SET),
        box(ax, 0.72, 3.6, "mix by w:\nsummary  (B,)", SET),
        box(ax, 0.72, 4.8, "copy to points  (n, B)"),
    ]
    chain(ax, [x, *global_branch, y])


def draw_net(kind: str) -> None:
    """Draw mystats' classifier or segmenter, with the shape after each part."""
    parts = TRUNK + HEADS[kind]
    ax = canvas(len(parts), f"the {kind}\n{KEY}")
    boxes = [box(ax, 0.42, row, text, color) for row, (text, color) in enumerate(parts)]
    chain(ax, boxes)
    detour(ax, boxes[1], boxes[4], 115)
    ax.text(0.8, 2.5, "block:\nthe\nshortcut", va="center", size=11)
