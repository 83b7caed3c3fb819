"""Standard scores that outliers cannot spoil. Values come as (channels, points)."""

import math

import numpy as np

from minstats.core.backend import Array, array_module, on_gpu

TRIMMED = 0.005  # This share at each end of a channel is clipped before its scale is measured.
MOST_VALUES = 50_000  # A scale is measured on about so many.


def location_and_scale(values: Array) -> Array:
    """The mean and the standard deviation of each channel, as (2, channels). NaN is left out."""
    result = []
    for channel in values[:, :: math.ceil(values.shape[1] / MOST_VALUES) | 1]:
        channel = channel.astype(float)
        channel = np.sort(channel[~np.isnan(channel)]) if not np.isnan(channel).all() else np.zeros(1)
        places = np.array([TRIMMED, 1 - TRIMMED]) * (len(channel) - 1)
        clipped = channel.clip(*np.interp(places, np.arange(len(channel)), channel))
        noise = 1e-13 * abs(clipped.mean()) + 1e-300  # A channel that varies only by rounding is constant.
        result.append((clipped.mean(), next((s for s in (clipped.std(), channel.std()) if s > noise), 1.0)))
    return np.array(result).reshape(-1, 2).T


def standardize(values: Array, scaling: Array, tail: float) -> Array:
    """z = (x - location) / scale. What lies beyond `tail` grows only as log(1 + excess)."""
    xp = array_module(values)
    location, scale = xp.asarray(scaling[:, :, None].astype(values.dtype))
    z = values - location
    z /= scale
    if on_gpu(z):  # Looking for the few such values would mean waiting for the device.
        return z.clip(-tail, tail) + xp.sign(z) * xp.log(1 + (abs(z) - tail).clip(0))
    far = (z > tail) | (z < -tail)
    z[far] = np.sign(z[far]) * (tail + np.log1p(abs(z[far]) - tail))
    return z
