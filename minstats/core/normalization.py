"""Batch normalisation of a (channels, values) array, and layer normalisation along an array's last axis."""

from dataclasses import dataclass

from minstats.core.backend import Array
from minstats.core.op import Op, untraced
from minstats.core.tape import Backward, unbroadcast

EPSILON = 1e-5


@dataclass
class RunningAverages:
    """A norm's running mean and variance. The call track(mean, variance) moves them toward a batch's, in place."""

    mean: Array
    variance: Array
    momentum: float

    def __call__(self, mean: Array, variance: Array) -> None:
        self.mean += self.momentum * (mean - self.mean)
        self.variance += self.momentum * (variance - self.variance)


def weighted_norm(x: Array, scale: Array, shift: Array, weights: Array, track: RunningAverages) -> Array:
    """y = scale (x - mean) / sqrt(variance + epsilon) + shift. The weights of the values sum to 1."""
    mean = (x * weights).sum(axis=1)
    c = x - mean[:, None]
    variance = (c * c * weights).sum(axis=1)
    track(untraced(mean), untraced(variance))
    return c * (scale * (variance + EPSILON) ** -0.5)[:, None] + shift[:, None]


@Op
def batch_norm(x: Array, scale: Array, shift: Array, *, track: RunningAverages) -> Array:
    """Standardise each channel of x over its values, which weigh equally, and then scale and shift it."""
    return weighted_norm(x, scale, shift, 1 / x.shape[1], track)


@batch_norm.explicit
def batch_norm_explicit(x: Array, scale: Array, shift: Array, *, track: RunningAverages) -> tuple[Array, Backward]:
    """With c = x - mean and r = 1 / sqrt(variance + epsilon), y = scale r c + shift.

    x_i reaches the loss through its own c_i, through the mean (1/n), and through the variance (2 c_i / n,
    and dr/dvariance = -r^3 / 2). With the upstream gradient g, the three paths give

        dx = scale r (g - mean(g) - c r^2 mean(g c)),    dscale = r sum(g c),    dshift = sum(g).
    """

    def mean(a: Array) -> Array:
        return a.mean(axis=1, keepdims=True)

    def backward(g: Array) -> tuple[Array, ...]:
        c = x - mean(x)
        r = (mean(c * c) + EPSILON) ** -0.5
        dx = scale[:, None] * r * (g - mean(g) - c * r**2 * mean(g * c))
        return dx, (r * g * c).sum(axis=1), g.sum(axis=1)

    return batch_norm.definition(x, scale, shift, track=track), backward


@Op
def rescale(x: Array, gain: Array, offset: Array) -> Array:
    """y = gain x + offset for each channel: all that is left once the mean and variance are fixed."""
    return x * gain[:, None] + offset[:, None]


@rescale.explicit
def rescale_explicit(x: Array, gain: Array, offset: Array) -> tuple[Array, Backward]:
    """dx = gain g,    dgain = sum(g x),    doffset = sum(g)."""
    return rescale.definition(x, gain, offset), lambda g: (g * gain[:, None], (g * x).sum(axis=1), g.sum(axis=1))


def standardized_rows(x: Array) -> tuple[Array, Array]:
    """u = r (x - mean) along the last axis, and r = 1 / sqrt(variance + epsilon)."""
    c = x - x.mean(axis=-1, keepdims=True)
    r = ((c * c).mean(axis=-1, keepdims=True) + EPSILON) ** -0.5
    return r * c, r


@Op
def layer_norm(x: Array, scale: Array, shift: Array) -> Array:
    """y = scale u + shift, where u is x standardised along its last axis."""
    u, _ = standardized_rows(x)
    return u * scale + shift


@layer_norm.explicit
def layer_norm_explicit(x: Array, scale: Array, shift: Array) -> tuple[Array, Backward]:
    """The gradient at u is h = scale g. From there x has the same three paths as in `batch_norm`:

    dx = r (h - mean(h) - u mean(h u)),    dscale = sum(g u),    dshift = sum(g).
    """
    u, r = standardized_rows(x)

    def backward(g: Array) -> tuple[Array, ...]:
        h = g * scale
        dx = r * (h - h.mean(axis=-1, keepdims=True) - u * (h * u).mean(axis=-1, keepdims=True))
        return dx, unbroadcast(g * u, scale.shape), unbroadcast(g, shift.shape)

    return u * scale + shift, backward
