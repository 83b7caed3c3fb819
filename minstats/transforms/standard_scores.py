"""Standard scores that outliers cannot spoil. Values come as (channels, points)."""

import math

import numpy as np

from minstats.core.backend import Array, array_module, on_gpu

CLIPPED_SHARE = 0.005  # This share at each end of a channel is clipped before its scale is measured.
MOST_MEASURED_VALUES = 50_000  # A scale is measured on about so many.
ROUNDING_NOISE = 1e-13  # A channel that varies by less than this share of its mean is constant.
UNDERFLOW_NOISE = 1e-300  # So is one that varies by less than this, even if its mean is 0.


def location_and_scale(values: Array) -> Array:
    """Return the mean and the standard deviation of each channel, as (2, channels). NaN is left out."""
    stride = math.ceil(values.shape[1] / MOST_MEASURED_VALUES)
    stride |= 1  # An odd stride does not fall into step with sets of an even size.
    pairs = [clipped_mean_and_deviation(channel) for channel in values[:, ::stride]]
    return np.array(pairs).reshape(-1, 2).T


def clipped_mean_and_deviation(channel: Array) -> tuple[float, float]:
    """Measure one channel with its outermost values clipped. A constant channel gets the deviation 1."""
    known = np.sort(channel[~np.isnan(channel)].astype(float))
    if not known.size:
        return 0.0, 1.0
    # These are two quantiles. The values are sorted already, which np.quantile could not make use of.
    places = np.array([CLIPPED_SHARE, 1 - CLIPPED_SHARE]) * (known.size - 1)
    low, high = np.interp(places, np.arange(known.size), known)
    clipped = known.clip(low, high)
    mean = clipped.mean()
    noise = ROUNDING_NOISE * abs(mean) + UNDERFLOW_NOISE
    for deviation in (clipped.std(), known.std()):  # Clipping may leave nothing of a channel that is seldom set.
        if deviation > noise:
            return mean, deviation
    return mean, 1.0


def standardize(values: Array, scaling: Array, tail: float) -> Array:
    """Return z = (x - location) / scale. What lies beyond `tail` grows only as log(1 + excess)."""
    xp = array_module(values)
    location, scale = xp.asarray(scaling[:, :, None].astype(values.dtype))
    z = values - location
    z /= scale
    if on_gpu(z):  # Looking for the few such values would mean waiting for the device.
        excess = (abs(z) - tail).clip(0)
        return z.clip(-tail, tail) + xp.sign(z) * xp.log(1 + excess)
    is_far = (z > tail) | (z < -tail)
    far = z[is_far]
    excess = abs(far) - tail
    z[is_far] = np.sign(far) * (tail + np.log1p(excess))
    return z
