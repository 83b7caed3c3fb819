"""Theorem 1's constant, from the population's closed forms. No sample is drawn, and no layer is run."""

from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.core.statistic import Moment, Quantile, Statistic, as_statistics
from minstats.core.statsconv import StatsConv
from minstats.testing.populations import Distribution, as_distribution


def population_value(statistic: Statistic, distribution: Distribution) -> float:
    """Return the population's value of a moment or a quantile, and NaN for any other statistic."""
    if isinstance(statistic, Moment):
        return distribution.moment(statistic.k)
    if isinstance(statistic, Quantile):
        return float(distribution.quantile(statistic.q))
    return np.nan


def limit_of_layer(layer: StatsConv, s: Array, point: Array | None) -> Array | None:
    """Compute a layer's output from the population's statistics s, at one point if it has an output for each."""
    # Equations 4 and 5. All channels have the same s_i, so s_i @ W_g is s_i times the sums of W_g's columns.
    projected = s.reshape(-1, 1) * layer.per_set.weight.sum(axis=0) + layer.per_set.bias
    g = layer.mix @ layer.activation.definition(projected)
    if layer.per_point is None:
        return g
    if point is None:
        return None
    own = layer.point_activation.definition(point @ layer.per_point.weight + layer.per_point.bias)  # Equation 6.
    return np.concatenate([own, g]) if layer.combine == "cat" else own + g  # Equations 7 and 8.


def limit_of(f: Any, distribution: Any, point: Array | None = None) -> Array | None:
    """What built-in statistics or a StatsConv tend to, as a set grows.

    Parameters
    ----------
    f : str, list of str or StatsConv
        The statistics or the layer.
    distribution : Distribution
        The distribution of every channel. It may also be one of SciPy's.
    point : array, optional
        For a "cat" or "sum" layer, the point whose output is wanted.

    Returns
    -------
    array or None
        It is None where no closed form is known, or no limit exists.

    Examples
    --------
    >>> from minstats import testing
    >>> testing.limit_of("moment2", testing.Gaussian(0, 3.0))
    array([9.])
    """
    distribution = as_distribution(distribution)
    if isinstance(f, (str, list, tuple, Moment, Quantile)):
        values = np.array([[population_value(s, distribution)] for s in as_statistics(f)])
        if not np.isfinite(values).all():
            return None
        return values[0] if len(values) == 1 else values
    if type(f) is not StatsConv or f.norm is not None:
        return None
    s = limit_of(f.statistics, distribution)
    if s is None:
        return None
    return limit_of_layer(f.astype("float64"), s, point)
