"""A mesh as points: a uniform sample of its surface. Its vertices alone are densest where it has detail."""

from dataclasses import replace

import numpy as np

from minstats.data.cloud import Array
from minstats.data.columns.channels import NORMALS, XYZ
from minstats.data.table import Table

MESH_POINTS = 2048  # As many as the usual samples of ModelNet and ShapeNet have.


def sample_surface(mesh: Table, count: int, seed: int = 0, normals: bool = False) -> Table:
    """Draw points by area. Each takes its other columns, such as colour or label, from its face's nearest vertex."""
    import trimesh

    assert mesh.faces is not None
    vertices = mesh.numbers(XYZ)
    # Sorted by their coordinates, so that the sample does not depend on the order of the file's faces.
    coordinates = vertices[mesh.faces].reshape(-1, 9)  # Each face has three corners of three coordinates.
    faces = mesh.faces[np.lexsort(coordinates.T)]
    surface = trimesh.Trimesh(vertices, faces, process=False)
    with np.errstate(all="ignore"):
        area = surface.area
    if area == 0:
        raise ValueError("the mesh's faces have no area to sample")
    if not np.isfinite(area):
        raise ValueError("the mesh's faces have an area too large to sample")
    points, chosen = trimesh.sample.sample_surface(surface, count, seed=seed)[:2]
    corners = faces[chosen]
    distances = np.hypot.reduce(vertices[corners] - points[:, None], axis=2)
    nearest = corners[np.arange(count), distances.argmin(axis=1)]
    columns = {name: values[nearest] for name, values in mesh.columns.items()}
    columns.update(zip(XYZ, points.T, strict=True))
    if normals and not set(NORMALS).issubset(columns):
        columns.update(zip(NORMALS, surface.face_normals[chosen].T, strict=True))
    return replace(mesh, columns=columns, faces=None)


def vertex_normals(mesh: Table) -> dict[str, Array]:
    """Return the columns of a normal for each vertex, from the faces around it."""
    import trimesh

    surface = trimesh.Trimesh(mesh.numbers(XYZ), mesh.faces, process=False)
    return dict(zip(NORMALS, surface.vertex_normals.T, strict=True))
