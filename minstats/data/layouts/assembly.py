"""What every layout of a user's files ends in: the schema is fitted on one split, and each split is built alike."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from minstats.data.cloud import Array, Cloud
from minstats.data.columns.features import fit_schema
from minstats.data.dataset import Dataset, Options, Split, TaskName, check_groups
from minstats.data.layouts.study import Study
from minstats.data.layouts.targets import infer_task, labels_for
from minstats.data.messages import Message, notice
from minstats.data.suffixes import stem_of


def assemble(
    source: Path,
    splits: Mapping[str, Collection[str]],
    read: Callable[[str], Mapping[str, Cloud]],
    options: Options,
    *,
    task: TaskName | None = None,
    labels_of: Callable[[Collection[str]], Array] | None = None,
    groups: Mapping[str, str] | None = None,
    categories: Mapping[str, str] | None = None,
    study: Study | None = None,
    **roles: Any,
) -> Dataset:
    """Fit a schema on the first split, and return the data set whose splits all follow it.

    `splits` has the sets' names, as far as they are known before reading. `read` gives a split's clouds by name.
    `labels_of` returns the labels of the sets with some of those names, if their points have none.
    `groups` and `categories` go by the same names, and need hold a split's only once it has been read.
    A `study` adds its covariates, and any labels and groups that it has take the place of these.
    `roles` are the fields of the schema that the layout knows, such as `group_column` and `targets`.
    """
    first = options.first_split(splits)
    file_options = options
    if study:
        file_options = study.for_files()
        if study.targets:
            task = study.task()
            labels_of = study.labels
        groups = study.groups or groups
        roles |= study.roles()
    if groups:
        check_groups(source, {split: [groups[name] for name in names] for split, names in splits.items()})
    has_several_targets = len(roles.get("targets", ())) > 1
    if has_several_targets and options.task not in (None, "regress"):
        raise ValueError(Message(f"to {options.task} needs one column of labels", "`label_column` names it"))

    def read_with_covariates(split: str) -> Mapping[str, Cloud]:
        clouds = read(split)
        return study.with_covariates(clouds) if study else clouds

    @cache
    def chosen_task() -> TaskName:
        return task or options.task or infer_task(source, read(first), options.ignored)

    @cache
    def labels_of_split(split: str) -> Array | list[Array]:
        clouds = read(split)
        return labels_of(clouds) if labels_of else labels_for(chosen_task(), clouds, options.ignored)

    schema = options.schema
    clouds = read_with_covariates(first)
    if not schema.channels:
        covariates = roles.get("covariates", ())
        first_labels = partial(labels_of_split, first)
        schema = replace(
            fit_schema(source, clouds, chosen_task, first_labels, options, groups or {}, covariates),
            set_column=file_options.set_column,
            label_column=file_options.label_column,
            columns=tuple(file_options.columns or ()),
            **roles,
        )
    elif not groups and (lost := schema.group_column or schema.group_pattern):
        problem = f"{source}: lacks the groups of training ({lost}), so each set counts as independent"
        notice(Message(problem, "`groups` names others"))

    def load(split: str) -> Split:
        clouds = read_with_covariates(split)
        return Split(
            clouds=schema.apply(source, clouds),
            labels=labels_of_split(split),
            names=list(clouds),
            categories=_for_each(clouds, categories) if chosen_task() == "segment" else None,
            groups=_for_each(clouds, groups),
        )

    return Dataset(
        name=source.resolve().name if source.is_dir() else stem_of(source),
        task=chosen_task(),
        channels=schema.channels,
        loaders={split: partial(load, split) for split in splits},
        schema=schema,
    )


def _for_each(names: Collection[str], values: Mapping[str, str] | None) -> list[str] | None:
    """Return these sets' groups or categories, if the data has any."""
    return [values[name] for name in names] if values else None
