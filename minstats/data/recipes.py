"""The estimator settings that each known data set trains with, unless the user gives others."""

from typing import Any

RECIPES: dict[str, dict[str, Any]] = {
    "shapes": {"points": 256, "up": "z", "normalize": "shape", "epochs": 15},
    "shape-parts": {"points": 256, "up": "z", "normalize": "shape"},
    "digits": {"points": 64, "up": "y", "normalize": "none"},
    "mnist": {"points": 160, "up": "y", "normalize": "shape"},
    "cifar10": {"points": 512, "up": "y", "normalize": "none"},
    "modelnet10": {"points": 256, "up": "z", "normalize": "shape"},
    "modelnet40": {"points": 256, "up": "z", "normalize": "shape"},
    "shapenet_part": {"points": 256, "up": "y", "normalize": "shape"},
}
