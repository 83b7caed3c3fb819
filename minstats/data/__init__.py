"""Files and data sets: reading points, loading data sets by name or by layout, writing labelled points."""

from minstats.data.cloud import Cloud
from minstats.data.columns.matching import read_for_prediction
from minstats.data.columns.schema import Schema
from minstats.data.dataset import Dataset, Split
from minstats.data.load import load_dataset
from minstats.data.named.shapes import make_shape_parts, make_shapes
from minstats.data.read import read_cloud, read_points
from minstats.data.tiles import cut_into_tiles
from minstats.data.write import write_labelled_points

__all__ = [
    "Cloud",
    "Dataset",
    "Schema",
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
