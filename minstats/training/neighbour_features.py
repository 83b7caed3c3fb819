"""The statistics of each point's neighbourhoods, as further channels for the net."""

from collections.abc import Sequence

import numpy as np

from minstats.core.backend import Array
from minstats.core.neighbourhood import around
from minstats.training.choices import Choices

MOST_CHANNELS = 16  # Of the other channels, so many are averaged over each neighbourhood.
FEW_CHANNELS = 4  # With more, their covariances with the offsets would outnumber all else.


def neighbour_features(
    views: list[Array], picks: Sequence[Array], spatial: list[int], units: Array, choices: Choices, sizes: Array
) -> Array:
    """Numbers near 1, for the picked rows of each view in turn.

    `units` brings the coordinates to one scale, and `sizes` are the logs of that scale in each view's own units.
    """
    d, channels = len(spatial), views[0].shape[1]
    others = min(channels - d, MOST_CHANNELS)
    columns = [*spatial, *[c for c in range(channels) if c not in spatial][:others]]
    factors = np.append(units, np.ones(others)).astype(views[0].dtype)
    clouds = [view[:, columns] * factors for view in views]
    table = around(
        clouds, [cloud[rows] for cloud, rows in zip(clouds, picks, strict=True)], list(choices.neighbours), d
    )

    counts, (i, j), features = [len(rows) for rows in picks], np.triu_indices(d), []
    for k, own in zip(choices.neighbours, np.split(table.T, len(choices.neighbours)), strict=True):
        r, mean, covariance, extremes, rest, slopes = np.split(own, np.cumsum([1, d, len(i), 2 * d, others]))
        r = r + 1e-4
        # On a surface, r shrinks as the root of the density. Where every point counts, it is a length as it stands.
        shift = sizes if choices.every_point else np.log([max(len(view) / k, 1) for view in views]) / 2
        scale = np.log(r) + np.repeat(shift, counts).astype(r.dtype)
        mean, covariance = mean / r, covariance / (r * r)
        if choices.orientation == "none":
            trace, norm = covariance[i == j].sum(axis=0), np.sqrt((2 - (i == j)).astype(r.dtype) @ covariance**2)
            features += [scale, np.linalg.norm(mean, axis=0), trace, norm, rest]
        else:
            features += [scale, mean, covariance, extremes / r, rest, *[slopes / r] * (others <= FEW_CHANNELS)]
    return np.vstack(features).T


def channel_shares(choices: Choices, spatial: list[int], channels: int) -> Array:
    """For each of the `neighbour_features`, a row that says which channels it comes from."""
    d, own = len(spatial), np.eye(channels)
    if not choices.neighbours:
        return own[:0]
    shape, others = own[spatial].mean(axis=0), list(np.delete(own, spatial, axis=0)[:MOST_CHANNELS])
    if choices.orientation == "none":
        return np.array(([shape] * 4 + others) * len(choices.neighbours))
    slopes = others * d * (len(others) <= FEW_CHANNELS)
    return np.array(([shape] * (1 + 3 * d + d * (d + 1) // 2) + others + slopes) * len(choices.neighbours))
