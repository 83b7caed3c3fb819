"""mystats: a deep learning library for sets, in plain NumPy.

A set is an array (points, channels), and a batch of sets is (sets, points, channels).
"""

from .layers import add, batch_norm, beside, convolve, cross_entropy, initialise, linear, mix, relu
from .nets import classifier, dense, global_branch, residual_block, segmenter, statsconv
from .parameters import named, new_classifier, new_dense, new_global, new_segmenter, new_statsconv, part
from .pooling import mean, median, moment, nine_statistics, ranked
from .tape import Node, op, play_back, record, value_and_grad
from .training import adam_step, batches, sgd_step, train

# Stuck on a part? Put its name here, as in ["median"], and the lessons will use the reference's in its place.
BORROW = []

__all__ = [
    "Node", "adam_step", "add", "batch_norm", "batches", "beside", "classifier", "convolve", "cross_entropy", "dense",
    "global_branch", "initialise", "linear", "mean", "median", "mix", "moment", "named", "new_classifier", "new_dense",
    "new_global", "new_segmenter", "new_statsconv", "nine_statistics", "op", "part", "play_back", "ranked", "record",
    "relu", "residual_block", "segmenter", "sgd_step", "statsconv", "train", "value_and_grad",
]  # fmt: skip
