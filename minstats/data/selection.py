"""From clouds as they were read to arrays with the same channels: text is one-hot, and gaps are filled."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from minstats.data.channels import XYZ, key
from minstats.data.cloud import Array, Cloud
from minstats.data.messages import Message, listing, notice
from minstats.data.text_columns import column_and_level, levels_in, present
from minstats.errors import MinstatsError

MOST_GAPS = 0.2  # The share of a column's cells that may be filled.


def select(
    source: object, clouds: Mapping[str, Cloud], channels: Sequence[str], medians: Mapping[str, float] | None = None
) -> list[Array]:
    """Each cloud's points, with these channels.

    An empty cell takes its column's median in its own set or, where that set has no value, the one in `medians`.
    A coordinate never takes the latter, which would flatten the set.
    """
    gaps, unseen = Counter[str](), defaultdict[str, set[str]](set)
    channels, medians = tuple(channels), medians or {}

    @cache
    def sources(schema: tuple[str, ...]) -> list[tuple[int, str | None] | None]:
        """For each channel, its place in the schema, and the level that it stands for, if any."""
        places = {key(channel): i for i, channel in enumerate(schema)}
        pairs = ((c, None) if key(c) in places else column_and_level(c, places) for c in channels)
        return [pair and (places[key(pair[0])], pair[1]) for pair in pairs]

    def encoded(name: str, cloud: Cloud) -> Array:
        found = sources(cloud.channels)
        if missing := [channel for channel, pair in zip(channels, found, strict=True) if pair is None]:
            raise MinstatsError(f"{name}: lacks the channels {listing(missing)}; it has {listing(cloud.channels)}")
        points, wanted = np.empty((len(cloud.points), len(channels))), defaultdict[int, dict[str, int]](dict)
        for i, (place, level) in enumerate(filter(None, found)):
            if level is not None:
                wanted[place][level] = i
            elif levels := cloud.levels.get(cloud.channels[place]):
                raise MinstatsError(f"{name}: column {channels[i]!r} holds {levels[0][:40]!r}, not numbers")
            else:
                points[:, i] = cloud.points[:, place]
        for place, targets in wanted.items():
            levels, codes = levels_in(cloud, place)
            for level, i in targets.items():
                points[:, i] = codes == (levels.index(level) if level in levels else -1)
            unseen[cloud.channels[place]] |= present(cloud, place) - targets.keys()
            if np.isnan(codes).any():
                unseen[cloud.channels[place]].add("")
        return points

    def points_of(name: str, cloud: Cloud) -> Array:
        points = cloud.points if cloud.channels == channels and not cloud.levels else encoded(name, cloud)
        if not np.isnan(points.min()):
            return points
        empty, points = np.isnan(points), points.copy()
        if len(channels) > 1 and (rows := empty.all(axis=1)).any():
            row = rows.argmax() if cloud.rows is None else cloud.rows[rows.argmax()]
            raise MinstatsError(f"{name}: point {row + 1:,} has no value: it is empty or NaN in every column")
        for i in np.flatnonzero(empty.any(axis=0)):
            known = points[~empty[:, i], i]
            if not len(known) and (channels[i] in XYZ or channels[i] not in medians):
                raise MinstatsError(Message(f"{name}: column {channels[i]!r} is empty", "`exclude` leaves it out"))
            points[empty[:, i], i] = np.median(known) if len(known) else medians[channels[i]]
            gaps[channels[i]] += 1 if channels[i] in cloud.covariates else int(empty[:, i].sum())
        return points

    arrays = [points_of(name, cloud) for name, cloud in clouds.items()]
    _report(source, gaps, unseen, sum(map(len, arrays)))
    return arrays


def _report(source: object, gaps: Mapping[str, int], unseen: Mapping[str, set[str]], total: int) -> None:
    for channel, count in gaps.items():
        if count > max(MOST_GAPS * total, 1):
            problem = f"{source}: column {channel!r} is empty or NaN in {count:,} of {total:,} rows, too many to fill"
            raise MinstatsError(Message(problem, "`exclude` leaves it out of training"))
    if gaps:
        each = listing(f"{count:,} in {channel}" for channel, count in gaps.items())
        notice(f"{source}: filled {sum(gaps.values()):,} empty cells with their column's median: {each}")
    for column, levels in unseen.items():
        if levels:
            names = listing(repr(level) if level else "empty cells" for level in sorted(levels))
            notice(f"{source}: values of {column} that training did not see count as none of the others: {names}")


def usual_values(clouds: Mapping[str, Cloud], channels: Sequence[str]) -> dict[str, float]:
    """Each numeric channel's median over the first points of some sets."""
    some = list(clouds.values())[:: len(clouds) // 200 + 1]
    medians, places = {}, [{key(c): i for i, c in enumerate(cloud.channels)} for cloud in some]
    for channel in channels:
        pairs = ((cloud, own.get(key(channel))) for cloud, own in zip(some, places, strict=True))
        values = np.concatenate([[], *(cloud.points[:50, place] for cloud, place in pairs if place is not None)])
        if len(values := values[~np.isnan(values)]):
            medians[channel] = float(np.median(values))
    return medians
