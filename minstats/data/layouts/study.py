"""What a sheet says of a data set's sets: their labels, splits, groups and covariates."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from minstats.data.channels import LABELS, is_positional, key
from minstats.data.cloud import Array, Cloud
from minstats.data.dataset import SPLIT_NAMES, Options, TaskName
from minstats.data.labels import MISSING, folded, parse_labels
from minstats.data.layouts.targets import infer_task, labels_for
from minstats.data.messages import Message, error_context, listing, notice
from minstats.data.sheet import NameIndex, Sheet, as_numbers, name_the_unmatched
from minstats.data.text_columns import column_and_level, joined


@dataclass
class Study:
    sheet: Sheet
    options: Options
    targets: list[str]  # The columns of labels. With none, the labels are in the files or their folders.
    split_column: str | None
    group_column: str | None
    covariate_columns: list[str]

    @staticmethod
    def of(index: NameIndex, options: Options) -> "Study":
        assert options.labels is not None
        sheet = Sheet.read(Path(options.labels), index)
        name_the_unmatched(sheet, index)
        table = sheet.table
        with error_context(sheet.path):
            covariates = table.expand(options.covariates)
            group = options.groups and table.find(options.groups)
            free = [c for c in table.columns if c not in (sheet.name_column, group, *covariates)]
            split = table.find("split") or next((c for c in free if _names_splits(table.columns[c])), None)
            targets = _targets(
                sheet, options, [c for c in free if c != split and (any(table.columns[c]) or not is_positional(c))]
            )
            if both := set(targets) & {*covariates, sheet.name_column}:
                raise ValueError(f"column {min(both)!r} cannot be both the label and a covariate or the names")
        if options.groups is None and (found := table.find("group")) not in (None, *targets, *covariates):
            notice(f"{sheet.path}: sets with one value of {found!r} stay on one side of any split")
            group = found
        return Study(sheet, options, targets, split, group or None, covariates)

    def for_files(self) -> Options:
        """The options without what the sheet has taken for itself."""
        options, own = self.options, set(map(key, self.covariate_columns))
        features = options.features and [
            f for f in options.features if key(f) not in own and not column_and_level(f, own)
        ]
        return replace(
            options,
            features=features,
            label_column=None if self.targets else options.label_column,
            groups=None if self.group_column else options.groups,
        )

    @cached_property
    def names(self) -> list[str]:
        """The sets that have a row, with every label."""
        columns = [self.sheet.table.columns[column] for column in self.targets]
        empty = {name for name, row in self.sheet.rows.items() if any(cells[row] in MISSING for cells in columns)}
        if empty:
            notice(f"{self.sheet.path}: has no label for these, which are left out: {listing(sorted(empty))}")
        if len(empty) == len(self.sheet.rows):
            raise ValueError(f"{self.sheet.path} has no label in {listing(self.targets)}")
        return [name for name in self.sheet.rows if name not in empty]

    def _column(self, column: str, allowed: Collection[str] = ()) -> dict[str, str]:
        cells = dict(zip(self.names, map(folded, self.sheet.cells(column, self.names)), strict=True))
        with error_context(self.sheet.path):
            for name, cell in cells.items():
                if cell not in allowed if allowed else cell in map(folded, MISSING):
                    needs = "train, val or test" if allowed else "a value"
                    raise ValueError(f"column {column!r} holds {cell!r} for {name}, and needs {needs}")
        return cells

    @cached_property
    def splits(self) -> dict[str, str]:
        cells = self._column(self.split_column, SPLIT_NAMES) if self.split_column else {}
        return {name: SPLIT_NAMES[cell] for name, cell in cells.items()}

    @cached_property
    def groups(self) -> dict[str, str]:
        return self._column(self.group_column) if self.group_column else {}

    def with_covariates(self, name: str, cloud: Cloud) -> Cloud:
        return joined(name, cloud, self._covariates[name]) if self.covariate_columns else cloud

    @cached_property
    def _covariates(self) -> dict[str, Cloud]:
        return self.sheet.covariates(self.covariate_columns, self.names)

    @cached_property
    def _labelled(self) -> Mapping[str, Cloud]:
        """Each set as one point with its label, so that the rules for labels in files apply."""
        with error_context(self.sheet.path):
            labels = parse_labels(self.sheet.cells(self.targets[0], self.names))[0]
        return {name: Cloud(np.empty((1, 0)), (), labels[i : i + 1]) for i, name in enumerate(self.names)}

    def task(self) -> TaskName:
        if len(self.targets) > 1 and self.options.task not in (None, "regress"):
            raise ValueError(Message(f"to {self.options.task} needs one column of labels", "`label_column` names it"))
        if len(self.targets) > 1:
            return "regress"
        return self.options.task or infer_task(self.sheet.path, self._labelled, self.options.ignored)

    def labels(self, names: Collection[str]) -> Array:
        if self.task() != "regress":
            return np.asarray(labels_for("classify", {name: self._labelled[name] for name in names}, ("-1",)))
        with error_context(self.sheet.path):
            columns = [as_numbers(column, self.sheet.cells(column, names)) for column in self.targets]
        return np.column_stack(columns) if len(columns) > 1 else columns[0]


def _counts_rows(cells: Array) -> bool:
    return len(cells) > 2 and any(list(cells) == [str(i + start) for i in range(len(cells))] for start in (0, 1))


def _names_splits(cells: Array) -> bool:
    return 2 * sum(folded(cell) in SPLIT_NAMES for cell in cells) > len(cells)


def _targets(sheet: Sheet, options: Options, free: list[str]) -> list[str]:
    """The columns that were named, or one with a usual name, or the only one that has no other use."""
    if options.task == "segment":
        return []
    if options.label_column:
        return sheet.table.expand_text(options.label_column)
    usual = [column for column in free if key(column) in LABELS]
    others = [column for column in free if key(column) != "group" and not _counts_rows(sheet.table.columns[column])]
    if len(usual or others) > 1:
        raise ValueError(
            Message(f"its labels could be in any of {listing(usual or others)}", "`label_column` says which")
        )
    return usual or others or free
