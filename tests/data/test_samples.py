"""Files that other programs wrote."""

import numpy as np
import pytest

from minstats.data import load_dataset, read_cloud, read_points

# Each file's number of points, and the x of its first, as its header and its first row give them.
EXPECTED = {
    "las/autzen.las": (106, 636083.3),
    "las/extrabytes.las": (1065, 637012.24),
    "las/simple.las": (1065, 637012.24),
    "las/simple.laz": (1065, 637012.24),
    "modelnet40_normal_resampled/airplane_0001.txt": (10000, -0.09879),
    "obj/obj_issue_vn.obj": (3, 0.078327),
    "obj/teapot.obj": (3644, -3),
    "off/diamond_color.off": (6, 0.5),
    "off/modelnet10_bathtub_0002.off": (700, 9.289563),
    "off/modelnet10_bed_0001.off": (2095, 30),
    "off/modelnet40_broken_header_bathtub_0001.off": (3514, 18.5143),
    "off/modelnet40_broken_header_bathtub_0002.off": (700, 9.289563),
    "pcd/ascii_bun0.pcd": (397, 0.0054216),
    "pcd/binary_colored_cloud.pcd": (1000, -0.855052),
    "pcd/binary_compressed_pcl_logo.pcd": (12909, -0.9619),
    "pcd/binary_curve_close.pcd": (110, 0.261868),
    "ply/cloudcompare_binary_bunny.ply": (30571, -0.037428),
    "ply/crlf_header_float64_chair_0001.ply": (1024, 0.39538),
    "ply/meshlab_ascii_flower_pot.ply": (2048, 0.184346),
    "ply/meshlab_binary_cube.ply": (24, -1),
    "ply/open3d_binary.ply": (6890, 0.050451),
    "ply/trimesh_binary_mesh.ply": (2561, 0.021051),
    "stl/avion_fixed.stl": (4578, 47.722004),
    "stl/diamond_ascii.stl": (24, 0.5),
    "xyz/diamond.xyz": (6, 0.5),
}


@pytest.mark.parametrize("name", EXPECTED)
def test_every_sample_reads(samples, name):
    if name.endswith(".laz"):
        pytest.importorskip("lazrs")
    count, first = EXPECTED[name]
    points = read_points(samples / name)
    assert len(points) == count
    assert points[0, 0] == pytest.approx(first, abs=1e-6)


def test_colours_and_normals_are_found(samples):
    cloud = read_cloud(samples / "pcd/binary_colored_cloud.pcd")
    assert cloud.channels == ("x", "y", "z", "nx", "ny", "nz", "red", "green", "blue", "curvature")
    np.testing.assert_allclose(np.linalg.norm(cloud.points[:, 3:6], axis=1), 1, atol=1e-5)
    assert read_points(samples / "off/diamond_color.off")[2, 3:].tolist() == [0, 255, 0]
    assert read_cloud(samples / "xyz/diamond.xyz").channels[3:] == ("nx", "ny", "nz")


@pytest.mark.parametrize("layout", ["shapenet_v0", "shapenet_v0_normal"])
def test_both_shapenet_layouts_give_the_benchmarks_part_numbers(samples, layout):
    dataset = load_dataset(samples / layout)
    train = dataset.train
    assert set(train.labels[train.categories.index("Table")]) <= {47, 48, 49}
    for category, labels in zip(train.categories, train.labels, strict=True):
        assert {dataset.label_names[label].split("/")[0] for label in set(labels)} == {category}
