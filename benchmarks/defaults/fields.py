"""Data sets from other fields: how each is read and split, and what ten lines of scikit-learn make of it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import cKDTree
from scipy.spatial.distance import pdist
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor, HistGradientBoostingClassifier
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import minstats as ms
from benchmarks.defaults.field import Field, Split, folds_within, shuffled_folds, split_by
from minstats.core.backend import Array

ELEMENTS = "HCNOS"
NO_MAGNITUDE = 99.99  # The star survey's mark for a failed measurement.


def mean_min_max(clouds: list[Array]) -> list[Array]:
    return [np.hstack([x.mean(axis=0), x.min(axis=0), x.max(axis=0)]) for x in clouds]


def bags(clouds: list[Array], labels: list[int], folds: int) -> Field:
    """A data set of multiple-instance learning. It has no test split, so every bag is scored once, in folds."""
    tests = shuffled_folds(labels, folds)
    return Field(
        ms.SetClassifier,
        [f"f{i}" for i in range(clouds[0].shape[1])],
        clouds,
        labels,
        tests,
        [(tests[0][0][train], tests[0][0][held]) for train, held in shuffled_folds(np.take(labels, tests[0][0]), 5)],
        "accuracy",
        make_pipeline(StandardScaler(), SVC(C=10)),
        lambda: mean_min_max(clouds),
    )


def musk1(folder: Path) -> Field:
    """Each molecule is a bag of conformations. A row has two names, the features and the class."""
    table = np.genfromtxt(folder / "musk1.data", str, delimiter=",", comments="\x1a")
    molecules = [table[table[:, 0] == name, 2:].astype(float) for name in dict.fromkeys(table[:, 0])]
    return bags([x[:, :-1] for x in molecules], [int(x[0, -1]) for x in molecules], folds=5)


def numbered_bags(folder: Path, file: str) -> Field:
    """A row has its class, the number of its bag and its features. A bag's class is the highest of its rows'."""
    table = np.loadtxt(folder / file, delimiter=",")
    rows = [table[table[:, 1] == number] for number in np.unique(table[:, 1])]
    return bags([x[:, 2:] for x in rows], [int(x[:, 0].max()) for x in rows], folds=4)


def elephant(folder: Path) -> Field:
    """Each picture is a bag of regions. On these, trees do far better than the support vector machine."""
    return replace(numbered_bags(folder, "elephant.csv.gz"), peer=ExtraTreesClassifier(300, random_state=0))


def cytometry(folder: Path) -> Field:
    """Blood samples with and without acute myeloid leukaemia."""
    data = ms.load_dataset(folder / "aml", labels=folder / "aml" / "fcs_info.csv", label_column="Label")
    clouds = data.train.clouds + data.test.clouds
    labels = [*data.train.labels, *data.test.labels]
    tests = split_by(np.arange(len(clouds)) >= len(data.train))
    return Field(
        ms.SetClassifier,
        list(data.channels),
        clouds,
        labels,
        tests,
        folds_within(tests, 2, labels),
        "accuracy",
        make_pipeline(StandardScaler(), SVC(C=10)),
        lambda: mean_min_max(clouds),
    )


def long_table(path: Path, target: str, features: list[str]) -> tuple[list[pd.DataFrame], list[Any], list[Split]]:
    """Return a frame and a label for each set of a table with the columns `set` and `split`, and that split."""
    sets = [rows for _, rows in pd.read_csv(path).groupby("set", sort=False)]
    frames = [rows[features] for rows in sets]
    labels = [rows[target].iloc[0] for rows in sets]
    is_test = np.array([rows["split"].iloc[0] == "test" for rows in sets])
    return frames, labels, split_by(is_test)


def band_statistics(star: pd.DataFrame) -> Array:
    """The deviation, skew, median and range of the magnitudes in each band."""
    bands = star[star["mag"] < NO_MAGNITUDE].groupby("band")["mag"]
    return np.hstack([bands.std(), bands.skew(), bands.median(), bands.max() - bands.min()])


def stars(folder: Path, target: str) -> Field:
    """Light curves of variable stars. The target is a star's type, `label`, or its `period`."""
    frames, labels, tests = long_table(folder / "stars.csv.gz", target, ["time", "mag", "magerr", "band"])
    if target == "label":
        estimator, metric, peer = ms.SetClassifier, "accuracy", ExtraTreesClassifier(300, random_state=0)
    else:
        estimator, metric, peer = ms.SetRegressor, "R²", ExtraTreesRegressor(300, random_state=0)
    validations = folds_within(tests, 3)
    return Field(
        estimator, None, frames, labels, tests, validations, metric, peer, lambda: list(map(band_statistics, frames))
    )


def gestures(folder: Path, file: str) -> Field:
    """The landmarks of a hand, or the places of a fingertip. The column `step` gives their order."""
    frames, labels, tests = long_table(folder / file, "label", ["step", "x", "y"])
    return Field(
        ms.SetClassifier,
        None,
        frames,
        labels,
        tests,
        folds_within(tests, 3, labels)[1:],
        "accuracy",
        ExtraTreesClassifier(300, random_state=0),
        lambda: [frame[["x", "y"]].to_numpy().ravel() for frame in frames],
    )


def baskets(folder: Path) -> Field:
    """Each household is its purchases, and its label says whether it has children."""
    features = ["store_id", "quantity", "sales_value", "retail_disc", "department", "brand", "product_category"]
    frames, labels, tests = long_table(folder / "baskets.csv.gz", "label", features)

    def shares() -> list[Array]:
        table = pd.DataFrame([frame["product_category"].value_counts(normalize=True) for frame in frames])
        return list(table.fillna(0).to_numpy())

    validations = folds_within(tests, 2, labels)
    peer = ExtraTreesClassifier(300, random_state=0)
    return Field(ms.SetClassifier, None, frames, labels, tests, validations, "AUC", peer, shares)


def modelnet10(folder: Path) -> Field:
    """Shapes, for the quick comparison. It trains on a third of the training split, and scores another third."""
    data = ms.load_dataset(folder / "modelnet10").train
    thirds = [held_out for _, held_out in shuffled_folds(data.labels, 3)]
    return Field(ms.SetClassifier, None, data.clouds, list(data.labels), [], [(thirds[0], thirds[1])], "accuracy")


def qm7(folder: Path) -> Field:
    """Each atom is its place and its one-hot element, and the target is the molecule's energy in kcal/mol."""
    table = np.loadtxt(folder / "qm7" / "hof_qm7.txt", str)
    atoms = [np.loadtxt(folder / "qm7" / name, str, skiprows=2) for name in table[:, 0]]
    clouds = [np.hstack([x[:, 1:4].astype(float), x[:, :1] == list(ELEMENTS)]) for x in atoms]
    tests = split_by(np.random.default_rng(0).permutation(len(clouds)) % 5 == 0)
    quarters = [held_out for _, held_out in folds_within(tests, 4)]
    return Field(
        ms.SetRegressor,
        [*"xyz", *ELEMENTS],
        clouds,
        list(table[:, 1].astype(float)),
        tests,
        [(quarters[0], quarters[1])],
        "error",
        Ridge(1e-3),
        lambda: [np.hstack([x[:, 3:].sum(axis=0), np.histogram(pdist(x[:, :3]), 160, (0, 8))[0]]) for x in clouds],
    )


def topography(folder: Path) -> Field:
    """An aerial survey in 10 by 10 tiles. scikit-learn's neighbourhoods reach across the tiles' edges."""
    import laspy

    survey = laspy.read(folder / "Topography.laz")
    channels = ["x", "y", "z", "intensity", "return_number", "number_of_returns"]
    points, classes = np.column_stack([survey[name] for name in channels]), np.array(survey.classification)
    xy = points[:, :2] - points[:, :2].min(axis=0)
    cells, tile = np.unique(np.minimum(10 * xy // xy.max(axis=0), 9), axis=0, return_inverse=True)
    tiles = [tile == i for i in range(len(cells))]
    tests = split_by(cells @ [1, 2] % 4 == 0)

    def features() -> list[Array]:
        heights = points[:, 2:3] - points[cKDTree(xy).query(xy, 60)[1], 2]
        above = [statistic(heights[:, :k], axis=1) for k in (6, 20, 60) for statistic in (np.max, np.mean)]
        table = np.column_stack([points[:, 3:], *above])
        return [table[rows] for rows in tiles]

    return Field(
        ms.SetSegmenter,
        channels,
        [points[rows] for rows in tiles],
        [classes[rows] for rows in tiles],
        tests,
        folds_within(tests, 3)[:1],
        "mIoU",
        HistGradientBoostingClassifier(random_state=0),
        features,
    )


def freesolv(folder: Path) -> Field:
    """Each atom is its place, its partial charge and its element. The target is the hydration free energy."""
    data = ms.load_dataset(folder / "freesolv.csv.gz", set_column="mol", label_column="dG")
    clouds, charge = data.train.clouds + data.test.clouds, data.channels.index("charge")
    elements = [c for c, name in enumerate(data.channels) if "=" in name]
    tests = split_by(np.arange(len(clouds)) >= len(data.train))

    def row(x: Array) -> Array:
        """The atoms of each element, also by their rounded charge, and some statistics of the charges."""
        q = x[:, charge]
        counts = x[:, elements].T @ (np.round(5 * q)[:, None] == np.arange(-6, 7))
        return np.hstack([counts.sum(axis=1), counts.ravel(), q.min(), q.max(), q.std(), abs(q).sum(), q @ q])

    return Field(
        ms.SetRegressor,
        list(data.channels),
        clouds,
        [*data.train.labels, *data.test.labels],
        tests,
        folds_within(tests, 3)[:2],
        "error",
        ExtraTreesRegressor(300, random_state=0),
        lambda: list(map(row, clouds)),
    )


def amsterdam(folder: Path) -> Field:
    """Two aerial scenes of 50 m. The first is trained on, and the second labelled."""
    import laspy

    channels = ["x", "y", "z", "intensity", "return_number", "number_of_returns"]
    surveys = [laspy.read(path) for path in sorted(folder.glob("amsterdam/*.laz"))]
    clouds = [np.column_stack([survey[name] for name in channels]) for survey in surveys]
    labels = [np.array(survey.classification) for survey in surveys]
    # For validation, the first scene is cut in two.
    is_west = clouds[0][:, 0] < np.quantile(clouds[0][:, 0], 0.6)
    clouds += [clouds[0][is_west], clouds[0][~is_west]]
    labels += [labels[0][is_west], labels[0][~is_west]]

    def rows(points: Array) -> Array:
        """The eigenvalues of two neighbourhoods, and the heights above the lowest point in cells of three widths."""
        xyz, columns = points[:, :3] - points[:, :3].min(axis=0), [points[:, 3:]]
        for k in (10, 40):
            near = xyz[cKDTree(xyz).query(xyz, k)[1]]
            near -= near.mean(axis=1, keepdims=True)
            columns.append(np.linalg.eigvalsh(near.swapaxes(1, 2) @ near))
        for width in (1, 4, 16):
            cell = np.unique(xyz[:, :2] // width, axis=0, return_inverse=True)[1]
            lowest = np.full(cell.max() + 1, np.inf)
            np.minimum.at(lowest, cell, xyz[:, 2])
            columns.append(xyz[:, 2] - lowest[cell])
        return np.column_stack(columns)

    return Field(
        ms.SetSegmenter,
        channels,
        clouds,
        labels,
        [(np.array([0]), np.array([1]))],
        [(np.array([2]), np.array([3]))],
        "mIoU",
        HistGradientBoostingClassifier(random_state=0),
        lambda: list(map(rows, clouds)),
    )


FIELDS: dict[str, Callable[[Path], Field]] = {
    "qm7": qm7,
    "freesolv": freesolv,
    "topography": topography,
    "amsterdam": amsterdam,
    "musk1": musk1,
    "musk2": partial(numbered_bags, file="musk2.csv.gz"),
    "elephant": elephant,
    "aml": cytometry,
    "star-type": partial(stars, target="label"),
    "star-period": partial(stars, target="period"),
    "hands": partial(gestures, file="hands.csv.gz"),
    "paths": partial(gestures, file="paths.csv.gz"),
    "baskets": baskets,
}
