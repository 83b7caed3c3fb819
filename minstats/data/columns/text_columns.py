"""A column of text is categorical. Each of its levels becomes a channel of 0 and 1, named like `element=C`.

Model files and users name levels in that way. `one_hot_channels` writes such names and `column_and_level` reads them;
all other code works with the records that are defined here.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from minstats.data.cloud import Array, Cloud
from minstats.data.columns.channels import name_key
from minstats.data.columns.labels import factorize_names, folded, without_decimals
from minstats.data.columns.numbers import MISSING
from minstats.errors import MinstatsError

OTHER = "(other)"  # The level that pools the values which have no channel of their own.
LONGEST_CODE = 2  # A level of more letters than this is a word, and no code such as Co.


class Level(NamedTuple):
    """One value of a column of text."""

    column: str
    value: str


@dataclass(frozen=True)
class ChannelSources:
    """Which column of a table gives each of some channels. A channel goes by its place among them."""

    numbers: dict[int, str]  # The column of each channel of numbers.
    text: dict[str, dict[int, str]]  # Each column of text, with the level that each of its channels marks.
    unmatched: list[str]  # The names of the channels that no column gives.

    @staticmethod
    def of(channels: Iterable[str], columns: Iterable[str]) -> "ChannelSources":
        """Match channels to columns. A column that has the channel's whole name wins over a level."""
        by_key = {name_key(column): column for column in columns}
        sources = ChannelSources(numbers={}, text={}, unmatched=[])
        for place, channel in enumerate(channels):
            if name_key(channel) in by_key:
                sources.numbers[place] = by_key[name_key(channel)]
            elif level := column_and_level(channel, by_key):
                column = by_key[name_key(level.column)]
                sources.text.setdefault(column, {})[place] = level.value
            else:
                sources.unmatched.append(channel)
        return sources


def coded(values: Array) -> tuple[tuple[str, ...], Array]:
    """Return a column's levels, and each cell's place among them as a float, which is NaN for an empty cell."""
    cells, codes = factorize_names(values)
    names = list(map(without_decimals, cells))
    levels = sorted(set(names) - MISSING)  # Na is sodium, where NA is a gap.
    places = {level: place for place, level in enumerate(levels)}
    place_of_code = np.array([places.get(name, np.nan) for name in names])
    return tuple(levels), place_of_code[codes]


def column_and_level(channel: str, column_keys: Collection[str]) -> Level | None:
    """Read a name such as `element=C` as a level of one of these columns, whose own names may hold an `=` too."""
    for cut, character in enumerate(channel):
        if character == "=" and name_key(channel[:cut]) in column_keys:
            return Level(column=channel[:cut], value=channel[cut + 1 :])
    return None


def named_levels(channels: Iterable[str], columns: Iterable[str]) -> dict[str, list[str]]:
    """Return the levels that these channels name, for each column that has any. `site=007` says that `site` is text."""
    text = ChannelSources.of(channels, columns).text
    return {column: list(levels.values()) for column, levels in text.items()}


def without_columns(channels: Sequence[str], columns: Collection[str]) -> list[str]:
    """Return the channels that come from none of these columns."""
    return ChannelSources.of(channels, columns).unmatched


def levels_in(cloud: Cloud, place: int) -> tuple[list[str], Array]:
    """Return the levels in a cloud's channel, with "" for an empty cell, and each cell's place among them."""
    levels = cloud.levels.get(cloud.channels[place])
    codes = cloud.points[:, place]
    if levels is None:  # In a file whose levels all look like numbers, they were read as those.
        levels, codes = coded(codes)
    present, places = np.unique(codes, return_inverse=True)
    return ["" if np.isnan(code) else levels[int(code)] for code in present], places


def spelling(level: str) -> str:
    """Return the form in which levels are compared. Small is small, but in codes such as Co and CO the case counts."""
    usual_cases = (level.lower(), level.upper(), level.capitalize(), level.title())
    if len(level) > LONGEST_CODE and level in usual_cases:
        return folded(level)
    return level


def one_hot_channels(columns: Sequence[str], levels: Mapping[str, Sequence[str]]) -> tuple[str, ...]:
    """Name a channel for each column of numbers, and one for each level of a column of text."""
    channels = []
    for column in columns:
        if column in levels:
            channels += [f"{column}={level}" for level in levels[column]]
        else:
            channels.append(column)
    return tuple(channels)


def append_covariates(name: str, cloud: Cloud, covariates: Cloud) -> Cloud:
    """Give every point of a cloud the one point of `covariates` as further channels."""
    if both := set(map(name_key, cloud.channels)).intersection(map(name_key, covariates.channels)):
        raise MinstatsError(f"{name}: has a column {min(both)!r} of its own, so a covariate cannot have that name")
    repeated = covariates.points.repeat(len(cloud.points), axis=0)
    return replace(
        cloud,
        points=np.hstack([cloud.points, repeated]),
        channels=cloud.channels + covariates.channels,
        levels={**cloud.levels, **covariates.levels},
    )


def own_channels(cloud: Cloud, wanted: Sequence[str] | None) -> tuple[str, ...]:
    """Return one cloud's channels, with a text column's levels as `wanted` names them, or else all that it has."""
    if wanted and named_levels(wanted, cloud.levels):
        return tuple(wanted)
    return one_hot_channels(cloud.channels, cloud.levels)
