"""Images as point sets: a point for each pixel, with x to the right and y upwards, both from -1 to 1."""

import gzip
import math
from collections.abc import Callable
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

LabelledClouds = tuple[list[Array], Array]

GREY = ("x", "y", "intensity")
CIFAR_CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
CIFAR_SIDE = 32
CIFAR_PIXELS = CIFAR_SIDE**2
CIFAR_RECORD = 1 + 3 * CIFAR_PIXELS  # A label, then a plane for each colour.
CIFAR_BATCHES = {"train": [f"data_batch_{i}.bin" for i in range(1, 6)], "test": ["test_batch.bin"]}
MNIST_PREFIXES = {"train": "train", "test": "t10k"}
IDX_UNSIGNED_BYTE = 8  # The code of that type in an IDX file's header.


def _benchmark(name: str, channels: tuple[str, ...], read: Callable[[str], LabelledClouds]) -> Dataset:
    """Make a data set of images to classify. `read` gives the clouds and the labels of "train" or "test"."""

    def load(split: str) -> Split:
        clouds, labels = read(split)
        return Split(clouds, labels, names=[f"{split}/{i}" for i in range(len(clouds))])

    loaders: dict[str, Callable[[], Split]] = {"train": partial(load, "train"), "test": partial(load, "test")}
    return Dataset(name, "classify", channels, loaders, dict(RECIPES[name]))


def _grid(height: int, width: int) -> Array:
    """Return the x and y of each pixel, row by row from the top."""
    x, y = np.meshgrid(np.linspace(-1, 1, width), np.linspace(1, -1, height))
    return np.stack([x.ravel(), y.ravel()], axis=1).astype(np.float32)


def _nonzero_pixels(images: Array, labels: Array, white: int) -> LabelledClouds:
    """Keep only the pixels that are not zero, so the sets differ in size."""
    count, height, width = images.shape
    flat = images.reshape(count, -1)
    nonzero = flat != 0
    pixels = np.flatnonzero(nonzero) % (height * width)
    points = np.empty((pixels.size, len(GREY)), dtype=np.float32)
    points[:, :2] = _grid(height, width)[pixels]
    points[:, 2] = flat[nonzero] / np.float32(white)
    ends = nonzero.sum(axis=1).cumsum()
    return np.split(points, ends[:-1]), labels.astype(np.int64)


def digits() -> Dataset:
    """Load scikit-learn's 1,797 digits of 8 by 8 pixels. Every fifth is for testing."""
    data = import_extra("sklearn.datasets", "digits", "digits").load_digits()
    is_test = np.arange(len(data.target)) % 5 == 4

    def read(split: str) -> LabelledClouds:
        chosen = is_test if split == "test" else ~is_test
        return _nonzero_pixels(data.images[chosen], data.target[chosen], white=16)

    return _benchmark("digits", GREY, read)


def is_mnist(folder: Path) -> bool:
    return any(folder.glob("train-images?idx3-ubyte*"))


def mnist(folder: Path) -> Dataset:
    """Load MNIST from its four IDX files."""

    def read(split: str) -> LabelledClouds:
        prefix = MNIST_PREFIXES[split]
        images = _read_idx(folder, f"{prefix}-images", dimensions=3)
        labels = _read_idx(folder, f"{prefix}-labels", dimensions=1)
        with error_context(folder):
            if len(images) != len(labels):
                raise ValueError(f"holds {len(images):,} {split} images but {len(labels):,} labels")
        return _nonzero_pixels(images, labels, white=255)

    return _benchmark("mnist", GREY, read)


def _read_idx(folder: Path, stem: str, dimensions: int) -> Array:
    """Read an IDX file of bytes, which may be gzipped, under either of its usual names."""
    paths = [folder / f"{stem}{mark}idx{dimensions}-ubyte{suffix}" for mark in "-." for suffix in (".gz", "")]
    path = next(filter(Path.is_file, paths), paths[0])
    open_file = gzip.open if path.suffix == ".gz" else open
    with error_context(path), open_file(path, "rb") as file:
        if file.read(4) != bytes([0, 0, IDX_UNSIGNED_BYTE, dimensions]):
            raise ValueError(f"not an IDX file of bytes in {dimensions} dimensions")
        count, *image_shape = np.frombuffer(file.read(4 * dimensions), ">u4", dimensions).tolist()
        pixels = math.prod(image_shape)
        check_shape(count, pixels)
        size = count * pixels
        values = np.frombuffer(file.read(size), np.uint8)
        check_count(size, values.size, "bytes")
        if not size:
            raise ValueError("holds no images")
        return values.reshape(count, *image_shape)


def is_cifar10(folder: Path) -> bool:
    return (folder / "data_batch_1.bin").is_file()


def cifar10(folder: Path) -> Dataset:
    """Load the binary version of CIFAR-10, with a point for every pixel."""
    channels = ("x", "y", *COLOURS)

    def read(split: str) -> LabelledClouds:
        records = np.concatenate([_read_batch(folder / name) for name in CIFAR_BATCHES[split]])
        planes = records[:, 1:].reshape(-1, len(COLOURS), CIFAR_PIXELS)
        points = np.empty((len(records), CIFAR_PIXELS, len(channels)), dtype=np.float32)
        points[..., :2] = _grid(CIFAR_SIDE, CIFAR_SIDE)
        points[..., 2:] = planes.transpose(0, 2, 1)
        return list(points), np.take(CIFAR_CLASSES, records[:, 0])

    return _benchmark("cifar10", channels, read)


def _read_batch(path: Path) -> Array:
    """Read a file of CIFAR-10 as one row of bytes for each image."""
    with error_context(path):
        check_file(path)
        values = np.fromfile(path, np.uint8)
        labels = values[::CIFAR_RECORD]
        if values.size % CIFAR_RECORD or labels.max() >= len(CIFAR_CLASSES):
            raise ValueError("truncated, or not a batch of CIFAR-10's binary version")
        return values.reshape(-1, CIFAR_RECORD)
