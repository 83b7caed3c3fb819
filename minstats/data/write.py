"""Writing predictions: labelled points as PLY for viewers, and tables as CSV for spreadsheets."""

import colorsys
import json
import os
import re
from collections.abc import Iterable, Sequence
from itertools import chain, cycle
from pathlib import Path

import numpy as np

from minstats.atomic import atomically
from minstats.data.cloud import Array
from minstats.data.messages import error_context

WRITTEN_AT_ONCE = 1 << 18  # Points written at a time, so that the file is never all in memory.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
# One number with at most one decimal mark. Digits in groups, such as +49 170 123, may as well be text.
NUMERAL = re.compile(r" *[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?%? *", re.ASCII)

# A point of a labelled PLY file, as NumPy holds it and as the header declares it.
VERTEX = np.dtype([("position", "<f8", 3), ("colour", "u1", 3), ("label", "<i4")])
VERTEX_PROPERTIES = ("double x", "double y", "double z", "uchar red", "uchar green", "uchar blue", "int label")

FIRST_HUE = 0.58  # Blue.
HUE_STEP = 0.618  # The golden ratio, so that consecutive colours differ clearly and none comes twice.
SATURATION = 0.75
BRIGHTNESSES = (0.9, 0.7, 0.8)


def palette(count: int) -> Array:
    """Return this many colours that are easy to tell apart, as (count, 3) bytes."""
    colours = []
    for i, brightness in zip(range(count), cycle(BRIGHTNESSES)):
        hue = (FIRST_HUE + HUE_STEP * i) % 1
        colours.append(colorsys.hsv_to_rgb(hue, SATURATION, brightness))
    return np.array(255 * np.array(colours), np.uint8)


def write_labelled_points(
    path: str | os.PathLike[str], points: Array, labels: Array, classes: Array | None = None
) -> None:
    """Write a PLY file with a colour and a label for each point, to view in CloudCompare or MeshLab.

    The file is binary. It has the first three channels in float64, with the points in their order. Its header lists
    the classes.

    Parameters
    ----------
    path : path
        The file to write.
    points : array
        The cloud, shaped (n, C).
    labels : array
        A label for each point. Whole numbers are written as they are, and any others as their place in `classes`.
    classes : array, optional
        All the labels that there can be. Pass a model's `classes_` to get the same numbers and colours in every file.

    Examples
    --------
    >>> from minstats.data import write_labelled_points
    >>> write_labelled_points("labelled.ply", np.eye(3), [4, 4, 9])
    >>> ms.read_cloud("labelled.ply").labels.tolist()
    [4, 4, 9]
    """
    with error_context(path):
        labels = np.asarray(labels)
        if points.ndim != 2 or labels.shape != (len(points),):
            raise ValueError(f"cannot write labels of shape {labels.shape} for points of shape {points.shape}")
        classes = np.unique(labels if classes is None else classes)
        fits_int32 = classes.dtype.kind in "iu" and np.array_equal(classes, classes.astype(np.int32))
        numbers = classes if fits_int32 else np.arange(len(classes))
        colours = palette(len(classes))
        positions = points[:, :3]
        with atomically(path) as temporary, temporary.open("wb") as file:
            file.write(_ply_header(len(points), numbers, classes))
            for start in range(0, len(points), WRITTEN_AT_ONCE):
                chunk = slice(start, start + WRITTEN_AT_ONCE)
                places = _places(labels[chunk], classes)
                vertices = np.zeros(len(places), VERTEX)
                vertices["position"][:, : positions.shape[1]] = positions[chunk]  # A flat cloud's z stays 0.
                vertices["colour"] = colours[places]
                vertices["label"] = numbers[places]
                vertices.tofile(file)


def _ply_header(point_count: int, numbers: Array, classes: Array) -> bytes:
    """Write the header, with a comment for each class that gives its number and its name."""
    lines = ["ply", "format binary_little_endian 1.0"]
    for number, name in zip(numbers, classes.tolist(), strict=True):
        lines.append(f"comment label {number} {_comment(name)}")
    lines.append(f"element vertex {point_count}")
    lines += [f"property {declaration}" for declaration in VERTEX_PROPERTIES]
    lines.append("end_header\n")
    return "\n".join(lines).encode()


def _places(labels: Array, classes: Array) -> Array:
    """Find each label among the sorted classes."""
    places = np.searchsorted(classes, labels).clip(max=len(classes) - 1)
    if np.any(classes[places] != labels):
        raise ValueError("a label is not among the classes")
    return places


def _comment(name: object) -> str:
    """Write a name as one line of JSON. Some readers take `end_header` anywhere for the end, so that is escaped."""
    return json.dumps(name).replace("end_header", "end\\u005fheader")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a table whose numbers keep all their digits, with the byte-order mark that Excel needs for accents."""
    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        file.writelines(",".join(map(_cell, row)) + "\r\n" for row in chain([header], rows))


def _cell(value: object) -> str:
    """Quote a cell unless it is a number. The csv module would go by type, but a file's own numbers come as text."""
    text = str(value)
    if NUMERAL.fullmatch(text) or isinstance(value, float | np.floating):
        return f'"{text}"' if "," in text else text
    # The first test is for a leading tab or line end, which stripping would remove.
    if text.startswith(FORMULA_STARTS) or text.lstrip().startswith(FORMULA_STARTS):
        text = f"'{text}"  # A spreadsheet would run =cmd() as a formula; the apostrophe keeps it text.
    escaped = text.replace('"', '""')
    return f'"{escaped}"'
