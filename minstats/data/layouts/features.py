"""One list of channels for clouds whose files may have different columns, in different orders."""

from collections.abc import Mapping, Sequence

from minstats.data.channels import XYZ, is_positional, key
from minstats.data.cloud import Array, Cloud
from minstats.data.messages import Message, listing, notice
from minstats.errors import MinstatsError


def shared_channels(source: object, clouds: Mapping[str, Cloud]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The channels that every cloud has, and the other columns, which are named in a notice."""
    kinds = {cloud.channels: name for name, cloud in clouds.items()}
    common = set.intersection(*({key(channel) for channel in kind} for kind in kinds))
    channels = tuple(channel for channel in next(iter(kinds)) if key(channel) in common)
    for kind, name in kinds.items():
        # One scan may lack colour; a missing coordinate, or a stray nameless column, is a mistake.
        odd = [c for c in kind if key(c) not in common and (c in XYZ or is_positional(c) or not channels)]
        if odd:
            other = next(other for other in kinds if key(odd[0]) not in map(key, other))
            problem = (
                f"{kinds[other]}: has {len(other)} channels ({listing(other)}), but {name} has {len(kind)} "
                f"({listing(kind)})"
            )
            raise MinstatsError(Message(problem, "`features` picks the ones to use"))
    partial = dict.fromkeys(channel for kind in kinds for channel in kind if key(channel) not in common)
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
