"""What every layout of a user's files ends in: the channels are chosen on one split, and each split is built alike."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from minstats.data.cloud import Array, Cloud
from minstats.data.dataset import Dataset, Options, Split, TaskName
from minstats.data.layouts.features import choose_channels
from minstats.data.layouts.study import Study
from minstats.data.layouts.targets import infer_task, labels_for
from minstats.data.selection import select, usual_values
from minstats.data.suffixes import stem_of


def assemble(
    source: Path,
    splits: Collection[str],
    read: Callable[[str], Mapping[str, Cloud]],
    options: Options,
    *,
    task: TaskName | None = None,
    labels: Callable[[Collection[str]], Array] | None = None,
    groups: Mapping[str, str] | None = None,
    categories: Mapping[str, str] | None = None,
    study: Study | None = None,
) -> Dataset:
    """`read` gives a split's clouds by name. `labels` labels sets by those names, if their points do not.

    `groups` and `categories` go by the same names, and need hold a split's only once it has been read.
    A `study` adds its covariates, and any labels and groups that it has take the place of these.
    """
    first, covariates = options.first_split(splits), study.covariate_columns if study else []
    if study and study.targets:
        task, labels = study.task(), study.labels
    groups = (study and study.groups) or groups

    def sets(split: str) -> Mapping[str, Cloud]:
        return {name: study.with_covariates(name, x) for name, x in read(split).items()} if study else read(split)

    @cache
    def chosen() -> TaskName:
        return task or options.task or infer_task(source, read(first), options.ignored)

    @cache
    def targets(split: str) -> Array | list[Array]:
        return labels(read(split)) if labels else labels_for(chosen(), read(split), options.ignored)

    channels, unused = choose_channels(source, sets(first), chosen, partial(targets, first), options, covariates)
    medians = options.medians or usual_values(sets(first), channels)

    def load(split: str) -> Split:
        clouds = sets(split)
        return Split(
            clouds=select(source, clouds, channels, medians),
            labels=targets(split),
            names=list(clouds),
            categories=[categories[name] for name in clouds] if categories and chosen() == "segment" else None,
            groups=[groups[name] for name in clouds] if groups else None,
        )

    name = source.resolve().name if source.is_dir() else stem_of(source)
    dataset = Dataset(name, chosen(), channels, {split: partial(load, split) for split in splits}, unused=unused)
    return replace(
        dataset, medians=medians, covariates=tuple(covariates), targets=tuple(study.targets if study else ())
    )
