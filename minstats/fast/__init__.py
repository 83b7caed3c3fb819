"""Quicker equivalents of the core's functions, which the default engine uses. No equation depends on anything here.

Importing a module registers its replacements:

    batched         `pool`, through `one_pass`, which has `power_sums` and `ranks` on the CPU and `gpu` on a GPU
    products        the per-point matrix product, and sums over each set
    global_branch   the global branch of a StatsConv with ReLU, as one op
    wide_layer      Linear, BatchNorm, ReLU and pooling together, with the norm folded into the weights
    norms           batch normalisation, alone or fused with ReLU
    elementwise     ReLU, addition and concatenation
    cross_entropy   the softmax loss
    kd_tree         the statistics of neighbourhoods
    steps           threads for a whole step, and one copy of all its gradients

They are built on `blocks` that fit the cache, `buffers` that are used again, and `threads`.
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
