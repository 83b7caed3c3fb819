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
    labels: Callable[[Collection[str]], Array] | None = None,
    groups: Mapping[str, str] | None = None,
    categories: Mapping[str, str] | None = None,
    study: Study | None = None,
    **roles: Any,
) -> Dataset:
    """`splits` has the sets' names, as far as they are known before reading. `read` gives a split's clouds by name.

    `labels` labels sets by those names, if their points do not.
    `groups` and `categories` go by the same names, and need hold a split's only once it has been read.
    A `study` adds its covariates, and any labels and groups that it has take the place of these.
    `roles` are the fields of the schema that the layout knows.
    """
    first, own = options.first_split(splits), study.for_files() if study else options
    if study and study.targets:
        task, labels = study.task(), study.labels
    groups = (study and study.groups) or groups
    if groups:
        check_groups(source, {split: [groups[name] for name in names] for split, names in splits.items()})
    roles |= study.roles() if study else {}
    if roles.get("targets", ())[1:] and options.task not in (None, "regress"):
        raise ValueError(Message(f"to {options.task} needs one column of labels", "`label_column` names it"))

    def sets(split: str) -> Mapping[str, Cloud]:
        return {name: study.with_covariates(name, x) for name, x in read(split).items()} if study else read(split)

    @cache
    def chosen() -> TaskName:
        return task or options.task or infer_task(source, read(first), options.ignored)

    @cache
    def targets(split: str) -> Array | list[Array]:
        return labels(read(split)) if labels else labels_for(chosen(), read(split), options.ignored)

    schema, clouds = options.schema, sets(first)
    if not schema.channels:
        roles |= {"set_column": own.set_column, "label_column": own.label_column, "columns": own.columns or ()}
        covariates = roles.get("covariates", ())
        fitted = fit_schema(source, clouds, chosen, partial(targets, first), options, groups or {}, covariates)
        schema = replace(fitted, **roles)
    elif not groups and (lost := schema.group_column or schema.group_pattern):
        problem = f"{source}: lacks the groups of training ({lost}), so each set counts as independent"
        notice(Message(problem, "`groups` names others"))

    def load(split: str) -> Split:
        clouds = sets(split)
        return Split(
            clouds=schema.apply(source, clouds),
            labels=targets(split),
            names=list(clouds),
            categories=[categories[name] for name in clouds] if categories and chosen() == "segment" else None,
            groups=[groups[name] for name in clouds] if groups else None,
        )

    name = source.resolve().name if source.is_dir() else stem_of(source)
    return Dataset(name, chosen(), schema.channels, {split: partial(load, split) for split in splits}, schema=schema)
