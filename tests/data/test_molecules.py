"""Extended XYZ and SDF are read as they declare themselves, and give the columns of plain XYZ."""

import sys

import ase.build
import ase.io
import numpy as np
import pytest
from ase.calculators.singlepoint import SinglePointCalculator

import minstats as ms

pytestmark = pytest.mark.filterwarnings("error")
PLAIN = "2\nhydroxyl: its properties, lattice=none\nO 0.5 0 1\nH 1.5 0 -1\n"
CHANNELS = ("x", "y", "z", "element=H", "element=O")
POINTS = [[0.5, 0, 1, 0, 1], [1.5, 0, -1, 1, 0]]
SDF = """
  minstats          3D

  2  1  0  0  0  0  0  0  0  0999 V2000
    0.5000    0.0000    1.0000 O   0  0  0  0  0  0  0  0  0  0  0  0
    1.5000    0.0000   -1.0000 H   0  0  0  0  0  0  0  0  0  0  0  0
  1  2  1  0
M  END
> <energy>
-3.5

$$$$
"""
ALIKE = {
    "plain.xyz": PLAIN,
    "numbers.xyz": "2\nProperties=species:S:1:Z:I:1:pos:R:3\nO 8 0.5 0 1\nH 1 1.5 0 -1\n",
    "last.extxyz": '2\nenergy=-2 properties="pos:R:3:species:S:1"\n0.5 0 1 O\n\n1.5 0 -1 H\n',
    "fixed.xyz": "2\nProperties=species:S:1:pos:R:3:move_mask:L:1\nO 0.5 0 1 F\nH 1.5 0 -1 T\n",
    "boxed.xyz": '2\nLattice="9 0 0 0 9 0 0 0 9" pbc="F F F"\nO 0.5 0 1\nH 1.5 0 -1\n',
    "a.sdf": SDF,
}


@pytest.mark.parametrize("name", ALIKE)
@pytest.mark.parametrize(("encoding", "end"), [("ascii", "\n"), ("utf-16", "\r\n")])
def test_each_form_gives_the_same_atoms(write, name, encoding, end):
    path = write(name, ALIKE[name].replace("\n", end).encode(encoding))
    assert ms.read_cloud(path, channels=CHANNELS).points.tolist() == POINTS
    with pytest.warns(ms.MinstatsWarning, match="not numbers: element$"):
        assert ms.read_points(path).shape == (2, 3)


def test_each_property_has_its_own_name_and_the_energy_is_no_column(tmp_path):
    atoms, (forces, momenta) = ase.build.molecule("H2O"), np.arange(18.0).reshape(2, 3, 3)
    atoms.set_momenta(momenta)
    atoms.new_array("label", np.array([4, 7, 7]))
    atoms.calc = SinglePointCalculator(atoms, energy=-1.0, dipole=[1, 2, 3], forces=forces, charges=[-1, 0.5, 0.5])
    ase.io.write(tmp_path / "a.xyz", atoms)
    names = ["forces1", "forces2", "forces3", "momenta1", "momenta2", "momenta3", "charges"]
    cloud = ms.read_cloud(tmp_path / "a.xyz", channels=names)
    assert cloud.points.tolist() == np.c_[forces, momenta, [-1, 0.5, 0.5]].tolist()
    assert (cloud.labels.tolist(), set(cloud.unused)) == ([4, 7, 7], {"x", "y", "z", "element"})


def test_a_periodic_cell_becomes_channels_that_turning_leaves_alone(tmp_path):
    crystal = ase.build.bulk("Mg", "hcp", a=3, c=5)
    crystal.rotate(40, (1, 2, 3), rotate_cell=True)
    ase.io.write(tmp_path / "a.xyz", crystal)
    with pytest.warns(ms.MinstatsWarning, match="element$"):
        cloud = ms.read_cloud(tmp_path / "a.xyz")
    assert cloud.channels[3:] == tuple(f"lattice_{name}" for name in ("a", "b", "c", "alpha", "beta", "gamma"))
    np.testing.assert_allclose(cloud.points[:, 3:], [[3, 3, 5, 90, 90, 120]] * 2)


def test_a_flat_drawing_is_named(write):
    with pytest.warns(ms.MinstatsWarning, match="flat drawing"):
        ms.read_cloud(write("a.sdf", SDF.replace("3D", "2D")), channels=CHANNELS)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.xyz", "1\nProperties=species:S:1:place:R:3\nO 1 2 3\n", "where the positions are"),
        ("a.xyz", "1\nProperties=species:S:1:pos:R:3\nO 8 1 2 3\n", "atom 1 has 5 values, not the 4"),
        ("a.xyz", "1\nProperties=species:S:1:pos:R:3\nQq 1 2 3\n", "unknown element"),
        ("a.xyz", '1\nLattice="1 0 0" energy=-2\nO 1 2 3\n', "nine numbers"),
        ("a.xyz", "1\n\nO 1 2 3 F\n", "holds 'F'"),
        ("a.xyz", ALIKE["fixed.xyz"] * 2, "several molecules"),
        ("a.xyz", ALIKE["fixed.xyz"].replace("2", "3", 1), "truncated"),
        ("a.sdf", SDF * 2, "several molecules"),
        ("a.sdf", SDF[:150], "truncated"),
        ("a.sdf", SDF.replace("V2000", "V3000"), "V3000"),
        ("a.sdf", SDF.replace(" H  ", " R# "), "no element"),
    ],
)
def test_what_would_be_misread_is_refused_with_its_cause(write, name, text, cause):
    with pytest.raises(ms.MinstatsError, match=cause):
        ms.read_cloud(write(name, text))


def test_only_plain_xyz_needs_no_library(write, monkeypatch):
    for module in ("ase", "ase.io.extxyz", "ase.io.sdf"):
        monkeypatch.setitem(sys.modules, module, None)
    assert ms.read_cloud(write("a.xyz", PLAIN), channels=CHANNELS).points.tolist() == POINTS
    for name in ("fixed.xyz", "a.sdf"):
        with pytest.raises(ms.MinstatsError, match=r"pip install ase$"):
            ms.read_cloud(write(name, ALIKE[name]))


def test_an_sdf_atom_has_fixed_columns_and_may_be_deuterium(write):
    text = SDF.replace("    1.5000    0.0000   -1.0000 H", "-1200.500012345.0000-9999.0000 D")
    cloud = ms.read_cloud(write("a.sdf", text), channels=["x", "y", "z", "element=H", "element=O"])
    assert cloud.points[1].tolist() == [-1200.5, 12345, -9999, 1, 0]
