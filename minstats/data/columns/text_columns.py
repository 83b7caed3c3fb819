"""A column of text is categorical. Each of its levels becomes a channel of 0 and 1, named like `element=C`."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from minstats.data.cloud import Array, Cloud
from minstats.data.columns.channels import key
from minstats.data.columns.labels import factorize_names, folded, without_decimals
from minstats.data.columns.numbers import MISSING
from minstats.errors import MinstatsError

OTHER = "(other)"  # The level that pools the values which have no channel of their own.


def coded(values: Array) -> tuple[tuple[str, ...], Array]:
    """A column's levels, and each cell's place among them as a float, which is NaN for an empty cell."""
    cells, codes = factorize_names(values)
    names = list(map(without_decimals, cells))
    # Na is sodium, where NA is a gap.
    places = {name: place for place, name in enumerate(sorted(set(names) - MISSING))}
    return tuple(places), np.array([places.get(name, np.nan) for name in names])[codes]


def column_and_level(channel: str, columns: Collection[str]) -> tuple[str, str] | None:
    """Of a channel such as `element=C`, if it comes from one of these columns, which are given by `key`."""
    cuts = (i for i, character in enumerate(channel) if character == "=")
    return next(((channel[:i], channel[i + 1 :]) for i in cuts if key(channel[:i]) in columns), None)


def named_levels(channels: Iterable[str], columns: Iterable[str]) -> dict[str, list[str]]:
    """The levels that these channels name, for each column that has any. `site=007` says that `site` is text."""
    by_key, levels = {key(column): column for column in columns}, defaultdict[str, list[str]](list)
    for channel in channels:
        if key(channel) not in by_key and (pair := column_and_level(channel, by_key)):
            levels[by_key[key(pair[0])]].append(pair[1])
    return levels


def without_columns(channels: Sequence[str], columns: Collection[str]) -> list[str]:
    """The channels that come from none of these columns."""
    keys = set(map(key, columns))
    return [channel for channel in channels if key(channel) not in keys and not column_and_level(channel, keys)]


def levels_in(cloud: Cloud, place: int) -> tuple[list[str], Array]:
    """The levels that occur in a cloud's channel, with "" for an empty cell, and each cell's place among them."""
    levels, codes = cloud.levels.get(cloud.channels[place]), cloud.points[:, place]
    if levels is None:  # In a file whose levels all look like numbers, they were read as those.
        levels, codes = coded(codes)
    present, places = np.unique(codes, return_inverse=True)
    return ["" if np.isnan(code) else levels[int(code)] for code in present], places


def spelling(level: str) -> str:
    """The form in which levels are compared. Small is small, but in codes such as Co and CO the letter case counts."""
    is_word = len(level) > 2 and level in (level.lower(), level.upper(), level.capitalize(), level.title())
    return folded(level) if is_word else level


def one_hot_channels(columns: Sequence[str], levels: Mapping[str, Sequence[str]]) -> tuple[str, ...]:
    """A channel for each column of numbers, and one for each level of a column of text."""
    channels: list[str] = []
    for column in columns:
        channels += [f"{column}={level}" for level in levels[column]] if column in levels else [column]
    return tuple(channels)


def joined(name: str, cloud: Cloud, covariates: Cloud) -> Cloud:
    """With the one point of `covariates` as further channels of every point."""
    if both := set(map(key, cloud.channels)) & set(map(key, covariates.channels)):
        raise MinstatsError(f"{name}: has a column {min(both)!r} of its own, so a covariate cannot have that name")
    points = np.hstack([cloud.points, covariates.points.repeat(len(cloud.points), axis=0)])
    channels, levels = cloud.channels + covariates.channels, {**cloud.levels, **covariates.levels}
    return replace(cloud, points=points, channels=channels, levels=levels)


def own_channels(cloud: Cloud, wanted: Sequence[str] | None) -> tuple[str, ...]:
    """One cloud's channels, with a text column's levels as `wanted` names them, or else all that it has."""
    if wanted and named_levels(wanted, cloud.levels):
        return tuple(wanted)
    return one_hot_channels(cloud.channels, cloud.levels)
