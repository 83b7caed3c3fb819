"""Write the made-up files of docs/studies.md into the current folder. It needs the `formats` extra."""

from pathlib import Path

import flowio
import laspy
import numpy as np

MARKERS = ["CD3", "CD19", "CD34", "CD45", "CD56", "CD117"]
BONDS = {"C": (1.53, -83.0), "N": (1.47, -70.0), "O": (1.43, -86.0)}  # To a carbon: the length and the energy.
rng = np.random.default_rng(0)


def blood() -> None:
    """Two samples from each of 20 donors. In half of the donors, some cells are high in CD34 and CD117."""
    Path("blood").mkdir()
    rows = ["file,diagnosis,donor,age,sex"]
    for donor in range(20):
        is_ill, age, sex = donor % 2, rng.integers(25, 80), rng.choice(["f", "m"])
        for visit in "ab":
            logs = rng.normal(rng.normal(4, 0.15, 6), 0.6, (500, 6)) + np.outer(
                rng.random(500) < 0.6, [2, 0, 0, 1, 0, 0]
            )
            logs[rng.random(500) < is_ill * rng.uniform(0.02, 0.1)] += [0, 0, 2.5, 0, 0, 2]
            with open(f"blood/p{donor}{visit}.fcs", "wb") as file:
                flowio.create_fcs(file, np.exp(logs).ravel().tolist(), MARKERS)
            rows.append(f"p{donor}{visit},{'ill' if is_ill else 'well'},p{donor},{age},{sex}")
    Path("patients.csv").write_text("\n".join(rows) + "\n")


def molecules() -> None:
    """Chains of atoms. The energy is a sum over the bonds, and rises as a bond is stretched."""
    Path("molecules").mkdir()
    rows = ["name,energy,split"]
    for number in range(600):
        elements = rng.choice(list(BONDS), rng.integers(3, 12), p=[0.6, 0.2, 0.2])
        lengths, energies = np.array([BONDS[element] for element in elements]).T
        strain, steps = rng.normal(0.1, 0.08, len(elements)), rng.normal([1.5, 0, 0], 0.7, (len(elements), 3))
        strain[0] = 0
        places = np.cumsum(steps * ((lengths + strain) / np.linalg.norm(steps, axis=1))[:, None], axis=0)
        atoms = [f"{element} {x:.4f} {y:.4f} {z:.4f}" for element, (x, y, z) in zip(elements, places, strict=True)]
        Path(f"molecules/{number:03}.xyz").write_text("\n".join([str(len(atoms)), "a chain", *atoms, ""]))
        rows.append(f"{number:03},{np.sum(energies + 300 * strain**2):.2f},{'train' if number % 5 else 'test'}")
    Path("energies.csv").write_text("\n".join(rows) + "\n")


def survey(name: str, width: int) -> None:
    """Hills (class 2) with trees (5) and houses (6), at one point a square metre."""
    x, y = rng.uniform(0, width, (2, width * width))
    z, classes = 6 * np.sin(x / 40) + 4 * np.cos(y / 25) + rng.normal(0, 0.05, len(x)), np.full(len(x), 2)
    for i, (u, v) in enumerate(rng.uniform(0, width, (width * width // 300, 2))):
        if i % 5 == 0:
            inside = (abs(x - u) < 6) & (abs(y - v) < 4) & (classes == 2)
            z[inside], classes[inside] = z[inside].max(initial=-99) + 7 - abs(y[inside] - v) / 2, 6
        else:
            inside = (np.hypot(x - u, y - v) < 5) & (rng.random(len(x)) < 0.75) & (classes == 2)
            z[inside], classes[inside] = z[inside] + rng.uniform(3, 12, inside.sum()), 5
    las = laspy.create(point_format=6, file_version="1.4")
    las.header.offsets, las.header.scales = [500_000, 5_400_000, 0], [0.01] * 3
    las.x, las.y, las.z, las.classification = x + 500_000, y + 5_400_000, z, classes
    las.return_number, las.number_of_returns = np.ones(len(x), int), 1 + (classes == 5) * (rng.random(len(x)) < 0.5)
    las.intensity = rng.integers(50, 200, len(x))
    las.write(name)


if __name__ == "__main__":
    blood()
    molecules()
    survey("hills.laz", 220)
    survey("valley.laz", 160)
