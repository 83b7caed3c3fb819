"""Deep learning on point sets, from scratch on NumPy."""

import importlib
from typing import TYPE_CHECKING, Any

from minstats import fast as fast  # Importing it registers the default engine's replacements.
from minstats.core.activations import exp, gelu, leaky_relu, log, relu, sigmoid, tanh
from minstats.core.backend import to_numpy
from minstats.core.gradients import value_and_grad
from minstats.core.layers import Activation, BatchNorm, Dropout, LayerNorm, Linear, ReLU, Residual, Sequential
from minstats.core.losses import binary_cross_entropy, cross_entropy, mean_squared_error, set_softmax, softmax
from minstats.core.module import Module
from minstats.core.neighbourhood import local_statistics
from minstats.core.nets import (
    UNet,
    deepsets,
    pointnet,
    residual_block,
    resnet18,
    small_classifier,
    small_regressor,
    small_segmenter,
)
from minstats.core.op import Op, namespace, untraced
from minstats.core.optimizers import SGD, Adam, Muon, clip_gradients, warmup_cosine
from minstats.core.order import median, quantile, sort
from minstats.core.pooling import statistics
from minstats.core.searching import farthest_points, nearest_neighbours
from minstats.core.sets import Sets, broadcast, concatenate
from minstats.core.statistic import NINE, Statistic, root
from minstats.core.statsconv import Pool, StatsConv
from minstats.errors import MinstatsError, MinstatsWarning

if TYPE_CHECKING:
    from minstats import data as data
    from minstats import testing as testing
    from minstats import transforms
    from minstats.data import load_dataset, read_cloud, read_points
    from minstats.estimators import SetClassifier, SetRegressor, SetSegmenter, load
    from minstats.training.batches import Batches
    from minstats.training.loop import train
    from minstats.training.weights import load_weights, save_weights

__version__ = "0.3.0"
__all__ = [
    "NINE", "SGD", "Activation", "Adam", "BatchNorm", "Batches", "Dropout", "LayerNorm", "Linear", "MinstatsError",
    "MinstatsWarning", "Module", "Muon", "Op", "Pool", "ReLU", "Residual", "Sequential", "SetClassifier",
    "SetRegressor", "SetSegmenter", "Sets", "Statistic", "StatsConv", "UNet", "binary_cross_entropy", "broadcast",
    "clip_gradients", "concatenate", "cross_entropy", "deepsets", "exp", "farthest_points", "gelu", "leaky_relu",
    "load", "load_dataset", "load_weights", "local_statistics", "log", "mean_squared_error", "median", "namespace",
    "nearest_neighbours", "pointnet", "quantile", "read_cloud", "read_points", "relu", "residual_block", "resnet18",
    "root", "save_weights", "set_softmax", "sigmoid", "small_classifier", "small_regressor", "small_segmenter",
    "softmax", "sort", "statistics", "tanh", "to_numpy", "train", "transforms", "untraced", "value_and_grad",
    "warmup_cosine",
]  # fmt: skip

# What lies beyond the core is imported on first use, which keeps `import minstats` quick.
_LAZY_PACKAGES = ("data", "testing", "transforms")
_LAZY_NAMES = {
    "data": ("load_dataset", "read_cloud", "read_points"),
    "training.weights": ("load_weights", "save_weights"),
    "estimators": ("SetClassifier", "SetRegressor", "SetSegmenter", "load"),
    "training.loop": ("train",),
    "training.batches": ("Batches",),
}


def __getattr__(name: str) -> Any:
    if name in _LAZY_PACKAGES:
        return importlib.import_module(f"minstats.{name}")
    for module, names in _LAZY_NAMES.items():
        if name in names:
            return getattr(importlib.import_module(f"minstats.{module}"), name)
    raise AttributeError(f"module 'minstats' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
