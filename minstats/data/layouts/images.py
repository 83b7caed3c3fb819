"""Images as point sets: a point for each pixel, with x to the right and y upwards, both from -1 to 1."""

import gzip
import math
from functools import partial
from pathlib import Path

import numpy as np

from minstats.data.cloud import Array
from minstats.data.columns.channels import COLOURS
from minstats.data.dataset import Dataset, Split
from minstats.data.limits import check_count, check_shape
from minstats.data.messages import error_context, import_extra
from minstats.data.named.recipes import RECIPES
from minstats.data.read import check_file

GREY = ("x", "y", "intensity")
CIFAR_CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
CIFAR_RECORD = 1 + 3 * 32 * 32  # A label, then a plane for each colour.


def _grid(height: int, width: int) -> Array:
    x, y = np.meshgrid(np.linspace(-1, 1, width), np.linspace(1, -1, height))
    return np.stack([x.ravel(), y.ravel()], axis=1).astype(np.float32)


def _nonzero_pixels(images: Array, labels: Array, white: int, split: str) -> Split:
    """Only the pixels that are not zero, so the sets differ in size."""
    flat = images.reshape(len(images), -1)
    nonzero = flat != 0
    points = np.empty((np.count_nonzero(nonzero), 3), dtype=np.float32)
    points[:, :2] = _grid(*images.shape[1:])[np.flatnonzero(nonzero) % flat.shape[1]]
    points[:, 2] = flat[nonzero] / np.float32(white)
    clouds = np.split(points, nonzero.sum(axis=1).cumsum()[:-1])
    return Split(clouds, labels.astype(np.int64), [f"{split}/{i}" for i in range(len(clouds))])


def digits() -> Dataset:
    """scikit-learn's 1,797 digits of 8 by 8 pixels. Every fifth is for testing."""
    data = import_extra("sklearn.datasets", "digits", "digits").load_digits()
    test = np.arange(len(data.target)) % 5 == 4
    loaders = {
        split: partial(_nonzero_pixels, data.images[chosen], data.target[chosen], 16, split)
        for split, chosen in (("train", ~test), ("test", test))
    }
    return Dataset("digits", "classify", GREY, {**loaders}, dict(RECIPES["digits"]))


def is_mnist(folder: Path) -> bool:
    return any(folder.glob("train-images?idx3-ubyte*"))


def mnist(folder: Path) -> Dataset:
    def load(prefix: str, split: str) -> Split:
        images, labels = _read_idx(folder, f"{prefix}-images", 3), _read_idx(folder, f"{prefix}-labels", 1)
        with error_context(folder):
            if len(images) != len(labels):
                raise ValueError(f"holds {len(images):,} {split} images but {len(labels):,} labels")
        return _nonzero_pixels(images, labels, 255, split)

    loaders = {"train": partial(load, "train", "train"), "test": partial(load, "t10k", "test")}
    return Dataset("mnist", "classify", GREY, {**loaders}, dict(RECIPES["mnist"]))


def _read_idx(folder: Path, stem: str, dimensions: int) -> Array:
    names = [f"{stem}{mark}idx{dimensions}-ubyte{suffix}" for mark in "-." for suffix in (".gz", "")]
    path = next((folder / name for name in names if (folder / name).is_file()), folder / names[0])
    with error_context(path), gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        if file.read(4) != bytes([0, 0, 8, dimensions]):
            raise ValueError(f"not an IDX file of bytes in {dimensions} dimensions")
        shape = np.frombuffer(file.read(4 * dimensions), ">u4", dimensions).tolist()
        check_shape(shape[0], math.prod(shape[1:]))
        values = np.frombuffer(file.read(math.prod(shape)), np.uint8)
        check_count(math.prod(shape), len(values), "bytes")
        if not len(values):
            raise ValueError("holds no images")
        return values.reshape(shape)


def is_cifar10(folder: Path) -> bool:
    return (folder / "data_batch_1.bin").is_file()


def cifar10(folder: Path) -> Dataset:
    def load(names: list[str], split: str) -> Split:
        records = np.concatenate([_read_batch(folder / name) for name in names])
        points = np.empty((len(records), 32 * 32, 5), dtype=np.float32)
        points[..., :2] = _grid(32, 32)
        points[..., 2:] = records[:, 1:].reshape(-1, 3, 32 * 32).transpose(0, 2, 1)
        labels = np.array(CIFAR_CLASSES)[records[:, 0]]
        return Split(list(points), labels, [f"{split}/{i}" for i in range(len(points))])

    loaders = {
        "train": partial(load, [f"data_batch_{i}.bin" for i in range(1, 6)], "train"),
        "test": partial(load, ["test_batch.bin"], "test"),
    }
    return Dataset("cifar10", "classify", ("x", "y", *COLOURS), {**loaders}, dict(RECIPES["cifar10"]))


def _read_batch(path: Path) -> Array:
    with error_context(path):
        check_file(path)
        values = np.fromfile(path, np.uint8)
        if len(values) % CIFAR_RECORD or values[::CIFAR_RECORD].max() >= len(CIFAR_CLASSES):
            raise ValueError("truncated, or not a batch of CIFAR-10's binary version")
        return values.reshape(-1, CIFAR_RECORD)
