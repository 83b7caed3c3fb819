"""What a sheet says of a data set's sets: their labels, splits, groups and covariates."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from minstats.data.cloud import Array, Cloud
from minstats.data.columns.channels import LABELS, is_positional, name_key
from minstats.data.columns.labels import folded, parse_labels
from minstats.data.columns.numbers import MISSING
from minstats.data.columns.text_columns import append_covariates, without_columns
from minstats.data.dataset import SPLIT_NAMES, Options, TaskName
from minstats.data.layouts.targets import infer_task, labels_for
from minstats.data.messages import Message, error_context, listing, notice
from minstats.data.sheet import NameIndex, Sheet, counts_rows
from minstats.data.table import Table


@dataclass
class Study:
    """A study is a sheet whose rows are matched to the sets, and whose columns have their roles."""

    sheet: Sheet
    options: Options
    rows: dict[str, int]  # Of the sets that have a row with every label.
    targets: list[str]  # The columns of labels. With none, the labels are in the files or their folders.
    split_column: str | None
    group_column: str | None
    covariate_columns: list[str]

    @staticmethod
    def of(index: NameIndex, options: Options) -> "Study":
        """Read the sheet that the options name, and find what each of its columns is for."""
        assert options.labels is not None
        label_columns = (options.label_column or "").split(",")
        asked_for = [*options.covariates, options.groups or "", *label_columns]
        sheet = Sheet.read(options.labels, index, options.schema, options.name_column, asked_for)
        table = sheet.table
        rows = _matched(sheet, index)

        with error_context(sheet.path):
            covariates = table.expand(options.covariates)
            labels_are_per_set = options.task != "segment"
            targets = []
            if labels_are_per_set and options.label_column:
                targets = table.expand_text(options.label_column)
            group = table.find(options.groups or options.schema.group_column or "")
            free = _free_columns(table, taken=(sheet.name_column, group, *covariates, *targets))
            split = _find_split(table, free)
            if labels_are_per_set and not targets:
                targets = _find_target(table, [column for column in free if column != split])
            if both := set(targets) & {*covariates, sheet.name_column}:
                raise ValueError(f"column {min(both)!r} cannot be both the label and a covariate or the names")
            if not rows:
                raise ValueError(f"has no row for any {index.kind}")
            labelled = {name: row for name, row in rows.items() if _is_filled(table, row, targets)}
            if not labelled:
                raise ValueError(f"has no label in {listing(targets)}")

        if unlabelled := sorted(rows.keys() - labelled):
            notice(f"{sheet.path}: has no label for these, which are left out: {listing(unlabelled)}")
        usual_group = table.find("group")
        if not group and not options.groups and usual_group not in (None, *targets, *covariates):
            notice(f"{sheet.path}: sets with one value of {usual_group!r} stay on one side of any split")
            group = usual_group
        return Study(sheet, options, labelled, targets, split, group, covariates)

    def roles(self) -> dict[str, Any]:
        """Return the fields of the schema that concern the sheet."""
        roles = {"sheet": self.sheet.path.name, "name_column": self.sheet.name_column}
        optional = {
            "covariates": tuple(self.covariate_columns),
            "targets": tuple(self.targets),
            "group_column": self.group_column,
        }
        return roles | {name: value for name, value in optional.items() if value}

    def for_files(self) -> Options:
        """Return the options without what the sheet has taken for itself."""
        options = self.options
        return replace(
            options,
            features=options.features and without_columns(options.features, self.covariate_columns),
            label_column=None if self.targets else options.label_column,
            groups=None if self.group_column else options.groups,
        )

    def _cells(self, column: str | None, is_valid: Callable[[str], bool], needs: str) -> dict[str, str]:
        """Return each set's cell in a column, if there is one. `needs` says in words which cells are valid."""
        if not column:
            return {}
        cells = {}
        with error_context(self.sheet.path):
            for name, row in self.rows.items():
                cell = folded(self.sheet.table.columns[column][row])
                if not is_valid(cell):
                    raise ValueError(f"column {column!r} holds {cell!r} for {name}, and needs {needs}")
                cells[name] = cell
        return cells

    @cached_property
    def splits(self) -> dict[str, str]:
        """Each set has a split here, if the sheet has a column of them."""
        cells = self._cells(self.split_column, lambda cell: cell in SPLIT_NAMES, needs="train, val or test")
        return {name: SPLIT_NAMES[cell] for name, cell in cells.items()}

    @cached_property
    def groups(self) -> dict[str, str]:
        """Each set has a group here, if the sheet has a column of them."""
        empty_cells = set(map(folded, MISSING))
        return self._cells(self.group_column, lambda cell: cell not in empty_cells, needs="a value")

    def with_covariates(self, clouds: Mapping[str, Cloud]) -> Mapping[str, Cloud]:
        """Give every point its set's covariates as further channels."""
        if not self.covariate_columns:
            return clouds
        return {name: append_covariates(name, cloud, self._covariates[name]) for name, cloud in clouds.items()}

    @cached_property
    def _covariates(self) -> dict[str, Cloud]:
        return self.sheet.covariates(self.covariate_columns, self.rows, self.options.schema.channels)

    @cached_property
    def _label_clouds(self) -> Mapping[str, Cloud]:
        """Each set gets a stand-in cloud of one point with its label, so that the rules for labels in files apply."""
        table = self.sheet.table
        column = table.columns[self.targets[0]]
        with error_context(self.sheet.path):
            labels, _ = parse_labels(column[list(self.rows.values())], table.decimal_mark)
        return {name: Cloud(np.empty((1, 0)), (), labels[i : i + 1]) for i, name in enumerate(self.rows)}

    def task(self) -> TaskName:
        """Return the task of the sheet's labels. Several columns of them are regressed together."""
        if len(self.targets) > 1:
            return "regress"
        return self.options.task or infer_task(self.sheet.path, self._label_clouds, self.options.ignored)

    def labels(self, names: Collection[str]) -> Array:
        """Return the class, the number or the row of numbers of each of these sets."""
        if self.task() != "regress":
            labelled = {name: self._label_clouds[name] for name in names}
            return np.asarray(labels_for("classify", labelled, ignored=()))
        rows = [self.rows[name] for name in names]
        columns = [self.sheet.numbers(column, rows) for column in self.targets]
        return np.column_stack(columns) if len(columns) > 1 else columns[0]


def _matched(sheet: Sheet, index: NameIndex) -> dict[str, int]:
    """Return each set's row, and warn of the sets and the rows that have no partner."""
    rows = sheet.match(index)
    kind = index.kind
    if lacking := [name for name in index.spellings if name not in rows]:
        notice(f"{sheet.path}: has no row for {len(lacking):,} of the {kind}s, which are left out: {listing(lacking)}")
    used = {sheet.names[row] for row in rows.values()}
    if spare := [cell for cell in sheet.names if cell and cell not in used]:
        notice(f"{sheet.path}: no {kind} was found for {len(spare):,} of its rows: {listing(spare)}")
    return rows


def _is_filled(table: Table, row: int, columns: Collection[str]) -> bool:
    return MISSING.isdisjoint(table.columns[column][row] for column in columns)


def _free_columns(table: Table, taken: Collection[str | None]) -> list[str]:
    """Return the columns that have no role yet. One with neither a name nor any cell is only a stray separator."""
    real = [column for column, cells in table.columns.items() if any(cells) or not is_positional(column)]
    return [column for column in real if column not in taken]


def _find_split(table: Table, free: list[str]) -> str | None:
    """Find the column that is named split, or else the first whose cells name splits."""
    for column in free:
        if name_key(column) == "split":
            return column
    return next((column for column in free if _names_splits(table.columns[column])), None)


def _names_splits(cells: Array) -> bool:
    """A column of test and control names no splits. One of train and test does, even with a slip in it."""
    splits = [SPLIT_NAMES[cell] for cell in map(folded, cells) if cell in SPLIT_NAMES]
    most_are_splits = len(splits) > len(cells) / 2
    splits_differ = len(set(splits)) > 1
    return len(splits) == len(cells) or (most_are_splits and splits_differ)


def _find_target(table: Table, free: list[str]) -> list[str]:
    """Find the column with a usual name for labels, or the only one that has no other use."""
    usual = [column for column in free if name_key(column) in LABELS]
    others = [column for column in free if name_key(column) != "group" and not counts_rows(table.columns[column])]
    candidates = usual or others
    if len(candidates) > 1:
        raise ValueError(Message(f"its labels could be in any of {listing(candidates)}", "`label_column` says which"))
    return candidates or free  # With nothing else left, even a column named group or one that counts may be labels.
