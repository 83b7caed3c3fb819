"""Fitting a schema: one list of channels for clouds whose files may have different columns, in different orders."""

import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from minstats.data.channels import XYZ, canonical, is_positional, key
from minstats.data.cloud import Array, Cloud
from minstats.data.dataset import Options, TaskName
from minstats.data.layouts.leaks import COARSER, MIN_POINTS, NAME, RESTARTS, find_leaks
from minstats.data.layouts.levels import MOST_LEVELS, TextColumn
from minstats.data.layouts.targets import as_numbers
from minstats.data.messages import Message, listing, notice
from minstats.data.metadata import metadata_kinds
from minstats.data.numbers import are_numbers, is_number
from minstats.data.schema import Schema
from minstats.data.text_columns import OTHER, column_and_level, one_hot_names
from minstats.errors import MinstatsError, MinstatsWarning

MOST_GAPS = 0.2  # The share of a column's cells that training may fill.
DATE = re.compile(r"\d{4}[-/]\d\d?[-/]\d\d?\b|\d{4}-\d\d-\d\dT|\d\d?[-/.]\d\d?[-/.]\d{4}\b")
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
    text = _text_columns(clouds, columns, doubtful, groups)
    levels = {column: own.kept() for column, own in text.items()} | _named_levels(columns, options.features or ())
    numeric = _numeric_columns(clouds, [column for column in columns if column not in levels])
    medians = {column: _median(sets) for column, sets in numeric.items()}
    leaks = {column: reason for column in doubtful if (reason := _why_no_feature(column, text.get(column), medians))}
    for column, sets in numeric.items():
        if column in covariates:
            _check_gaps(source, column, [values[:1] for values in sets], "covariates")
        elif column not in leaks:
            _check_gaps(source, column, sets, "exclude" if option == "features" else option)

    doubtful = [column for column in doubtful if column not in leaks]
    if doubtful and sum(len(cloud.points) for cloud in clouds.values()) >= MIN_POINTS:
        numbers = as_numbers(task(), labels(), options.ignored)
        leaks |= find_leaks(clouds, _values(source, clouds, doubtful, text, medians), list(text), task(), numbers)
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
    channels = tuple(name for c in columns for name in (one_hot_names(c, levels[c]) if c in levels else [c]))
    medians = {column: median for column, median in medians.items() if column in columns and not np.isnan(median)}
    return Schema(channels, medians, unused=(*partial, *reasons, *excluded))


def _text_columns(
    clouds: Mapping[str, Cloud], columns: Sequence[str], doubtful: Collection[str], groups: Mapping[str, object]
) -> dict[str, TextColumn]:
    """The columns that hold text. A measurement with a slip such as <0.1 is none, and its slip is reported later."""
    with_words = {key(channel) for cloud in clouds.values() for channel in cloud.levels}
    with_numbers = {
        key(channel) for cloud in clouds.values() for channel in cloud.channels if channel not in cloud.levels
    }
    text = {}
    for column in (column for column in columns if key(column) in with_words):
        own = TextColumn.of(clouds, column, groups)
        has_slip = are_numbers(own.rows) and not all(map(is_number, own.rows))
        is_measured = key(column) in with_numbers or (column in doubtful and len(own.rows) > MOST_LEVELS)
        if not (has_slip and is_measured):
            text[column] = own
    return text


def _named_levels(columns: Sequence[str], features: Sequence[str]) -> dict[str, list[str]]:
    """The levels that `features` names for any column, as a model's channels do."""
    by_key, named = {key(column): column for column in columns}, defaultdict[str, list[str]](list)
    for column, level in filter(None, (column_and_level(f, by_key) for f in features if key(f) not in by_key)):
        named[by_key[key(column)]].append(level)
    return named


def _numeric_columns(clouds: Mapping[str, Cloud], columns: Sequence[str]) -> dict[str, list[Array]]:
    """Each of these columns, set by set."""
    examples = {cloud.channels: cloud for cloud in clouds.values()}  # One for each order of the columns.
    places = {order: {key(channel): i for i, channel in enumerate(order)} for order in examples}
    return {c: [cloud.points[:, places[cloud.channels][key(c)]] for cloud in clouds.values()] for c in columns}


def _median(sets: Sequence[Array]) -> float:
    """The median over the first values of some sets, or NaN if the column is empty throughout."""
    filled = [values for values in sets if not np.isnan(values).all()]
    firsts = [values[~np.isnan(values)][:50] for values in filled[:: len(filled) // 200 + 1]]
    return float(np.median(np.concatenate(firsts))) if firsts else np.nan


def _why_no_feature(column: str, text: TextColumn | None, medians: Mapping[str, float]) -> str | None:
    """What a column's own values prove, without a look at the labels."""
    if text is None:
        return NO_MEASUREMENT if np.isnan(medians[column]) else None
    if all(map(DATE.match, text.rows)):
        return "date"
    return NAME if text.holds_names() else None


def _check_gaps(source: object, column: str, sets: Sequence[Array], option: str) -> None:
    empty = np.isnan(np.concatenate(sets))
    if empty.sum() > max(MOST_GAPS * len(empty), 1):
        problem = f"{source}: column {column!r} is empty or NaN in {empty.sum():,} of {len(empty):,} rows"
        raise MinstatsError(Message(f"{problem}, too many to fill", f"`{option}` can leave it out of training"))


def _values(
    source: object,
    clouds: Mapping[str, Cloud],
    columns: Sequence[str],
    text: Mapping[str, TextColumn],
    medians: Mapping[str, float],
) -> dict[str, list[Array]]:
    """Each column set by set, with its empty cells filled, and with a number for each level of text."""
    numeric = tuple(column for column in columns if column not in text)
    with warnings.catch_warnings(action="ignore", category=MinstatsWarning):  # They come again with the split.
        sets = Schema(numeric, medians).apply(source, clouds) if numeric else []
    values = {column: [points[:, i] for points in sets] for i, column in enumerate(numeric)}
    return values | {column: text[column].codes for column in columns if column in text}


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
    common = set.intersection(*({key(channel) for channel in schema} for schema in examples))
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
