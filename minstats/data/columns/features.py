"""Fitting a schema: one list of channels for clouds whose files may have different columns, in different orders."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import filterfalse

import numpy as np

from minstats.data.cloud import Array, Cloud
from minstats.data.columns.channels import XYZ, canonical, is_positional, key, places_of
from minstats.data.columns.leaks import COARSER, MIN_POINTS, RESTARTS, find_leaks
from minstats.data.columns.levels import MOST_LEVELS, TextColumn
from minstats.data.columns.metadata import metadata_kinds
from minstats.data.columns.numbers import are_numbers, is_number
from minstats.data.columns.schema import Schema, without_gaps
from minstats.data.columns.text_columns import OTHER, named_levels, one_hot_channels
from minstats.data.dataset import Options, TaskName
from minstats.data.layouts.targets import as_numbers
from minstats.data.messages import Message, listing, notice
from minstats.errors import MinstatsError

MOST_GAPS = 0.2  # The share of a column's cells that training may fill.
MEDIAN_OF = 10_000  # A column's median is taken of about so many values.
NO_MEASUREMENT = "no measurement"


def fit_schema(
    source: object,
    clouds: Mapping[str, Cloud],
    task: Callable[[], TaskName],
    labels: Callable[[], Array | list[Array]],
    options: Options,
    groups: Mapping[str, object],
    covariates: Collection[str] = (),
    option: str = "features",
) -> Schema:
    """The channels are the columns that every cloud has and that leak nothing. One warning names the others.

    `groups` has each cloud's group, if there are any. `option` is the keyword by which the user chooses columns.
    """
    _check_names_were_used(source, clouds, options)
    columns, partial = _shared_channels(clouds)
    if partial:
        notice(f"{source}: columns not used, because some files lack them: {listing(partial)}")
    excluded = dict.fromkeys(item for cloud in clouds.values() for item in cloud.excluded)
    if unknown := set(options.exclude) - excluded.keys():
        raise MinstatsError(f"{source}: has no column {min(unknown)!r} to exclude; it has {listing(columns)}")
    unused = dict.fromkeys(name for cloud in clouds.values() for name in cloud.unused)
    kinds = metadata_kinds([*columns, *unused])
    reasons = {name: "not chosen" if options.features else kinds.get(name, NO_MEASUREMENT) for name in unused}

    doubtful = [] if options.features else [column for column in columns if column not in covariates]
    text = _text_columns(source, clouds, columns, doubtful, groups)
    levels = {column: own.kept() for column, own in text.items()} | named_levels(options.features or (), columns)
    numeric = {column: _by_set(clouds, column) for column in columns if column not in levels}
    leaks, medians = dict[str, str](), dict[str, float]()
    for column, sets in numeric.items():
        cells = np.concatenate([values[:1] for values in sets] if column in covariates else sets)
        filled = cells[~np.isnan(cells)]
        if column in doubtful and not len(filled):
            leaks[column] = NO_MEASUREMENT
            continue
        _check_gaps(source, column, len(filled), len(cells), "covariates" if column in covariates else option)
        medians[column] = float(np.median(filled[:: len(filled) // MEDIAN_OF + 1]))
    for column, own in text.items():
        if column in doubtful and (reason := own.why_no_feature()):
            leaks[column] = reason

    if sum(len(cloud.points) for cloud in clouds.values()) >= MIN_POINTS:
        values = {column: own.codes for column, own in text.items()}
        for column, median in medians.items():
            values[column] = [without_gaps(own, median) for own in numeric[column]]
        if values := {column: values[column] for column in doubtful if column not in leaks}:
            leaks |= find_leaks(clouds, values, list(text), task(), as_numbers(task(), labels(), options.ignored))
    if unclear := {name: kind for name, kind in leaks.items() if kind in (COARSER, RESTARTS)}:
        problem = f"{source}: cannot tell whether these are features: {_explained(unclear)}"
        hint = "`exclude` leaves them out, and " * (option == "features") + f"`{option}` says which columns to use"
        raise MinstatsError(Message(problem, hint))
    if len(leaks) < len(columns):
        reasons |= leaks
        columns = tuple(column for column in columns if column not in leaks)
    elif len(columns) > 1:  # A lone column is what the user means to learn from.
        problem = f"{source}: has no measurement, only {_explained(leaks)}"
        raise MinstatsError(Message(problem, f"`{option}` chooses columns all the same"))

    if reasons:
        notice(Message(f"{source}: columns not used as features: {_explained(reasons)}", f"`{option}` chooses them"))
    if pooled := [column for column in columns if OTHER in levels.get(column, ())]:
        notice(f"{source}: the rarer values of these columns are pooled as {OTHER}: {listing(pooled)}")
    medians = {column: medians[column] for column in columns if column in medians}
    return Schema(one_hot_channels(columns, levels), medians, unused=(*partial, *reasons, *excluded))


def _text_columns(
    source: object,
    clouds: Mapping[str, Cloud],
    columns: Sequence[str],
    doubtful: Collection[str],
    groups: Mapping[str, object],
) -> dict[str, TextColumn]:
    """The columns that hold text. A slip such as <0.1 must not turn a measurement into categories."""
    with_words = Counter(key(channel) for cloud in clouds.values() for channel in cloud.levels)  # By how many sets.
    text = {column: TextColumn.of(clouds, column, groups) for column in columns if with_words[key(column)]}
    for column, own in text.items():
        is_measured = with_words[key(column)] < len(clouds) or (column in doubtful and len(own.rows) > MOST_LEVELS)
        if is_measured and are_numbers(own.rows) and (word := next(filterfalse(is_number, own.rows), None)):
            raise MinstatsError(f"{source}: column {column!r} holds {word[:40]!r} among its numbers")
    return text


def _by_set(clouds: Mapping[str, Cloud], column: str) -> list[Array]:
    return [cloud.points[:, places_of(cloud.channels)[key(column)]] for cloud in clouds.values()]


def _check_gaps(source: object, column: str, filled: int, rows: int, option: str) -> None:
    if not filled or rows - filled > max(MOST_GAPS * rows, 1):
        problem = f"{source}: column {column!r} is empty or NaN in {rows - filled:,} of {rows:,} rows, too many to fill"
        option = "exclude" if option == "features" else option
        raise MinstatsError(Message(problem, f"`{option}` can leave it out of training"))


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
    if set(own) <= set(given) and [n for n in given if n in XYZ] == [n for n in XYZ if n in own]:
        return
    problem = f"{source}: names its own columns ({listing(cloud.channels + cloud.unused)})"
    raise MinstatsError(Message(problem, "`columns` is for files with no header"))


def _shared_channels(clouds: Mapping[str, Cloud]) -> tuple[tuple[str, ...], list[str]]:
    """The channels that every cloud has, and those that only some have."""
    examples = {cloud.channels: name for name, cloud in clouds.items()}  # A file for each list of channels.
    common = set.intersection(*(set(places_of(schema)) for schema in examples))
    channels = tuple(channel for channel in next(iter(examples)) if key(channel) in common)
    for schema, name in examples.items():
        # One scan may lack colour; a missing coordinate, or a stray nameless column, is a mistake.
        numeric = [c for c in schema if c not in clouds[name].levels]
        mismatched = [c for c in numeric if key(c) not in common and (c in XYZ or is_positional(c) or not channels)]
        if mismatched:
            other = next(other for other in examples if key(mismatched[0]) not in map(key, other))
            problem = (
                f"{examples[other]}: has {len(other)} channels ({listing(other)}), but {name} has {len(schema)} "
                f"({listing(schema)})"
            )
            raise MinstatsError(Message(problem, "`features` picks the ones to use"))
    return channels, list(dict.fromkeys(c for schema in examples for c in schema if key(c) not in common))
