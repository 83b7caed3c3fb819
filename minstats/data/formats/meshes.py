"""OFF, OBJ and STL meshes, with every vertex kept in the file's order.

trimesh would return what is left of a truncated file, repeat an OBJ's vertices for each material, and cut concave
polygons into triangles that lie outside them.
"""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from minstats.data.cloud import Array
from minstats.data.columns.channels import COLOURS, NORMALS, XYZ
from minstats.data.formats.colours import rescale_colours
from minstats.data.formats.decode import read_lines, split_lines
from minstats.data.formats.polygons import triangulate
from minstats.data.formats.rows import filled, parse_rows
from minstats.data.limits import check_count, check_shape
from minstats.data.messages import listing, notice
from minstats.data.table import Table

OBJ_EXTRAS = {3: (), 4: ("w",), 6: COLOURS, 7: (*COLOURS, "alpha")}  # By the number of values in a vertex.
OBJ_WITHOUT_SURFACE = {"vt", "vp", "p", "l", "g", "o", "s", "mg", "mtllib", "usemtl", "maplib", "usemap"}
STL_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attributes", "<u2")])


def _statements(path: Path) -> list[str]:
    return filled([line.partition("#")[0] for line in read_lines(path)])


def _first_values(rows: Sequence[str], width: int) -> list[str]:
    return [" ".join(row.split()[:width]) for row in rows]


def _mesh(header: Sequence[str], values: Array, polygons: Sequence[Sequence[int]]) -> Table:
    return rescale_colours(Table.of(header, list(values.T), triangulate(values[:, :3], polygons)))


def read_off(path: Path) -> Table:
    text = "\n".join(_statements(path))
    # ModelNet glues the counts to the keyword, as in OFF490 518 0.
    header = re.match(r"(?:ST)?(C?)(N?)OFF\s*(\d{1,18})[ \t]+(\d{1,18})(?!\S).*\n?", text, re.IGNORECASE)
    if header is None:
        if re.match(r"\w*(4n?|n)OFF|\w*OFF\s+BINARY", text):
            raise ValueError("is OFF in binary or in other than three dimensions, which is not read; save it as PLY")
        raise ValueError("not an OFF file: it does not start with 'OFF' and the counts of vertices and faces")
    vertices, faces = int(header[3]), int(header[4])
    check_shape(vertices, 3)
    rows = filled(text[header.end() :].split("\n"))
    check_count(vertices, len(rows))
    check_count(faces, len(rows) - vertices, "faces")
    if not vertices:
        raise ValueError("holds no points")
    if len(rows) > vertices + faces:
        raise ValueError(f"holds more than the {vertices:,} vertices and {faces:,} faces in its header")
    names = [*XYZ, *(NORMALS if header[2] else ()), *(COLOURS if header[1] else ())]
    # A colour may or may not have an alpha. Any other values that follow must do so in every row.
    corners = _first_values(rows[:vertices], len(names)) if header[1] else rows[:vertices]
    values = parse_rows(corners, max(len(names), len(corners[0].split())), "vertex")
    return _mesh(names, values[:, : len(names)], [_off_face(row) for row in rows[vertices:]])


def _off_face(row: str) -> list[int]:
    """The number of corners, their indices, then perhaps a colour."""
    cells = row.split()
    try:
        size = int(cells[0])
        if 0 <= size < len(cells):
            return list(map(int, cells[1 : size + 1]))
    except ValueError:
        pass
    raise ValueError(f"truncated or damaged: the face {row[:60]!r} is not a count and that many vertex indices")


def read_obj(path: Path) -> Table:
    vertices: list[str] = []
    normals: list[str] = []
    polygons = []
    unknown = []
    for statement in filled("\n".join(_statements(path)).replace("\\\n", " ").split("\n")):
        keyword, *cells = statement.split()
        if keyword in ("v", "vn", "f") and len(cells) < 3:
            raise ValueError(f"truncated or damaged: {statement[:40]!r} has fewer than three values")
        if keyword in ("v", "vn"):
            (vertices if keyword == "v" else normals).append(" ".join(cells))
        elif keyword == "f":
            try:
                indices = [int(corner.partition("/")[0]) for corner in cells]
            except ValueError:
                raise ValueError(f"the face {statement[:60]!r} is not a list of vertex indices") from None
            # Indices count from 1, or backwards from the latest vertex.
            polygons.append([i + len(vertices) if i < 0 else i - 1 for i in indices])
        elif keyword not in OBJ_WITHOUT_SURFACE:
            unknown.append(statement)
    values = _obj_vertices(path, vertices)
    if unknown:
        notice(
            f"{path}: skipped lines that are not vertices or polygons: {listing((repr(s[:40]) for s in unknown), 3)}"
        )
    header = [*XYZ, *OBJ_EXTRAS[values.shape[1]]]
    if not polygons and len(normals) == len(vertices):  # In a mesh, normals belong to the faces' corners.
        header += NORMALS
        values = np.c_[values, parse_rows(normals, 3, "normal")]
    return _mesh(header, values, polygons)


def _obj_vertices(path: Path, rows: Sequence[str]) -> Array:
    """The values that every vertex has."""
    widths = {row.count(" ") + 1 for row in rows}
    if odd := widths - set(OBJ_EXTRAS):
        raise ValueError(f"a vertex has {min(odd)} values; OBJ has x y z, then perhaps a colour")
    if len(widths) < 2:
        return parse_rows(rows, max(widths, default=3), "vertex")
    width = 6 if min(widths) == 6 else 3
    lost = {name: None for own in sorted(widths) for name in OBJ_EXTRAS[own][width - 3 :]}
    notice(f"{path}: left out {listing(lost)}, which only some vertices have")
    return parse_rows(_first_values(rows, width), width, "vertex")


def read_stl(path: Path) -> Table:
    """STL shares no vertices: each triangle brings its own three."""
    content = path.read_bytes()
    count = int.from_bytes(content[80:84], "little")
    # A binary file's free header may start with "solid" too.
    start = " ".join(split_lines(content[:1024]))
    is_text = len(content) != 84 + count * STL_TRIANGLE.itemsize and re.match(
        r"(?i)\s*solid[^\0]*\s(facet|endsolid)", start
    )
    vertices = _text_stl(content) if is_text else _binary_stl(content, count)
    return Table.of(XYZ, list(vertices.T), np.arange(len(vertices)).reshape(-1, 3))


def _binary_stl(content: bytes, count: int) -> Array:
    end = 84 + count * STL_TRIANGLE.itemsize
    if len(content) < end:
        if b"\0" not in content:
            raise ValueError("truncated, or not an STL file: it holds no complete solid")
        check_count(84, len(content), "bytes")
        check_count(count, (len(content) - 84) // STL_TRIANGLE.itemsize, "triangles")
    if len(content) - end >= STL_TRIANGLE.itemsize and content[end:].strip(b"\0 \r\n"):
        raise ValueError(f"holds more data than the {count:,} triangles that its header declares")
    return np.frombuffer(content, STL_TRIANGLE, count, 84)["corners"].reshape(-1, 3)


def _text_stl(content: bytes) -> Array:
    rows: list[str] = []
    facets, complete = 0, False
    for line in filled(split_lines(content)):
        keyword, *cells = line.lower().split()
        if keyword == "vertex":
            rows.append(" ".join(cells))
        facets += keyword == "facet"
        if keyword in ("solid", "facet") or keyword.startswith("endsolid"):
            complete = keyword.startswith("endsolid")
    if not complete:
        raise ValueError("truncated: its last solid has no 'endsolid'")
    if len(rows) != 3 * facets:
        raise ValueError(f"holds {len(rows):,} vertices for {facets:,} facets, not three for each")
    return parse_rows(rows, 3, "vertex")
