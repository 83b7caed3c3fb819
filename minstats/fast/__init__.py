"""Quicker equivalents of the core's functions, which the default engine uses. No equation depends on anything here.

Importing a module registers its replacements.
"""

from minstats.fast import (
    arithmetic,
    batched,
    cross_entropy,
    elementwise,
    gathering,
    global_branch,
    kd_tree,
    matrices,
    norms,
    products,
    reductions,
    rows,
    searching,
    steps,
    wide_layer,
)

__all__ = [
    "arithmetic",
    "batched",
    "cross_entropy",
    "elementwise",
    "gathering",
    "global_branch",
    "kd_tree",
    "matrices",
    "norms",
    "products",
    "reductions",
    "rows",
    "searching",
    "steps",
    "wide_layer",
]
