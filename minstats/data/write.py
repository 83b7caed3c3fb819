"""Writing predictions: labelled points as PLY for viewers, and tables as CSV for spreadsheets."""

import colorsys
import json
import os
import re
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from minstats.atomic import atomically
from minstats.data.cloud import Array
from minstats.data.columns.channels import COLOURS, XYZ
from minstats.data.messages import error_context

CHUNK = 1 << 18  # Points written at a time, so that the file is never all in memory.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
# One number with at most one decimal mark. Digits in groups, such as +49 170 123, may as well be text.
NUMERAL = re.compile(r" *[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?%? *", re.ASCII)


def palette(count: int) -> Array:
    """Colours as (count, 3) bytes. Hues step by the golden ratio, so that consecutive colours differ clearly."""
    hues = [colorsys.hsv_to_rgb((0.58 + 0.618 * i) % 1, 0.75, (0.9, 0.7, 0.8)[i % 3]) for i in range(count)]
    return np.array(255 * np.array(hues), dtype=np.uint8)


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
        fits_int32 = classes.dtype.kind in "iu" and bool((classes == classes.astype(np.int32)).all())
        numbers = classes if fits_int32 else np.arange(len(classes))
        colours = palette(len(classes))
        fields = [(n, "<f8") for n in XYZ] + [(n, "u1") for n in COLOURS] + [("label", "<i4")]
        header = [
            "ply",
            "format binary_little_endian 1.0",
            *(f"comment label {n} {_comment(name)}" for n, name in zip(numbers, classes.tolist(), strict=True)),
            f"element vertex {len(points)}",
            *(f"property double {name}" for name in XYZ),
            *(f"property uchar {name}" for name in COLOURS),
            "property int label",
            "end_header\n",
        ]
        with atomically(path) as temporary, temporary.open("wb") as file:
            file.write("\n".join(header).encode())
            for start in range(0, len(points), CHUNK):
                chunk = slice(start, start + CHUNK)
                index = np.searchsorted(classes, labels[chunk]).clip(max=len(classes) - 1)
                if (classes[index] != labels[chunk]).any():
                    raise ValueError("a label is not among the classes")
                rows = np.zeros(len(index), dtype=fields)
                for name, values in (
                    *zip(XYZ, points[chunk].T, strict=False),
                    *zip(COLOURS, colours[index].T, strict=True),
                ):
                    rows[name] = values
                rows["label"] = numbers[index]
                rows.tofile(file)


def _comment(name: object) -> str:
    """As JSON: one line of ASCII. Some readers take `end_header` anywhere for the end, so that is escaped."""
    return json.dumps(name).replace("end_header", "end\\u005fheader")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Numbers keep all their digits. The file has a byte-order mark, without which Excel misreads accents."""
    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        file.writelines(",".join(map(_cell, row)) + "\r\n" for row in chain([header], rows))


def _cell(value: object) -> str:
    """Quoted unless it is a number. The csv module would go by its type, but a file's own numbers come as text."""
    text = str(value)
    if NUMERAL.fullmatch(text) or isinstance(value, float | np.floating):
        return f'"{text}"' if "," in text else text
    if text.startswith(FORMULA_STARTS) or text.lstrip().startswith(FORMULA_STARTS):
        text = f"'{text}"  # A spreadsheet would run =cmd() as a formula; the apostrophe keeps it text.
    return '"' + text.replace('"', '""') + '"'
