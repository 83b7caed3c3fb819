"""`modelnet40_normal_resampled`: CLASS/NAME.txt with points and normals, and lists that give the splits."""

from dataclasses import replace
from pathlib import Path

from minstats.data.columns.channels import NORMALS, XYZ
from minstats.data.dataset import Dataset, Options
from minstats.data.layouts.folders import from_files
from minstats.data.read import read_list
from minstats.errors import MinstatsError


def list_prefix(folder: Path) -> str | None:
    """Return how a folder's lists are named. Where it has both ModelNet40's and ModelNet10's, the larger wins."""
    return next((name for name in ("modelnet40", "modelnet10") if (folder / f"{name}_train.txt").is_file()), None)


def resampled(folder: Path, options: Options) -> Dataset:
    """Load the shapes that the lists name. The shape airplane_0001 is the file airplane/airplane_0001.txt."""
    splits = {}
    for split in ("train", "test"):
        path = folder / f"{list_prefix(folder)}_{split}.txt"
        names = read_list(path)
        not_plain = [name for name in names if Path(name).name != name or name.startswith(".")]
        if not_plain or not names:  # A path could lead out of the folder.
            raise MinstatsError(f"{path}: must list shapes by name, one a line, such as airplane_0001")
        splits[split] = [folder / name.rpartition("_")[0] / f"{name}.txt" for name in names]
    dataset = from_files(folder, splits, replace(options, columns=options.columns or (*XYZ, *NORMALS)))
    return replace(dataset, recipe={"up": "y"})
