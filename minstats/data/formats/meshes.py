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
from minstats.data.formats.decode import decode, read_lines, split_lines
from minstats.data.formats.polygons import triangulate
from minstats.data.formats.rows import non_empty, parse_rows
from minstats.data.limits import check_count, check_shape, refuse_more_than
from minstats.data.messages import listing, notice
from minstats.data.table import Table

# ModelNet glues the counts to the keyword, as in OFF490 518 0.
OFF_HEADER = re.compile(
    r"(?:ST)?(?P<colours>C?)(?P<normals>N?)OFF\s*(?P<vertices>\d{1,18})[ \t]+(?P<faces>\d{1,18})(?!\S).*\n?",
    re.IGNORECASE,
)
UNREAD_OFF_HEADER = re.compile(r"\w*(4n?|n)OFF|\w*OFF\s+BINARY")

OBJ_EXTRAS = {3: (), 4: ("w",), 6: COLOURS, 7: (*COLOURS, "alpha")}  # By the number of values in a vertex.
OBJ_WITHOUT_SURFACE = {"vt", "vp", "p", "l", "g", "o", "s", "mg", "mtllib", "usemtl", "maplib", "usemap"}

STL_TEXT_START = re.compile(r"\s*solid[^\0]*\s(facet|endsolid)", re.IGNORECASE)
STL_SNIFFED_BYTES = 1024  # Enough for a solid's name and its first facet.
# Binary STL has 80 free bytes, the number of triangles, and then the triangles.
STL_COUNT = slice(80, 84)
STL_TRIANGLES_AT = 84
STL_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attributes", "<u2")])


def _without_comments(path: Path) -> str:
    """Read a file's text without its comments and its empty lines."""
    lines = [line.partition("#")[0] for line in read_lines(path)]
    return "\n".join(non_empty(lines))


def _first_values(rows: Sequence[str], width: int) -> list[str]:
    return [" ".join(row.split()[:width]) for row in rows]


def _mesh(header: Sequence[str], values: Array, polygons: Sequence[Sequence[int]]) -> Table:
    return rescale_colours(Table.of(header, list(values.T), triangulate(values[:, :3], polygons)))


def read_off(path: Path) -> Table:
    """Read an OFF file: a header with two counts, a row for each vertex, and a row for each face."""
    text = _without_comments(path)
    header = OFF_HEADER.match(text)
    if header is None:
        if UNREAD_OFF_HEADER.match(text):
            raise ValueError("is OFF in binary or in other than three dimensions, which is not read; save it as PLY")
        raise ValueError("not an OFF file: it does not start with 'OFF' and the counts of vertices and faces")
    vertices = int(header["vertices"])
    faces = int(header["faces"])
    check_shape(vertices, 3)
    rows = non_empty(text[header.end() :].split("\n"))
    vertex_rows = rows[:vertices]
    face_rows = rows[vertices:]
    check_count(vertices, len(vertex_rows))
    check_count(faces, len(face_rows), "faces")
    if not vertices:
        raise ValueError("holds no points")
    if len(face_rows) > faces:
        raise ValueError(f"holds more than the {vertices:,} vertices and {faces:,} faces in its header")

    names = [*XYZ]
    if header["normals"]:
        names += NORMALS
    if header["colours"]:
        names += COLOURS
        vertex_rows = _first_values(vertex_rows, len(names))  # A colour may or may not have an alpha.
    width = max(len(names), len(vertex_rows[0].split()))  # Any other values must follow in every row.
    values = parse_rows(vertex_rows, width, "vertex")
    return _mesh(names, values[:, : len(names)], [_off_face(row) for row in face_rows])


def _off_face(row: str) -> list[int]:
    """Parse a face's row: the number of corners, their indices, then perhaps a colour."""
    cells = row.split()
    try:
        size = int(cells[0])
        if 0 <= size < len(cells):
            return list(map(int, cells[1 : size + 1]))
    except ValueError:
        pass
    raise ValueError(f"truncated or damaged: the face {row[:60]!r} is not a count and that many vertex indices")


def read_obj(path: Path) -> Table:
    """Read an OBJ file, whose statements each start with a keyword: v for a vertex, vn a normal, and f a face."""
    vertices: list[str] = []
    normals: list[str] = []
    polygons = []
    unknown = []
    text = _without_comments(path).replace("\\\n", " ")  # A backslash continues its line.
    for statement in non_empty(text.split("\n")):
        keyword, *cells = statement.split()
        if keyword in ("v", "vn", "f") and len(cells) < 3:
            raise ValueError(f"truncated or damaged: {statement[:40]!r} has fewer than three values")
        match keyword:
            case "v":
                vertices.append(" ".join(cells))
            case "vn":
                normals.append(" ".join(cells))
            case "f":
                try:
                    indices = [int(corner.partition("/")[0]) for corner in cells]
                except ValueError:
                    raise ValueError(f"the face {statement[:60]!r} is not a list of vertex indices") from None
                # Indices count from 1, or backwards from the latest vertex.
                polygons.append([i + len(vertices) if i < 0 else i - 1 for i in indices])
            case _ if keyword not in OBJ_WITHOUT_SURFACE:
                unknown.append(repr(statement[:40]))
    values = _obj_vertices(path, vertices)
    if unknown:
        notice(f"{path}: skipped lines that are not vertices or polygons: {listing(unknown, 3)}")
    header = [*XYZ, *OBJ_EXTRAS[values.shape[1]]]
    if not polygons and len(normals) == len(vertices):  # In a mesh, normals belong to the faces' corners.
        header += NORMALS
        values = np.hstack([values, parse_rows(normals, 3, "normal")])
    return _mesh(header, values, polygons)


def _obj_vertices(path: Path, rows: Sequence[str]) -> Array:
    """Parse the values that every vertex has. Those that only some have are left out, with a note."""
    widths = {row.count(" ") + 1 for row in rows}
    if odd := widths - set(OBJ_EXTRAS):
        raise ValueError(f"a vertex has {min(odd)} values; OBJ has x y z, then perhaps a colour")
    if len(widths) < 2:
        return parse_rows(rows, max(widths, default=3), "vertex")
    all_have_colours = OBJ_EXTRAS[min(widths)] == COLOURS  # The only longer row is a colour with an alpha.
    shared = COLOURS if all_have_colours else ()
    width = 3 + len(shared)
    lost = [name for size in sorted(widths) for name in OBJ_EXTRAS[size] if name not in shared]
    notice(f"{path}: left out {listing(dict.fromkeys(lost))}, which only some vertices have")
    return parse_rows(_first_values(rows, width), width, "vertex")


def read_stl(path: Path) -> Table:
    """Read an STL file, as text or binary. It shares no vertices: each triangle brings its own three."""
    content = path.read_bytes()
    count = int.from_bytes(content[STL_COUNT], "little")
    binary_end = STL_TRIANGLES_AT + count * STL_TRIANGLE.itemsize
    start = decode(content[:STL_SNIFFED_BYTES])
    # A binary file's free bytes may start with "solid" too, so its length decides first.
    if len(content) != binary_end and STL_TEXT_START.match(start):
        vertices = _text_stl(content)
    else:
        vertices = _binary_stl(content, count, binary_end)
    return Table.of(XYZ, list(vertices.T), np.arange(len(vertices)).reshape(-1, 3))


def _binary_stl(content: bytes, count: int, end: int) -> Array:
    """Return the corners of the `count` triangles, which should end at the byte `end`."""
    size = len(content)
    if size < end and b"\0" not in content:
        raise ValueError("truncated, or not an STL file: it holds no complete solid")
    check_count(STL_TRIANGLES_AT, size, "bytes")
    held = (size - STL_TRIANGLES_AT) // STL_TRIANGLE.itemsize
    check_count(count, held, "triangles")
    if held > count and content[end:].strip(b"\0 \r\n"):
        refuse_more_than(f"{count:,} triangles")
    return np.frombuffer(content, STL_TRIANGLE, count, STL_TRIANGLES_AT)["corners"].reshape(-1, 3)


def _text_stl(content: bytes) -> Array:
    rows: list[str] = []
    facets = 0
    complete = False
    for line in non_empty(split_lines(content)):
        keyword, *cells = line.lower().split()
        if keyword == "vertex":
            rows.append(" ".join(cells))
        elif keyword == "facet":
            facets += 1
            complete = False
        elif keyword == "solid":
            complete = False
        elif keyword.startswith("endsolid"):
            complete = True
    if not complete:
        raise ValueError("truncated: its last solid has no 'endsolid'")
    if len(rows) != 3 * facets:
        raise ValueError(f"holds {len(rows):,} vertices for {facets:,} facets, not three for each")
    return parse_rows(rows, 3, "vertex")
