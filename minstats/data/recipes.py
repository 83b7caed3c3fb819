"""The estimator settings that each known data set trains with, unless the user gives others."""

from typing import Any

RECIPES: dict[str, dict[str, Any]] = {
    "shapes": {"points": 256, "up": "z"},
    "shape-parts": {"points": 256, "up": "z"},
    "digits": {"points": 64, "up": "y"},
    "mnist": {"points": 160, "up": "y"},
    "cifar10": {"points": 512, "up": "y"},
    "modelnet10": {"points": 256, "up": "z"},
    "modelnet40": {"points": 256, "up": "z"},
    "shapenet_part": {"points": 512, "up": "y"},
}
