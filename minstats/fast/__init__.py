"""Quicker equivalents of the core's functions, which the default engine uses. No equation depends on anything here.

Importing a module registers its replacements.
"""

from minstats.fast import (
    batched,
    cross_entropy,
    elementwise,
    global_branch,
    kd_tree,
    norms,
    products,
    steps,
    wide_layer,
)

__all__ = [
    "batched",
    "cross_entropy",
    "elementwise",
    "global_branch",
    "kd_tree",
    "norms",
    "products",
    "steps",
    "wide_layer",
]
