"""The estimator settings that each known data set trains with, unless the user gives others."""

from typing import Any

MODELNET = {"up": "z", "normalize": "shape", "augment": "auto,mirror,stretch"}
RECIPES: dict[str, dict[str, Any]] = {
    "shapes": {"up": "z", "normalize": "shape", "epochs": 10},
    "shape-parts": {"points": 256, "up": "z", "normalize": "shape"},
    "digits": {"points": 64, "up": "y", "normalize": "none"},
    "mnist": {"points": 160, "up": "y", "normalize": "shape", "epochs": 4},
    "cifar10": {"points": 512, "up": "y", "normalize": "none", "augment": "resample,mirror"},
    "modelnet10": MODELNET,
    "modelnet40": MODELNET,
    "shapenet_part": {"points": 192, "up": "y", "normalize": "shape", "epochs": 15},
}
