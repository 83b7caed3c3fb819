"""The steps from a cloud to a net's input, and the random changes of training.

A pipeline is a `Compose` of steps. Each step takes `Clouds`, which are many clouds packed side by side, and gives new
ones. `minstats.Batches` draws training batches through a pipeline.
"""

from minstats.transforms.augmentations import Clutter, Jitter, RandomResample, RandomShift, UnevenDensity
from minstats.transforms.cleaning import MissingReturns, Sort, Strays
from minstats.transforms.clouds import Clouds
from minstats.transforms.compose import Compose
from minstats.transforms.linear_maps import RandomMirror, RandomRotate, RandomScale, RandomStretch, RandomTilt
from minstats.transforms.neighbourhoods import Neighbourhoods
from minstats.transforms.orientation import Distance, HideCoordinates, PrincipalAxes
from minstats.transforms.sampling import RarePoints, Sample
from minstats.transforms.scaling import Count, LogScale, Standardize, UnitSphere, WithinCategory
from minstats.transforms.transform import Transform

__all__ = [
    "Clouds", "Clutter", "Compose", "Count", "Distance", "HideCoordinates", "Jitter", "LogScale",
    "MissingReturns", "Neighbourhoods", "PrincipalAxes", "RandomMirror", "RandomResample", "RandomRotate",
    "RandomScale", "RandomShift", "RandomStretch", "RandomTilt", "RarePoints", "Sample", "Sort", "Standardize",
    "Strays", "Transform", "UnevenDensity", "UnitSphere", "WithinCategory",
]  # fmt: skip
