"""One list of channels for clouds whose files may have different columns, in different orders."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache

from minstats.data.channels import XYZ, canonical, is_positional, key
from minstats.data.cloud import Array, Cloud
from minstats.data.dataset import Options, TaskName
from minstats.data.layouts.leaks import MIN_POINTS, find_leaks
from minstats.data.layouts.targets import as_numbers
from minstats.data.messages import Message, listing, notice
from minstats.data.metadata import metadata_kind
from minstats.errors import MinstatsError


def choose_channels(
    source: object,
    clouds: Mapping[str, Cloud],
    task: Callable[[], TaskName],
    labels: Callable[[], Array | list[Array]],
    options: Options,
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The channels that every cloud has and that leak nothing, and the other columns, which one warning names."""
    _check_names_were_used(source, clouds, options)
    channels, partial = _shared_channels(clouds)
    if partial:
        notice(f"{source}: columns not used, because some files lack them: {listing(partial)}")
    reasons = {}
    for unused in dict.fromkeys(cloud.unused for cloud in clouds.values()):
        for name in unused:
            reasons[name] = "not chosen" if options.features else metadata_kind(name) or "no measurement"
    if options.features is None and sum(len(cloud.points) for cloud in clouds.values()) >= MIN_POINTS:
        numbers = as_numbers(task(), labels(), options.ignored)
        leaks = find_leaks(clouds, select(clouds, channels), channels, task(), numbers)
        if len(leaks) < len(channels):
            reasons |= leaks
            channels = tuple(channel for channel in channels if channel not in leaks)
        elif len(channels) > 1:  # A lone column is what the user means to learn from.
            problem = f"{source}: has no measurement, only {_explained(leaks)}"
            raise MinstatsError(Message(problem, "`features` chooses columns all the same"))
    if reasons:
        notice(Message(f"{source}: columns not used as features: {_explained(reasons)}", "`features` chooses them"))
    return channels, (*partial, *reasons)


def _explained(reasons: Mapping[str, str]) -> str:
    columns = defaultdict(list)
    for name, reason in reasons.items():
        columns[reason].append(name)
    return ", ".join(
        listing(names) + ("" if names == [reason] else f" ({reason})") for reason, names in columns.items()
    )


def _check_names_were_used(source: object, clouds: Mapping[str, Cloud], options: Options) -> None:
    """A file's header wins over `columns`, so names that no file takes, and that its header lacks, would be lost."""
    if not options.columns or any(cloud.naming == "given" for cloud in clouds.values()):
        return
    cloud, given = next(iter(clouds.values())), [key(name) for name in canonical(options.columns)]
    own = [key(name) for name in cloud.channels]
    if options.testing or (set(own) <= set(given) and [n for n in given if n in XYZ] == [n for n in XYZ if n in own]):
        return  # When testing, a model brings the names along from the files that it was trained on.
    problem = f"{source}: names its own columns ({listing(cloud.channels + cloud.unused)})"
    raise MinstatsError(Message(problem, "`columns` is for files with no header"))


def _shared_channels(clouds: Mapping[str, Cloud]) -> tuple[tuple[str, ...], list[str]]:
    """The channels that every cloud has, and those that only some have."""
    examples = {cloud.channels: name for name, cloud in clouds.items()}  # A file for each list of channels.
    common = set.intersection(*({key(channel) for channel in schema} for schema in examples))
    channels = tuple(channel for channel in next(iter(examples)) if key(channel) in common)
    for schema, name in examples.items():
        # One scan may lack colour; a missing coordinate, or a stray nameless column, is a mistake.
        mismatched = [c for c in schema if key(c) not in common and (c in XYZ or is_positional(c) or not channels)]
        if mismatched:
            other = next(other for other in examples if key(mismatched[0]) not in map(key, other))
            problem = (
                f"{examples[other]}: has {len(other)} channels ({listing(other)}), but {name} has {len(schema)} "
                f"({listing(schema)})"
            )
            raise MinstatsError(Message(problem, "`features` picks the ones to use"))
    return channels, list(dict.fromkeys(c for schema in examples for c in schema if key(c) not in common))


def select(clouds: Mapping[str, Cloud], channels: tuple[str, ...]) -> list[Array]:
    """Each cloud's points, with these channels."""

    @cache
    def places(schema: Sequence[str]) -> list[int | None]:
        by_key = {key(channel): i for i, channel in enumerate(schema)}
        return [by_key.get(key(channel)) for channel in channels]

    def points(name: str, cloud: Cloud) -> Array:
        own = places(cloud.channels)
        if missing := [channel for channel, place in zip(channels, own, strict=True) if place is None]:
            raise MinstatsError(f"{name}: lacks the channels {listing(missing)}; it has {listing(cloud.channels)}")
        return cloud.points[:, [place for place in own if place is not None]]

    return [cloud.points if cloud.channels == channels else points(name, cloud) for name, cloud in clouds.items()]
