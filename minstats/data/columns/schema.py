"""What each column of the training data is. A schema is fitted once, kept in the model, and only applied afterwards."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from minstats.data.cloud import Array, Cloud
from minstats.data.columns.channels import XYZ, canonical, key, places_of
from minstats.data.columns.numbers import is_number
from minstats.data.columns.text_columns import OTHER, column_and_level, levels_in, spelling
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
        gaps, unseen = Counter[str](), defaultdict[str, set[str]](set)
        channels, arrays = tuple(canonical(self.channels)), []
        for name, cloud in clouds.items():
            is_ready = cloud.channels == channels and not cloud.levels
            points = cloud.points if is_ready else _encoded(name, cloud, channels, unseen)
            arrays.append(self._filled(name, cloud, points, gaps) if np.isnan(points.min()) else points)
        if gaps:
            each = listing(f"{count:,} in {channel}" for channel, count in gaps.items())
            notice(f"{source}: filled {gaps.total():,} empty cells with their column's median: {each}")
        for column, levels in unseen.items():
            names = listing(map(repr, sorted(levels)))
            notice(f"{source}: values of {column} that training did not see count as none of the others: {names}")
        return arrays

    def _filled(self, name: str, cloud: Cloud, points: Array, gaps: Counter[str]) -> Array:
        """The points with no NaN. `gaps` counts the cells that were filled."""
        channels, empty, points = canonical(self.channels), np.isnan(points), points.copy()
        if len(channels) > 1 and (rows := empty.all(axis=1)).any():
            row = rows.argmax() if cloud.rows is None else cloud.rows[rows.argmax()]
            raise MinstatsError(f"{name}: point {row + 1:,} has no value: it is empty or NaN in every column")
        for i in np.flatnonzero(empty.any(axis=0)):
            if empty[:, i].all() and (channels[i] in XYZ or channels[i] not in self.medians):
                raise MinstatsError(Message(f"{name}: column {channels[i]!r} is empty", "`exclude` leaves it out"))
            points[:, i] = without_gaps(points[:, i], self.medians.get(channels[i], np.nan))
            gaps[channels[i]] += 1 if channels[i] in self.covariates else int(empty[:, i].sum())
        return points


def without_gaps(values: Array, training_median: float) -> Array:
    """One column of a set, with each NaN replaced by the median of the others, or else by that of training."""
    empty = np.isnan(values)
    if not empty.any():
        return values
    return np.where(empty, training_median if empty.all() else np.median(values[~empty]), values)


def _encoded(name: str, cloud: Cloud, channels: tuple[str, ...], unseen: Mapping[str, set[str]]) -> Array:
    """A cloud's columns as these channels. `unseen` collects each column's values that have no channel."""
    numbers, text, missing = _sources(cloud.channels, channels)
    if missing:
        raise MinstatsError(f"{name}: lacks the channels {listing(missing)}; it has {listing(cloud.channels)}")
    points = np.zeros((len(cloud.points), len(channels)))
    for channel, place in numbers.items():
        if levels := cloud.levels.get(cloud.channels[place]):
            word = min(levels, key=is_number)
            raise MinstatsError(f"{name}: column {channels[channel]!r} holds {word[:40]!r}, not numbers")
        points[:, channel] = cloud.points[:, place]
    for place, known in text.items():
        levels_here, places = levels_in(cloud, place)
        for code, level in enumerate(levels_here):
            found = [known[form] for form in (level, spelling(level), OTHER) if form in known]
            if level and found:
                points[places == code, found[0]] = 1
            elif level:
                unseen[cloud.channels[place]].add(level)
    return points


@lru_cache(16)
def _sources(
    columns: tuple[str, ...], channels: tuple[str, ...]
) -> tuple[dict[int, int], dict[int, dict[str, int]], list[str]]:
    """The column of each channel of numbers, the channel of each level by column, and the channels with no column."""
    places = places_of(columns)
    numbers, text, missing = {}, defaultdict[int, dict[str, int]](dict), []
    for channel, name in enumerate(channels):
        if key(name) in places:
            numbers[channel] = places[key(name)]
        elif pair := column_and_level(name, places):
            column, level = pair
            known = text[places[key(column)]]
            known[level] = channel
            known.setdefault(spelling(level), channel)
        else:
            missing.append(name)
    return numbers, text, missing
