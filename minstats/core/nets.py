"""Whole nets. Each is built as net(channels, outputs, rng=rng), with options by keyword.

A classifier gives an array (sets, outputs). A segmenter gives `Sets` with `outputs` channels.
"""

from itertools import pairwise
from typing import Any

from minstats.core.layers import BatchNorm, Dropout, Linear, ReLU, Residual, Sequential
from minstats.core.module import Module
from minstats.core.sets import Sets
from minstats.core.statistic import as_statistics
from minstats.core.statsconv import Pool, StatsConv

# A norm cancels the scale of the weights before it, so smaller ones have a higher effective learning rate.
SCALE_BEFORE_NORM = 0.25
# The lower levels of a U-Net start with this small a scale, so at first the skip connections carry the signal.
LOWER_LEVEL_SCALE = 0.05


class SplitLinear(Module):
    """A linear shortcut between "cat" layers.

    The second half of its output comes only from the second half of its input. If that is shared, it stays shared.
    """

    def __init__(self, inputs: int, outputs: int, *, rng: Any) -> None:
        self.per_point = Linear(inputs, outputs - outputs // 2, rng=rng, bias=False)
        self.per_set = Linear(inputs // 2, outputs // 2, rng=rng, bias=False)

    def forward(self, x: Sets) -> Sets:
        points = self.per_point(x).points
        half = len(self.per_set.weight)
        if x.shared is not None and x.shared.shape[1] == half:
            return x.holding(points, self.per_set(x.shared))
        # The input did not come from a "cat" layer, so its second half may differ from point to point.
        second_half = x.holding(x.broadcast().points[x.channels - half :])
        return x.holding(points).join(self.per_set(second_half))


def normed_layer(
    inputs: int, outputs: int, combine: str, *, scale: float = 1, mix: float = 1, **options: Any
) -> StatsConv:
    """Build a StatsConv with a norm. `scale` and `mix` are the initial scales of the norm and the global branch."""
    layer = StatsConv(inputs, outputs, combine, norm=True, **options)
    assert layer.norm and layer.per_point
    layer.norm.scale *= scale
    layer.mix *= mix
    layer.per_point.weight *= SCALE_BEFORE_NORM
    if combine == "sum":  # The global branch then comes before the norm too.
        for parameter in layer.per_set.parameters().values():
            parameter *= SCALE_BEFORE_NORM
    return layer


def residual_block(inputs: int, outputs: int, combine: str = "cat", *, rng: Any, statistics: Any = None) -> Residual:
    """Build a `Residual` block of two StatsConv layers.

    The second layer's output starts at zero, so at first only the shortcut acts.

    Parameters
    ----------
    inputs, outputs : int
        The numbers of channels that go in and come out.
    combine, statistics
        They are passed to each `StatsConv`.
    rng : numpy.random.Generator
        It draws the initial weights.

    Examples
    --------
    >>> ms.residual_block(3, 8, rng=np.random.default_rng(0))(ms.Sets.of([np.ones((2, 3)), np.ones((5, 3))])).channels
    8
    """
    options = {"rng": rng, "statistics": statistics}
    first = normed_layer(inputs, outputs, combine, **options)
    if combine == "cat":  # The norm covers only the per-point half, so the global half starts at zero through `mix`.
        second = normed_layer(outputs, outputs, combine, scale=0, mix=0, activate_points=False, **options)
    else:
        second = normed_layer(outputs, outputs, combine, scale=0, activate_points=True, **options)
    body = Sequential(first, second)
    if inputs == outputs:
        return Residual(body)
    if combine == "cat":
        return Residual(body, SplitLinear(inputs, outputs, rng=rng))
    return Residual(body, Linear(inputs, outputs, rng=rng))


def output_layer(inputs: int, outputs: int, rng: Any, scale: float = 0.1) -> Linear:
    """Build a net's last layer. A small scale gives nearly uniform predictions, and a large one a larger gradient."""
    layer = Linear(inputs, outputs, rng=rng)
    layer.weight *= scale
    return layer


def dense(widths: list[int], rng: Any) -> list[Module]:
    """Build Linear, BatchNorm and ReLU from each width to the next."""
    layers: list[Module] = []
    for a, b in pairwise(widths):
        layers += [Linear(a, b, rng=rng, bias=False), BatchNorm(b, activation="relu")]
    return layers


def resnet18(
    channels: int, outputs: int, *, rng: Any, width: int = 64, combine: str = "cat", statistics: Any = None
) -> Module:
    """Build the paper's classifier.

    It begins with one StatsConv. Four stages of two residual blocks follow, which are 1, 2, 4 and 8 times `width` wide.
    It ends in a StatsConv with `combine="reduce"`, a `BatchNorm` and a linear layer.

    Parameters
    ----------
    channels, outputs : int
        The number of channels of a point, and of numbers to predict.
    rng : numpy.random.Generator
        It draws the initial weights.
    width : int
        The width of the first layer. The others are multiples of it.
    combine, statistics
        They are passed to each `StatsConv`.

    Examples
    --------
    >>> net = ms.resnet18(3, 10, rng=np.random.default_rng(0), width=4)
    >>> net(ms.Sets.of([np.ones((2, 3)), np.ones((5, 3))])).shape
    (2, 10)
    """
    options = {"rng": rng, "statistics": statistics}
    widths = [width * factor for factor in (1, 1, 1, 2, 2, 4, 4, 8, 8)]  # The first layer, then each block.
    features = widths[-1]
    return Sequential(
        normed_layer(channels, width, combine, **options),
        *(residual_block(a, b, combine, **options) for a, b in pairwise(widths)),
        StatsConv(features, features, "reduce", **options),
        BatchNorm(features),  # At first g is nearly the same for every set, and SGD is slow to find the differences.
        output_layer(features, outputs, rng, scale=0.5),
    )


class UNet(Module):
    """The paper's segmenter, which gives an output for each point.

    Each level has two StatsConv layers, and is twice as wide as the one before. After a bottleneck, the decoder goes
    back up through the levels, and joins each one's earlier output to its input. No points are dropped between levels,
    since the result would then depend on their order.

    Parameters
    ----------
    channels, outputs : int
        The number of channels of a point, and of numbers to predict.
    rng : numpy.random.Generator
        It draws the initial weights.
    width : int
        The width of the first layer. The others are multiples of it.
    combine, statistics, roots
        They are passed to each `StatsConv`.
    levels : int
        The number of times that the width doubles.

    Examples
    --------
    >>> net = ms.UNet(3, 10, rng=np.random.default_rng(0), width=4)
    >>> net(ms.Sets.of([np.ones((2, 3)), np.ones((5, 3))]))
    Sets(2 sets, 7 points, 10 channels, float32)
    """

    def __init__(
        self,
        channels: int,
        outputs: int,
        *,
        rng: Any,
        width: int = 32,
        combine: str = "cat",
        statistics: Any = None,
        levels: int = 4,
        roots: bool = False,
    ) -> None:
        # Untrained, a global branch is only noise, so it starts at 0.
        options = {"rng": rng, "statistics": statistics, "roots": roots, "mix": 0}

        def level(a: int, b: int, scale: float = 1) -> Module:
            first = normed_layer(a, b, combine, **options)
            return Sequential(first, normed_layer(b, b, combine, scale=scale, **options))

        widths = [width * 2**i for i in range(levels + 1)]
        self.encoder = [level(a, b) for a, b in pairwise([channels, *widths[:-1]])]
        self.bottleneck = level(widths[-2], widths[-1], LOWER_LEVEL_SCALE)
        self.decoder = []
        for below, own in pairwise(reversed(widths)):
            scale = 1 if own == width else LOWER_LEVEL_SCALE
            self.decoder.append(level(below + own, own, scale))
        self.head = output_layer(width, outputs, rng, scale=1)

    def forward(self, x: Sets, training: bool, rng: Any) -> Any:
        skips = []
        for level in self.encoder:
            x = level(x, training=training, rng=rng)
            skips.append(x)
        x = self.bottleneck(x, training=training, rng=rng)
        for level in self.decoder:
            x = level(x.join(skips.pop()), training=training, rng=rng)
        return self.head(x)


def small_trunk(
    channels: int, width: int, combine: str, rng: Any, statistics: Any, roots: bool
) -> tuple[list[Module], int]:
    """Build two StatsConv layers, a wide per-point layer and pooling, and count the numbers they give for a set."""
    options = {"rng": rng, "statistics": statistics, "roots": roots, "mix": 0}
    # Most of the cost is in the wide layer, so it gets only the two cheapest statistics, if they were chosen.
    chosen = as_statistics(statistics)
    cheapest = [statistic for statistic in chosen if statistic.name in ("mean", "max")]
    pooling = Pool(cheapest or chosen)
    layers = [
        normed_layer(channels, width, combine, **options),
        normed_layer(width, 2 * width, combine, **options),
        *dense([2 * width, 4 * width], rng),
        pooling,
    ]
    return layers, 4 * width * len(pooling.statistics)


def small_classifier(
    channels: int,
    outputs: int,
    *,
    rng: Any,
    width: int = 64,
    combine: str = "cat",
    statistics: Any = None,
    roots: bool = False,
) -> Module:
    """Build the default net for giving each set a label.

    Two StatsConv layers and a layer that treats each point alone are 1, 2 and 4 times `width` wide. The mean and the
    max of the last one go through a hidden layer to the output.

    Parameters
    ----------
    channels, outputs : int
        The number of channels of a point, and of numbers to predict.
    rng : numpy.random.Generator
        It draws the initial weights.
    width : int
        The width of the first layer. The others are multiples of it.
    combine, statistics, roots
        They are passed to each `StatsConv`. The estimators build this net with `roots=True`.

    Examples
    --------
    >>> net = ms.small_classifier(3, 10, rng=np.random.default_rng(0), width=4)
    >>> net(ms.Sets.of([np.ones((2, 3)), np.ones((5, 3))])).shape
    (2, 10)
    """
    trunk, features = small_trunk(channels, width, combine, rng, statistics, roots)
    hidden = dense([features, 4 * width], rng)
    return Sequential(*trunk, *hidden, Dropout(0.2), output_layer(4 * width, outputs, rng))


def small_regressor(
    channels: int,
    outputs: int,
    *,
    rng: Any,
    width: int = 64,
    combine: str = "cat",
    statistics: Any = None,
    roots: bool = False,
) -> Module:
    """Build the default net for giving each set a number.

    It is `small_classifier` with no `BatchNorm` or `Dropout` after the pooling, where they would only add noise.

    Parameters
    ----------
    channels, outputs : int
        The number of channels of a point, and of numbers to predict.
    rng : numpy.random.Generator
        It draws the initial weights.
    width : int
        The width of the first layer. The others are multiples of it.
    combine, statistics, roots
        They are passed to each `StatsConv`. The estimators build this net with `roots=True`.

    Examples
    --------
    >>> net = ms.small_regressor(3, 10, rng=np.random.default_rng(0), width=4)
    >>> net(ms.Sets.of([np.ones((2, 3)), np.ones((5, 3))])).shape
    (2, 10)
    """
    trunk, features = small_trunk(channels, width, combine, rng, statistics, roots)
    return Sequential(*trunk, Linear(features, 4 * width, rng=rng), ReLU(), output_layer(4 * width, outputs, rng))


def small_segmenter(
    channels: int,
    outputs: int,
    *,
    rng: Any,
    width: int = 64,
    combine: str = "cat",
    statistics: Any = None,
    roots: bool = False,
) -> Module:
    """Build the default net for giving each point a label. It is a `UNet` of one level.

    Parameters
    ----------
    channels, outputs : int
        The number of channels of a point, and of numbers to predict.
    rng : numpy.random.Generator
        It draws the initial weights.
    width : int
        The width of the first layer. The others are multiples of it.
    combine, statistics, roots
        They are passed to each `StatsConv`. The estimators build this net with `roots=True`.

    Examples
    --------
    >>> net = ms.small_segmenter(3, 10, rng=np.random.default_rng(0), width=4)
    >>> net(ms.Sets.of([np.ones((2, 3)), np.ones((5, 3))]))
    Sets(2 sets, 7 points, 10 channels, float32)
    """
    return UNet(channels, outputs, rng=rng, width=width, combine=combine, statistics=statistics, levels=1, roots=roots)


def pointnet(channels: int, outputs: int, *, rng: Any, width: int = 64) -> Module:
    """Build PointNet (Qi et al., 2017), without its transform nets.

    Some layers treat each point alone. The max over the points then goes through dense layers to the output.

    Parameters
    ----------
    channels, outputs : int
        The number of channels of a point, and of numbers to predict.
    rng : numpy.random.Generator
        It draws the initial weights.
    width : int
        The width of the first layer. The others are multiples of it.

    Examples
    --------
    >>> net = ms.pointnet(3, 10, rng=np.random.default_rng(0), width=4)
    >>> net(ms.Sets.of([np.ones((2, 3)), np.ones((5, 3))])).shape
    (2, 10)
    """
    return Sequential(
        *dense([channels, width, width, width, 2 * width, 16 * width], rng),
        Pool("max"),
        *dense([16 * width, 8 * width, 4 * width], rng),
        Dropout(0.3),
        output_layer(4 * width, outputs, rng),
    )


def deepsets(channels: int, outputs: int, *, rng: Any, width: int = 64, statistics: Any = "sum") -> Module:
    """Build DeepSets (Zaheer et al., 2017).

    Some layers treat each point alone. The sum over the points then goes through dense layers to the output.

    Parameters
    ----------
    channels, outputs : int
        The number of channels of a point, and of numbers to predict.
    rng : numpy.random.Generator
        It draws the initial weights.
    width : int
        The width of the first layer. The others are multiples of it.
    statistics : str, callable or list
        They take the place of the sum.

    Examples
    --------
    >>> net = ms.deepsets(3, 10, rng=np.random.default_rng(0), width=4)
    >>> net(ms.Sets.of([np.ones((2, 3)), np.ones((5, 3))])).shape
    (2, 10)
    """
    pooling = Pool(statistics)
    features = 4 * width * len(pooling.statistics)
    return Sequential(
        *dense([channels, width, 2 * width, 4 * width], rng),
        pooling,
        *dense([features, 4 * width, 2 * width], rng),
        output_layer(2 * width, outputs, rng),
    )
