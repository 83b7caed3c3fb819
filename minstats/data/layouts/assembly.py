"""What every layout of a user's files ends in: the channels are chosen on one split, and each split is built alike."""

from collections.abc import Callable, Collection, Mapping
from functools import cache, partial
from pathlib import Path

from minstats.data.cloud import Array, Cloud
from minstats.data.dataset import Dataset, Options, Split, TaskName
from minstats.data.layouts.features import choose_channels, select
from minstats.data.layouts.targets import infer_task, labels_for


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
) -> Dataset:
    """`read` gives a split's clouds by name. `labels` labels sets by those names, if their points do not.

    `groups` and `categories` go by the same names, and need hold a split's only once it has been read.
    """
    first = options.first_split(splits)

    @cache
    def chosen() -> TaskName:
        return task or options.task or infer_task(source, read(first), options.ignored)

    @cache
    def targets(split: str) -> Array | list[Array]:
        return labels(read(split)) if labels else labels_for(chosen(), read(split), options.ignored)

    channels, unused = choose_channels(source, read(first), chosen, partial(targets, first), options)

    def load(split: str) -> Split:
        clouds = read(split)
        return Split(
            clouds=select(clouds, channels),
            labels=targets(split),
            names=list(clouds),
            categories=[categories[name] for name in clouds] if categories and chosen() == "segment" else None,
            groups=[groups[name] for name in clouds] if groups else None,
        )

    name = source.resolve().name if source.is_dir() else source.stem
    return Dataset(name, chosen(), channels, {split: partial(load, split) for split in splits}, unused=unused)
