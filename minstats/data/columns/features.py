"""Fitting a schema: one list of channels for clouds whose files may have different columns, in different orders."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import filterfalse

import numpy as np

from minstats.data.cloud import Array, Cloud
from minstats.data.columns.channels import XYZ, canonical, is_positional, name_key, places_of
from minstats.data.columns.leaks import MIN_POINTS, UNCLEAR_REASONS, find_leaks
from minstats.data.columns.levels import MOST_LEVELS, TextColumn
from minstats.data.columns.metadata import metadata_kinds
from minstats.data.columns.numbers import are_numbers, is_number
from minstats.data.columns.schema import Schema, without_gaps
from minstats.data.columns.text_columns import OTHER, named_levels, one_hot_channels
from minstats.data.dataset import Options, TaskName
from minstats.data.layouts.targets import label_codes
from minstats.data.messages import Message, listing, notice
from minstats.errors import MinstatsError

MOST_GAPS = 0.2  # The share of a column's cells that training may fill.
MEDIAN_OF = 10_000  # A column's median is taken of about so many values.
NO_MEASUREMENT = "no measurement"


@dataclass(frozen=True)
class SharedColumns:
    """What the columns that every cloud has hold in the training sets."""

    numbers: dict[str, list[Array]]  # Each column of numbers, set by set.
    text: dict[str, TextColumn]
    covariates: Collection[str]
    doubtful: list[str]  # The columns that the user did not choose, and that may therefore be left out.


def fit_schema(
    source: object,
    clouds: Mapping[str, Cloud],
    task: Callable[[], TaskName],
    labels: Callable[[], Array | list[Array]],
    options: Options,
    groups: Mapping[str, object],
    covariates: Collection[str] = (),
    keyword: str = "features",
) -> Schema:
    """Choose as channels the columns that every cloud has and that leak nothing. One warning names the others.

    `task` and `labels` are functions, since they are needed only if some column may leak.
    `groups` has each cloud's group, if there are any. `keyword` is the one by which the user chooses columns, for
    messages: "features" in `load_dataset`, and "channels" in an estimator.
    """
    _check_names_were_used(source, clouds, options)
    columns, unshared = _shared_channels(clouds)
    if unshared:
        notice(f"{source}: columns not used, because some files lack them: {listing(unshared)}")
    excluded = dict.fromkeys(item for cloud in clouds.values() for item in cloud.excluded)
    if unknown := set(options.exclude).difference(excluded):
        raise MinstatsError(f"{source}: has no column {min(unknown)!r} to exclude; it has {listing(columns)}")

    # The readers have already set these columns aside, so they are not among the clouds' channels.
    unread = dict.fromkeys(name for cloud in clouds.values() for name in cloud.unused)
    if options.features:
        why_unused = dict.fromkeys(unread, "not chosen")
        doubtful = []
    else:
        kinds = metadata_kinds([*columns, *unread])
        why_unused = {name: kinds.get(name, NO_MEASUREMENT) for name in unread}
        doubtful = [column for column in columns if column not in covariates]

    text = _text_columns(source, clouds, columns, doubtful, groups)
    levels = {column: contents.kept() for column, contents in text.items()}
    levels |= named_levels(options.features or (), columns)
    numbers = {column: _by_set(clouds, column) for column in columns if column not in levels}
    shared = SharedColumns(numbers, text, covariates, doubtful)
    medians = _medians(source, shared, keyword)

    rejected = {column: NO_MEASUREMENT for column in numbers if column not in medians}
    for column, contents in text.items():
        if column in doubtful and (reason := contents.why_no_feature()):
            rejected[column] = reason
    if suspects := _suspects(clouds, shared, medians, rejected):
        targets = label_codes(task(), labels(), options.ignored)
        rejected |= find_leaks(clouds, suspects, text, task(), targets)
    _check_all_are_clear(source, rejected, keyword)

    # If the only column is rejected it is kept, since it is what the user means to learn from.
    if len(rejected) < len(columns):
        why_unused |= rejected
        columns = [column for column in columns if column not in rejected]
    elif len(columns) > 1:
        problem = f"{source}: has no measurement, only {_explained(rejected)}"
        raise MinstatsError(Message(problem, f"`{keyword}` chooses columns all the same"))

    if why_unused:
        notice(
            Message(f"{source}: columns not used as features: {_explained(why_unused)}", f"`{keyword}` chooses them")
        )
    if pooled := [column for column in columns if OTHER in levels.get(column, ())]:
        notice(f"{source}: the rarer values of these columns are pooled as {OTHER}: {listing(pooled)}")
    return Schema(
        channels=one_hot_channels(columns, levels),
        medians={column: median for column, median in medians.items() if column in columns},
        unused=(*unshared, *why_unused, *excluded),
    )


def _medians(source: object, shared: SharedColumns, keyword: str) -> dict[str, float]:
    """Return the median of each column of numbers. An empty column that the user did not choose has none."""
    medians = {}
    for column, sets in shared.numbers.items():
        if column in shared.covariates:
            cells = np.array([values[0] for values in sets])  # Its points all repeat one cell of the sheet.
            remedy = "covariates"
        else:
            cells = np.concatenate(sets)
            remedy = "exclude" if keyword == "features" else keyword  # An estimator has no `exclude`.
        filled = cells[~np.isnan(cells)]
        if filled.size or column not in shared.doubtful:
            _check_gaps(source, column, filled.size, cells.size, remedy)
            stride = filled.size // MEDIAN_OF + 1
            medians[column] = float(np.median(filled[::stride]))
    return medians


def _suspects(
    clouds: Mapping[str, Cloud], shared: SharedColumns, medians: Mapping[str, float], rejected: Collection[str]
) -> dict[str, list[Array]]:
    """Return, set by set and with no gaps, the columns whose values are to be searched for leaks."""
    if sum(len(cloud.points) for cloud in clouds.values()) < MIN_POINTS:
        return {}
    suspects = {}
    for column in shared.doubtful:
        if column in rejected:
            continue
        if column in shared.text:
            suspects[column] = shared.text[column].codes
        else:
            suspects[column] = [without_gaps(values, medians[column]) for values in shared.numbers[column]]
    return suspects


def _check_all_are_clear(source: object, rejected: Mapping[str, str], keyword: str) -> None:
    """Leave it to the user to settle the columns that may be either leaks or features."""
    unclear = {name: reason for name, reason in rejected.items() if reason in UNCLEAR_REASONS}
    if unclear:
        problem = f"{source}: cannot tell whether these are features: {_explained(unclear)}"
        hint = f"`{keyword}` says which columns to use"
        if keyword == "features":
            hint = f"`exclude` leaves them out, and {hint}"
        raise MinstatsError(Message(problem, hint))


def _text_columns(
    source: object,
    clouds: Mapping[str, Cloud],
    columns: Sequence[str],
    doubtful: Collection[str],
    groups: Mapping[str, object],
) -> dict[str, TextColumn]:
    """Find the columns that hold text. A slip such as <0.1 must not turn a measurement into categories."""
    sets_with_words = Counter(name_key(channel) for cloud in clouds.values() for channel in cloud.levels)
    text = {}
    for column in columns:
        worded_sets = sets_with_words[name_key(column)]
        if not worded_sets:
            continue
        contents = TextColumn.of(clouds, column, groups)
        has_too_many_levels = column in doubtful and len(contents.row_counts) > MOST_LEVELS
        may_be_measured = worded_sets < len(clouds) or has_too_many_levels
        word = next(filterfalse(is_number, contents.row_counts), None)
        if word and may_be_measured and are_numbers(contents.row_counts):
            raise MinstatsError(f"{source}: column {column!r} holds {word[:40]!r} among its numbers")
        text[column] = contents
    return text


def _by_set(clouds: Mapping[str, Cloud], column: str) -> list[Array]:
    """Return one column's values in each set."""
    return [cloud.points[:, places_of(cloud.channels)[name_key(column)]] for cloud in clouds.values()]


def _check_gaps(source: object, column: str, filled: int, rows: int, remedy: str) -> None:
    """Refuse a column with too many empty cells. One is always allowed, unless it is the only cell."""
    gaps = rows - filled
    if not filled or gaps > max(MOST_GAPS * rows, 1):
        problem = f"{source}: column {column!r} is empty or NaN in {gaps:,} of {rows:,} rows, too many to fill"
        raise MinstatsError(Message(problem, f"`{remedy}` can leave it out of training"))


def _explained(reasons: Mapping[str, str]) -> str:
    """List columns for a message, with each reason after the columns that share it."""
    columns = defaultdict(list)
    for name, reason in reasons.items():
        columns[reason].append(name)
    # A column named id is listed as `id`, and not as `id (id)`.
    phrases = [reason if names == [reason] else f"{listing(names)} ({reason})" for reason, names in columns.items()]
    return ", ".join(phrases)


def _check_names_were_used(source: object, clouds: Mapping[str, Cloud], options: Options) -> None:
    """Refuse `columns` if every file has a header and it disagrees with them, since they would be ignored."""
    if not options.columns or any(cloud.naming == "given" for cloud in clouds.values()):
        return
    cloud, *_ = clouds.values()
    given = [name_key(name) for name in canonical(options.columns)]
    in_header = set(map(name_key, cloud.channels))
    given_axes = [name for name in given if name in XYZ]
    header_axes = [name for name in XYZ if name in in_header]
    if in_header.issubset(given) and given_axes == header_axes:
        return
    problem = f"{source}: names its own columns ({listing(cloud.channels + cloud.unused)})"
    raise MinstatsError(Message(problem, "`columns` is for files with no header"))


def _shared_channels(clouds: Mapping[str, Cloud]) -> tuple[list[str], list[str]]:
    """Return the channels that every cloud has, and those that only some have."""
    file_with = {cloud.channels: name for name, cloud in clouds.items()}  # An example of each header.
    first_header, *other_headers = file_with
    common = set(places_of(first_header)).intersection(*map(places_of, other_headers))
    shared = [channel for channel in first_header if name_key(channel) in common]
    unshared = []
    for header, name in file_with.items():
        for channel in header:
            if name_key(channel) in common:
                continue
            # One scan may lack colour; a missing coordinate, or a stray nameless column, is a mistake.
            is_needed = channel in XYZ or is_positional(channel) or not shared
            if is_needed and channel not in clouds[name].levels:
                other = next(other for other in file_with if name_key(channel) not in places_of(other))
                problem = (
                    f"{file_with[other]}: has {len(other)} channels ({listing(other)}), but {name} has {len(header)} "
                    f"({listing(header)})"
                )
                raise MinstatsError(Message(problem, "`features` picks the ones to use"))
            unshared.append(channel)
    return shared, list(dict.fromkeys(unshared))
