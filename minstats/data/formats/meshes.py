"""OFF, OBJ and STL meshes, with every vertex kept in the file's order."""

import io
import re
from pathlib import Path

import numpy as np

from minstats.data.channels import COLOURS, NORMALS, XYZ
from minstats.data.formats.colours import rescale_colours
from minstats.data.formats.decode import read_lines
from minstats.data.limits import check_count, check_shape
from minstats.data.table import Table


def _statements(path: Path) -> list[str]:
    return [line for raw in read_lines(path) if (line := raw.partition("#")[0].strip())]


def read_off(path: Path) -> Table:
    from trimesh.exchange.off import load_off

    text = "\n".join(_statements(path))
    # ModelNet glues the counts to the keyword, as in OFF490 518 0.
    header = re.match(r"(C?)(N?)OFF\s*(\d+)[ \t]+(\d+).*\n?", text)
    if header is None:
        raise ValueError("not an OFF file: it does not start with 'OFF' and the counts of vertices and faces")
    vertices, faces = int(header[3]), int(header[4])
    check_shape(vertices, 3)
    rows = text[header.end() :].splitlines()
    # trimesh would return whatever faces are left in a truncated file.
    check_count(vertices, len(rows))
    check_count(faces, len(rows) - vertices, "faces")
    if not vertices:
        raise ValueError("holds no points")
    if len(rows) > vertices + faces:
        raise ValueError(f"holds more than the {vertices:,} vertices and {faces:,} faces in its header")
    if faces and len(last := rows[-1].split()) <= int(last[0]):
        raise ValueError("truncated: its last face is incomplete")
    mesh = load_off(io.StringIO(text))
    extras = [*(NORMALS if header[2] else ()), *(COLOURS if header[1] else ())]
    arrays = list(mesh["vertices"].T)
    if extras:
        arrays += list(np.loadtxt(rows[:vertices], usecols=range(3, 3 + len(extras)), ndmin=2).T)
    return rescale_colours(Table.of([*XYZ, *extras], arrays, mesh["faces"]))


def read_obj(path: Path) -> Table:
    """trimesh splits an OBJ by material and repeats its vertices, so it is given only the polygons."""
    from trimesh.geometry import triangulate_quads

    vertices: list[str] = []
    normals: list[str] = []
    polygons = []
    for statement in "\n".join(_statements(path)).replace("\\\n", " ").split("\n"):
        keyword, *values = statement.split() or [""]
        if keyword in ("v", "vn", "f") and len(values) < 3:
            raise ValueError(f"truncated or damaged: {statement[:40]!r} has fewer than three values")
        if keyword in ("v", "vn"):
            (vertices if keyword == "v" else normals).append(" ".join(values))
        elif keyword == "f":
            # Indices count from 1, or backwards from the latest vertex.
            indices = [int(corner.partition("/")[0]) for corner in values]
            polygons.append([i + len(vertices) if i < 0 else i - 1 for i in indices])
    if not vertices:
        raise ValueError("holds no points")
    arrays = list(np.loadtxt(vertices, ndmin=2).T)
    extras = {3: (), 4: ("w",), 6: COLOURS, 7: (*COLOURS, "alpha")}.get(len(arrays))
    if extras is None:
        raise ValueError(f"its vertices have {len(arrays)} values; OBJ has x y z, then perhaps a colour")
    header = [*XYZ, *extras]
    if not polygons and len(normals) == len(vertices):  # In a mesh, normals belong to the faces' corners.
        header += NORMALS
        arrays += list(np.loadtxt(normals, usecols=range(3), ndmin=2).T)
    return rescale_colours(Table.of(header, arrays, triangulate_quads(polygons)))


def read_stl(path: Path) -> Table:
    """STL shares no vertices: each triangle brings its own three."""
    from trimesh.exchange.stl import load_stl

    with path.open("rb") as file:
        loaded = load_stl(file)
    solids = loaded["geometry"].values() if "geometry" in loaded else [loaded]
    if not solids:
        raise ValueError("truncated, or not an STL file: it holds no complete solid")
    vertices = np.concatenate([solid["vertices"] for solid in solids])
    return Table.of(XYZ, list(vertices.T), np.arange(len(vertices)).reshape(-1, 3))
