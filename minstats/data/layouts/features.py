"""One list of channels for clouds whose files may have different columns, in different orders."""

from collections.abc import Mapping, Sequence

from minstats.data.channels import XYZ, is_positional, key
from minstats.data.cloud import Array, Cloud
from minstats.data.messages import Message, listing, notice
from minstats.errors import MinstatsError


def shared_channels(source: object, clouds: Mapping[str, Cloud]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The channels that every cloud has, and the other columns, which are named in a warning."""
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
    partial = dict.fromkeys(channel for schema in examples for channel in schema if key(channel) not in common)
    if partial:
        notice(f"{source}: columns not used, because some files lack them: {listing(partial)}")
    unused = dict.fromkeys(name for cloud in clouds.values() for name in cloud.unused)
    if unused:
        notice(Message(f"{source}: columns not used as features: {listing(unused)}", "`features` chooses them"))
    return channels, (*partial, *unused)


def select(name: str, cloud: Cloud, channels: Sequence[str]) -> Array:
    if cloud.channels == tuple(channels):
        return cloud.points
    places = {key(channel): i for i, channel in enumerate(cloud.channels)}
    if missing := [channel for channel in channels if key(channel) not in places]:
        raise MinstatsError(f"{name}: lacks the channels {listing(missing)}; it has {listing(cloud.channels)}")
    return cloud.points[:, [places[key(channel)] for channel in channels]]
