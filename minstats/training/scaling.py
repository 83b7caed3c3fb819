"""Bringing each channel to a scale that a net can learn from."""

import numpy as np

from minstats.core.backend import Array

TAIL = 6  # Beyond this many standard deviations values are compressed, so that moment 6 stays in range.
HEAVY = 10  # A tail is heavy if it reaches this many interquartile ranges. A normal one reaches 2, an exponential 4.


def location_and_scale(values: Array) -> Array:
    """The mean and standard deviation of each column, which a few outliers cannot dominate."""
    result = []
    for column in values.T:
        column = column[~np.isnan(column)] if not np.isnan(column).all() else np.zeros(1)
        clipped = column.clip(*np.quantile(column, [0.005, 0.995]))
        noise = 1e-13 * abs(clipped.mean()) + 1e-300  # A channel that varies only by rounding is constant.
        result.append((clipped.mean(), next((s for s in (clipped.std(), column.std()) if s > noise), 1.0)))
    return np.array(result).reshape(-1, 2).T


def standardize(values: Array, location: Array, scale: Array) -> Array:
    return compress_tails((values - location) / scale)


def compress_tails(z: Array) -> Array:
    if z.size and np.abs(z).max() > TAIL:
        inside = z.clip(-TAIL, TAIL)
        z = inside + np.sign(z) * np.log1p(np.abs(z - inside))
    return z


def log_scaling(column: Array) -> tuple[float, float] | None:
    """For a heavy-tailed column, the origin and unit of asinh((x - origin) / unit), a logarithm that takes any sign.

    Standardised as it is, such a column would have nearly all its values at one spot.
    """
    values = np.unique(column)  # Distinct values, since a column that is mostly 0 has no interquartile range.
    if len(values) < 20:
        return None
    low, first, median, third, high = np.quantile(values, [0.005, 0.25, 0.5, 0.75, 0.995], method="nearest")
    below, above = median - low > HEAVY * (third - first), high - median > HEAVY * (third - first)
    if not (below or above):
        return None
    origin = median if below and above else low if above else high
    return float(origin), float(np.quantile(abs(values - origin), 0.1))
