"""A mesh's polygons as triangles that cover the same surface."""

from collections.abc import Sequence

import numpy as np

from minstats.data.cloud import Array


def triangulate(vertices: Array, polygons: Array | Sequence[Sequence[int]]) -> Array:
    """Cut polygons into triangles (m, 3) that face as they do. Faces of under three corners have no surface."""
    if isinstance(polygons, np.ndarray):
        groups = [polygons]
    else:
        by_size: dict[int, list[Sequence[int]]] = {}  # Polygons of one size are cut up together, as one array.
        for polygon in polygons:
            by_size.setdefault(len(polygon), []).append(polygon)
        groups = [np.array(group) for group in by_size.values()]
    triangles = [np.empty((0, 3), np.int64)]
    for group in groups:
        corner_count = group.shape[1]
        if corner_count >= 3:
            if not 0 <= group.min() <= group.max() < len(vertices):
                raise ValueError("a face refers to a vertex that the file does not hold")
            group = group.astype(np.int64)
            if corner_count == 3:
                triangles.append(group)
            else:
                triangles += _split(vertices, group)
    return np.concatenate(triangles)


def _split(vertices: Array, polygons: Array) -> list[Array]:
    """Cut polygons into fans from their first corners. One with a triangle that faces backwards is concave."""
    # Triangle t of a fan has the corners 0, t + 1 and t + 2. The fans are (polygons, triangles, 3).
    fans = np.stack(np.broadcast_arrays(polygons[:, :1], polygons[:, 1:-1], polygons[:, 2:]), axis=2)
    with np.errstate(all="ignore"):  # Coordinates that are not finite are dealt with later.
        spokes = vertices[polygons].astype(float) - vertices[polygons[:, :1]]
        triangle_normals = np.cross(spokes[:, 1:-1], spokes[:, 2:])  # The length of each is twice the area.
        normals = triangle_normals.sum(axis=1)
        faces_backwards = np.einsum("ptc,pc->pt", triangle_normals, normals) < 0
        concave = faces_backwards.any(axis=1) & np.isfinite(normals).all(axis=1)
        clipped = [polygons[i][_clip_ears(spokes[i], normals[i])] for i in np.flatnonzero(concave)]
    return [fans[~concave].reshape(-1, 3), *clipped]


def _clip_ears(corners: Array, normal: Array) -> Array:
    """Triangulate one concave polygon, as it is seen along the axis that is nearest to its normal."""
    from mapbox_earcut import triangulate_float64

    outline = np.ascontiguousarray(np.delete(corners, np.abs(normal).argmax(), axis=1))
    triangles: Array = triangulate_float64(outline, np.array([len(outline)], np.uint32)).reshape(-1, 3)
    a, b, c = corners[triangles.T]
    faces_backwards = np.cross(b - a, c - a) @ normal < 0
    return np.where(faces_backwards[:, None], triangles[:, ::-1], triangles)
