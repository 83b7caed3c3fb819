"""The usual layers. Each takes `Sets`, or an array with one row for each set."""

import math
from typing import Any

import numpy as np

from minstats.core.activations import as_activation, identity, relu
from minstats.core.backend import Array, array_module, on_gpu
from minstats.core.linear import linear
from minstats.core.module import Module
from minstats.core.normalization import EPSILON, RunningAverages, batch_norm, layer_norm, rescale, weighted_norm
from minstats.core.op import Op, compose
from minstats.core.replacements import replaceable
from minstats.core.sets import Sets
from minstats.core.tape import array_of
from minstats.errors import MinstatsError

ALL_CHANNELS = slice(None)


def check_input(x: Any, like: Array, layer: Module) -> Any:
    """Check a layer's input against a parameter with one row for each channel, and give it that dtype."""
    if not isinstance(x, Sets) and not hasattr(x, "shape"):
        raise MinstatsError(f"{type(layer).__name__} takes an array, or sets: make them with minstats.Sets.of(clouds)")
    if isinstance(x, Sets):
        channels = x.channels
        data = x.points
    else:
        channels = x.shape[-1]
        data = x
    if channels != len(like):
        raise MinstatsError(f"{type(layer).__name__} takes {len(like)} channels, but was given {channels}")
    if on_gpu(array_of(data)) != on_gpu(array_of(like)):
        raise MinstatsError("the net and its input are on different backends: move one with .to(backend)")
    return x if x.dtype == like.dtype else x.astype(like.dtype)


def apply(function: Any, x: Any) -> Any:
    """Apply a function to every number of an array or of `Sets`."""
    return x.map(function) if isinstance(x, Sets) else function(x)


class Linear(Module):
    """The layer x @ W + b, along an array's last axis or at every point of `Sets`.

    Parameters
    ----------
    inputs, outputs : int
        The numbers of channels that go in and come out.
    rng : numpy.random.Generator
        It draws the initial weights.
    bias : bool
        Whether to add b.

    Examples
    --------
    >>> ms.Linear(3, 2, rng=np.random.default_rng(0))(np.ones((5, 3))).shape
    (5, 2)
    """

    def __init__(self, inputs: int, outputs: int, *, rng: Any, bias: bool = True) -> None:
        if not hasattr(rng, "normal"):
            raise MinstatsError(f"rng must be a generator such as numpy.random.default_rng(0), not {rng!r}")
        # ReLU halves the mean square, so a variance of 2 / inputs keeps the signal's size (He initialisation).
        self.weight = rng.normal(0, math.sqrt(2 / inputs), (inputs, outputs)).astype(np.float32)
        self.bias = np.zeros(outputs, np.float32) if bias else None

    def forward(self, x: Any, training: bool, rng: Any) -> Any:
        return linear(check_input(x, self.weight, self), self.weight, self.bias)


class Activation(Module):
    """A layer that applies one function to every number.

    Parameters
    ----------
    function : str or callable
        One of relu, leaky_relu, tanh, sigmoid and gelu by name, or any function that acts on each number alone.

    Examples
    --------
    >>> ms.Activation("sigmoid")(np.zeros(2)).tolist()
    [0.5, 0.5]
    """

    def __init__(self, function: Any) -> None:
        self.function = as_activation(function)

    def forward(self, x: Any, training: bool, rng: Any) -> Any:
        return apply(self.function, x)


class ReLU(Activation):
    """The layer max(x, 0).

    Examples
    --------
    >>> ms.ReLU()(np.array([-1.0, 2.0])).tolist()
    [0.0, 2.0]
    """

    def __init__(self) -> None:
        super().__init__(relu)


class BatchNorm(Module):
    """Standardise each channel over all points of the batch, then scale and shift it.

    Outside training it uses running averages, so that a set's output does not depend on its batch.

    Parameters
    ----------
    channels : int
        The number of channels.
    momentum : float
        How far each training batch moves the running averages toward its own mean and variance.
    activation : str or callable, optional
        It is applied after the norm.

    Examples
    --------
    >>> ms.BatchNorm(1)(np.array([[10.0], [30.0]]), training=True).round(3).tolist()
    [[-1.0], [1.0]]
    """

    buffers = ("mean", "variance")

    def __init__(self, channels: int, *, momentum: float = 0.1, activation: Any = None) -> None:
        self.activation = as_activation(activation)
        self.scale = np.ones(channels, np.float32)
        self.shift = np.zeros(channels, np.float32)
        self.mean = np.zeros(channels, np.float32)
        self.variance = np.ones(channels, np.float32)
        self.momentum = momentum

    def forward(self, x: Any, training: bool, rng: Any) -> Any:
        x = check_input(x, self.scale, self)
        if not isinstance(x, Sets):  # One row for each set.
            by_channel = x.reshape(-1, x.shape[-1]).T
            normalized = self._normalize(by_channel, training)
            return self.activation(normalized.T.reshape(x.shape))
        if x.shared is None:
            return x.holding(self._normalize(x.points, training, activation=self.activation))
        # A shared value stands for all the points of its set, and weighs as much.
        shares = (x.sizes / x.sizes.sum()).astype(x.dtype)
        weights = x.layout.xp.asarray(shares)
        first_shared = len(x.points)
        # One point has no variance to learn from. `_normalize` cannot tell that from the shared values alone.
        can_learn = training and x.points.shape[1] > 1
        shared = self._normalize(x.shared.T, can_learn, slice(first_shared, None), weights)
        points = self._normalize(x.points, training, slice(first_shared))
        return x.holding(points, shared.T).map(self.activation)

    def _normalize(
        self,
        x: Array,
        training: bool,
        channels: slice = ALL_CHANNELS,
        weights: Array | None = None,
        activation: Op = identity,
    ) -> Array:
        """Normalise some of the layer's channels, which x gives as (channels, values)."""
        scale = self.scale
        shift = self.shift
        if channels is not ALL_CHANNELS:  # Even a slice of everything would be an op on the tape.
            scale = scale[channels]
            shift = shift[channels]
        running = RunningAverages(self.mean[channels], self.variance[channels], self.momentum)
        if training and weights is not None:
            return weighted_norm(x, scale, shift, weights, running)
        if training and x.shape[1] > 1:  # One value has no variance to learn from.
            return compose(activation, batch_norm)(x, scale, shift, track=running)
        gain = scale * (running.variance + EPSILON) ** -0.5
        return compose(activation, rescale)(x, gain, shift - gain * running.mean)


class LayerNorm(Module):
    """Standardise each point over its own channels, then scale and shift each channel.

    An array has its channels along the last axis. No point depends on another, and training makes no difference.

    Parameters
    ----------
    channels : int
        The number of channels.

    Examples
    --------
    >>> ms.LayerNorm(2)(np.array([[10.0, 30.0]])).round(3).tolist()
    [[-1.0, 1.0]]
    """

    def __init__(self, channels: int) -> None:
        self.scale = np.ones(channels, np.float32)
        self.shift = np.zeros(channels, np.float32)

    def forward(self, x: Any, training: bool, rng: Any) -> Any:
        x = check_input(x, self.scale, self)
        if isinstance(x, Sets):
            rows = x.broadcast().points.T
            return x.holding(self.forward(rows, training, rng).T)
        return layer_norm(x, self.scale, self.shift)


class Dropout(Module):
    """In training, zero each value with probability `rate`, and scale the rest up to keep the mean.

    Parameters
    ----------
    rate : float
        The probability, which is at least 0 and below 1.

    Examples
    --------
    >>> ms.Dropout(0.5)(np.ones(4), training=True, rng=np.random.default_rng(0)).tolist()
    [2.0, 0.0, 0.0, 0.0]
    """

    def __init__(self, rate: float = 0.5) -> None:
        if not 0 <= rate < 1:
            raise MinstatsError(f"a dropout rate is at least 0 and below 1, not {rate}")
        self.rate = rate

    def forward(self, x: Any, training: bool, rng: Any) -> Any:
        if not training or self.rate == 0:
            return x
        if rng is None:
            raise MinstatsError("Dropout needs random numbers: call net(x, training=True, rng=rng)")

        def drop(values: Array) -> Array:
            xp = array_module(array_of(values))
            kept = xp.asarray(rng.random(values.shape) >= self.rate)
            return values * (kept.astype(values.dtype) / (1 - self.rate))

        return apply(drop, x)


class Sequential(Module):
    """Layers that are applied one after another.

    Parameters
    ----------
    *layers : Module
        Each takes the output of the one before it.

    Examples
    --------
    >>> ms.Sequential(ms.ReLU(), ms.Activation("sigmoid"))(np.array([-3.0])).tolist()
    [0.5]
    """

    def __init__(self, *layers: Module) -> None:
        self.layers = list(layers)

    @replaceable
    def forward(self, x: Any, training: bool, rng: Any) -> Any:
        for layer in self.layers:
            x = layer(x, training=training, rng=rng)
        return x


class Residual(Module):
    """The block activation(shortcut(x) + body(x)).

    Parameters
    ----------
    body : Module
        The layers whose output is added.
    shortcut : Module, optional
        It gives x the body's number of channels. Without it, x itself is added.
    activation : str, callable or None
        It is applied to the sum.

    Examples
    --------
    >>> ms.Residual(ms.ReLU())(np.array([3.0])).tolist()
    [6.0]
    """

    def __init__(self, body: Module, shortcut: Module | None = None, activation: Any = "relu") -> None:
        self.body = body
        self.shortcut = shortcut
        self.activation = as_activation(activation)

    def forward(self, x: Any, training: bool, rng: Any) -> Any:
        change = self.body(x, training=training, rng=rng)
        kept = x if self.shortcut is None else self.shortcut(x, training=training, rng=rng)
        if kept.dtype != change.dtype:
            kept = kept.astype(change.dtype)
        return apply(self.activation, change + kept)
