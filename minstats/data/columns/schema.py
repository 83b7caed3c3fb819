"""What each column of the training data is. A schema is fitted once, kept in the model, and only applied afterwards."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from minstats.data.cloud import Array, Cloud
from minstats.data.columns.channels import XYZ, canonical, name_key, places_of
from minstats.data.columns.numbers import is_number
from minstats.data.columns.text_columns import OTHER, ChannelSources, levels_in, spelling
from minstats.data.messages import Message, listing, notice
from minstats.errors import MinstatsError


@dataclass(frozen=True)
class Schema:
    """What each column of a model's training data was, so that new data is read in the same way.

    `load_dataset` fits one, which is the data set's `schema`. A model that `minstats train` made, or that was fitted
    on data frames, keeps it as `schema_`.

    Parameters
    ----------
    channels : tuple of str
        What the net sees, in order. A column of text has a channel for each of its levels, named like `element=C`.
        If its rare values are pooled, their channel is named like `element=(other)`.
    medians : dict
        Each channel's median in training. It fills the channel for a set that has no value there.
    unused : tuple of str
        The other columns of the training data. New data may have them without a note.
    columns : tuple of str
        The names that were given to the columns of files with no header.
    set_column, label_column : str, optional
        The columns of the points' own table that held each point's set and its label.
    group_column, group_pattern : str, optional
        The column, or else the regular expression on a file's path, that gave each set's group.
    sheet, name_column : str, optional
        The file name of the sheet, and its column that names the sets.
    covariates : tuple of str
        The columns of the sheet that are among the channels.
    targets : tuple of str
        The columns of the labels, if they came from the sheet or are several.
    label_names : dict
        Names for labels that are only numbers, under those numbers as text.

    Examples
    --------
    >>> ms.load_dataset("shapes").schema.channels
    ('x', 'y', 'z')
    """

    channels: tuple[str, ...] = ()
    medians: Mapping[str, float] = field(default_factory=dict)
    unused: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()
    set_column: str | None = None
    label_column: str | None = None
    group_column: str | None = None
    group_pattern: str | None = None
    sheet: str | None = None
    name_column: str | None = None
    covariates: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    label_names: Mapping[str, str] = field(default_factory=dict)

    def apply(self, source: object, clouds: Mapping[str, Cloud]) -> list[Array]:
        """Turn clouds as they were read into arrays of the channels, with text one-hot and empty cells filled.

        An empty cell takes its column's median in its own set or, where that set has no value, the training median.
        A coordinate never takes the latter, which would flatten the set.
        """
        channels = tuple(canonical(self.channels))
        gaps: Counter[str] = Counter()
        unseen: dict[str, set[str]] = defaultdict(set)
        arrays = []
        for name, cloud in clouds.items():
            points = cloud.points
            if cloud.channels != channels or cloud.levels:
                points = _encoded(name, cloud, channels, unseen)
            if np.isnan(points.min()):
                points = self._filled(name, replace(cloud, points=points, channels=channels), gaps)
            arrays.append(points)
        if gaps:
            each = listing(f"{count:,} in {channel}" for channel, count in gaps.items())
            notice(f"{source}: filled {gaps.total():,} empty cells with their column's median: {each}")
        for column, levels in unseen.items():
            names = listing(map(repr, sorted(levels)))
            notice(f"{source}: values of {column} that training did not see count as none of the others: {names}")
        return arrays

    def _filled(self, name: str, cloud: Cloud, gaps: Counter[str]) -> Array:
        """Return a cloud's points with no NaN, and count in `gaps` the cells that were filled."""
        empty = np.isnan(cloud.points)
        empty_points = empty.all(axis=1)
        if len(cloud.channels) > 1 and empty_points.any():
            row = empty_points.argmax()
            if cloud.rows is not None:
                row = cloud.rows[row]
            raise MinstatsError(f"{name}: point {row + 1:,} has no value: it is empty or NaN in every column")

        points = cloud.points.copy()
        for place in np.flatnonzero(empty.any(axis=0)):
            channel = cloud.channels[place]
            empty_cells = empty[:, place]
            if empty_cells.all() and (channel in XYZ or channel not in self.medians):
                raise MinstatsError(Message(f"{name}: column {channel!r} is empty", "`exclude` leaves it out"))
            points[:, place] = without_gaps(points[:, place], self.medians.get(channel, np.nan))
            if channel in self.covariates:
                gaps[channel] += 1  # It is one cell of the sheet, however many points repeat it.
            else:
                gaps[channel] += int(empty_cells.sum())
        return points


def without_gaps(values: Array, training_median: float) -> Array:
    """Replace each NaN in one column of a set by the median of the others, or else by that of training."""
    empty = np.isnan(values)
    if not empty.any():
        return values
    median = training_median if empty.all() else np.median(values[~empty])
    return np.where(empty, median, values)


def _encoded(name: str, cloud: Cloud, channels: tuple[str, ...], unseen: Mapping[str, set[str]]) -> Array:
    """Turn a cloud's columns into these channels, and collect in `unseen` each column's values that have no channel."""
    sources = _sources(channels, cloud.channels)
    if sources.unmatched:
        lacking = listing(sources.unmatched)
        raise MinstatsError(f"{name}: lacks the channels {lacking}; it has {listing(cloud.channels)}")

    column_places = places_of(cloud.channels)
    points = np.zeros((len(cloud.points), len(channels)))
    for place, column in sources.numbers.items():
        if words := cloud.levels.get(column):
            word = min(words, key=is_number)  # The first that is no number, if there is one.
            raise MinstatsError(f"{name}: column {channels[place]!r} holds {word[:40]!r}, not numbers")
        points[:, place] = cloud.points[:, column_places[name_key(column)]]

    for column, trained_levels in sources.text.items():
        channel_of = _channels_by_spelling(tuple(trained_levels.items()))
        levels, codes = levels_in(cloud, column_places[name_key(column)])
        for code, level in enumerate(levels):
            if not level:  # An empty cell is 0 in all of its column's channels.
                continue
            found = [channel_of[form] for form in (level, spelling(level), OTHER) if form in channel_of]
            if found:
                points[codes == code, found[0]] = 1
            else:
                unseen[column].add(level)
    return points


@lru_cache(16)
def _sources(channels: tuple[str, ...], columns: tuple[str, ...]) -> ChannelSources:
    """Match channels to columns once for all the clouds that have those columns."""
    return ChannelSources.of(channels, columns)


@lru_cache(256)
def _channels_by_spelling(levels: tuple[tuple[int, str], ...]) -> dict[str, int]:
    """Return the channel of each level, both as it is written and in the form in which levels are compared."""
    channel_of = {}
    for channel, level in levels:
        channel_of[level] = channel
        channel_of.setdefault(spelling(level), channel)
    return channel_of
