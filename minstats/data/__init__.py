"""Files and data sets: reading points, loading data sets by name or by layout, writing labelled points.

Points are held in three containers:

Table   A file as it was read: every column by name, of any type, before any is chosen as a channel or a label.
Cloud   One set: its chosen channels as an (n, C) array, with their names and any labels of its points.
Split   Many sets with the same channels, and their labels, as `fit` takes them. A Dataset has up to three.
"""

from minstats.data.cloud import Cloud
from minstats.data.dataset import Dataset, Split
from minstats.data.layouts.scenes import cut_into_tiles
from minstats.data.load import load_dataset
from minstats.data.matching import read_for_prediction
from minstats.data.read import read_cloud, read_points
from minstats.data.shapes import make_shape_parts, make_shapes
from minstats.data.write import write_labelled_points

__all__ = [
    "Cloud",
    "Dataset",
    "Split",
    "cut_into_tiles",
    "load_dataset",
    "make_shape_parts",
    "make_shapes",
    "read_cloud",
    "read_for_prediction",
    "read_points",
    "write_labelled_points",
]
