"""The StatsConv layer. Equation numbers are the paper's."""

from typing import Any

import numpy as np

from minstats.core.activations import as_activation, identity
from minstats.core.backend import Array
from minstats.core.layers import BatchNorm, Linear, check_input
from minstats.core.module import Module
from minstats.core.pooling import pool
from minstats.core.replacements import replaceable
from minstats.core.roots import soft_root
from minstats.core.sets import Sets, broadcast
from minstats.core.statistic import Moment, as_statistics
from minstats.errors import MinstatsError


class PoolingLayer(Module):
    """A layer that takes statistics of whole sets. In a built-in net, points affect one another only through `pool`."""

    # To label a large cloud in parts, a copy of the layer gets a `pool` that gives the same statistics for every part.
    pool = staticmethod(pool)


class StatsConv(PoolingLayer):
    """The layer that tells each point the statistics of its whole set.

    It has two branches. The per-point branch x' treats each point alone. The global branch g sees the set only through
    its statistics s_i, and mixes them with the learned weights w_i. The numbers are those of the paper's equations.

        g  = sum_i w_i act(s_i @ W_g + b_g)     (4, 5)    combine="reduce" gives g, one row for each set
        x' = act(x @ W + b)                     (6)
        y  = [x', g]                            (7)       combine="cat": each is half of the output
        y  = x' + g                             (8)       combine="sum"

    Parameters
    ----------
    inputs, outputs : int
        The numbers of channels that go in and come out.
    combine : {"cat", "sum", "reduce"}
        How the two branches make the output, as above.
    rng : numpy.random.Generator
        It draws the initial weights.
    statistics : str, callable or list, optional
        The statistics, by name or as functions. By default they are the nine of `NINE`.
    activation : str, callable or None
        It is `act` in the equations.
    norm : bool
        Whether to add a `BatchNorm`. "cat" normalises the per-point branch before its activation, and "sum" normalises
        y. Normalising the global branch alone makes deep nets fail, so "reduce" has no norm.
    activate_points : bool
        False leaves the activation out of (6), for a residual block to apply after its addition.
    roots : bool
        Whether moment k enters (4) as its k-th root, which is on the scale of the data. The paper takes no roots, and
        a few wild values then give high moments that drown all else.

    Examples
    --------
    >>> ms.StatsConv(3, 8, rng=np.random.default_rng(0))(ms.Sets.of([np.ones((2, 3)), np.ones((5, 3))]))
    Sets(2 sets, 7 points, 8 channels, float32)
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        combine: str = "cat",
        *,
        rng: Any,
        statistics: Any = None,
        activation: Any = "relu",
        norm: bool = False,
        activate_points: bool = True,
        roots: bool = False,
    ) -> None:
        if combine not in ("cat", "sum", "reduce"):
            raise MinstatsError(f"unknown combine {combine!r}: choose cat, sum or reduce")
        if outputs < (2 if combine == "cat" else 1):
            raise MinstatsError(f"a {combine} StatsConv cannot have {outputs} output channels")
        self.combine = combine
        self.statistics = as_statistics(statistics)
        self.roots = roots
        self.activation = as_activation(activation)
        self.point_activation = self.activation if activate_points else identity

        global_width = outputs // 2 if combine == "cat" else outputs
        point_width = outputs - global_width if combine == "cat" else outputs
        self.per_set = Linear(inputs, global_width, rng=rng)
        # With b_g = 0, a vanishing moment would sit on ReLU's kink, where rounding decides the gradient.
        self.per_set.bias = np.full(global_width, 0.05, np.float32)
        self.mix = np.full(len(self.statistics), 1 / len(self.statistics), np.float32)

        self.per_point = self.norm = None
        if combine != "reduce":
            # A norm straight after the product would subtract its bias again.
            self.per_point = Linear(inputs, point_width, rng=rng, bias=not (norm and combine == "cat"))
            if norm:
                self.norm = BatchNorm(point_width, activation=self.point_activation if combine == "cat" else None)

    @replaceable
    def global_branch(self, statistics: Array) -> Array:
        """g (sets, width) from the statistics (sets, statistics, channels)."""
        return self.mix @ self.activation(self.per_set(statistics))

    def forward(self, x: Sets, training: bool, rng: Any) -> Any:
        x = check_input(x, self.per_set.weight, self)
        statistics = self.pool(x, self.statistics)
        if self.roots:
            # A column with a row for each statistic, which broadcasts over the channels.
            orders = [[s.k if isinstance(s, Moment) else 1] for s in self.statistics]
            statistics = soft_root(statistics, k=x.layout.xp.asarray(np.array(orders, x.dtype)))
        g = self.global_branch(statistics)
        if self.per_point is None:
            return g
        z = self.per_point(x)
        if self.combine == "cat":
            own = self.norm(z, training) if self.norm else z.map(self.point_activation)
            return x.holding(own.points, shared=g)  # g is the same for all of a set's points: keep it once.
        y = z.map(self.point_activation) + broadcast(g, x)
        return self.norm(y, training) if self.norm else y


class Pool(PoolingLayer):
    """Plain pooling: the chosen statistics of every channel, side by side in one row for each set.

    Parameters
    ----------
    statistics : str, callable or list, optional
        The statistics, by name or as functions. By default they are the nine of `NINE`.

    Examples
    --------
    >>> ms.Pool("min,max")(ms.Sets.of([np.array([[4.0], [1.0], [2.0], [9.0]])])).tolist()
    [[1.0, 9.0]]
    """

    def __init__(self, statistics: Any = None) -> None:
        self.statistics = as_statistics(statistics)

    def forward(self, x: Sets, training: bool, rng: Any) -> Array:
        return self.pool(x, self.statistics).reshape(len(x), -1)
