"""What a sheet says of a data set's sets: their labels, splits, groups and covariates."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from minstats.data.cloud import Array, Cloud
from minstats.data.columns.channels import LABELS, is_positional, key
from minstats.data.columns.labels import folded, parse_labels
from minstats.data.columns.numbers import MISSING
from minstats.data.columns.text_columns import joined, without_columns
from minstats.data.dataset import SPLIT_NAMES, Options, TaskName
from minstats.data.layouts.targets import infer_task, labels_for
from minstats.data.messages import Message, error_context, listing, notice
from minstats.data.sheet import NameIndex, Sheet, counts_rows


@dataclass
class Study:
    sheet: Sheet
    options: Options
    rows: dict[str, int]  # Of the sets that have a row with every label.
    targets: list[str]  # The columns of labels. With none, the labels are in the files or their folders.
    split_column: str | None
    group_column: str | None
    covariate_columns: list[str]

    @staticmethod
    def of(index: NameIndex, options: Options) -> "Study":
        assert options.labels is not None
        named = [*options.covariates, options.groups or "", *(options.label_column or "").split(",")]
        sheet = Sheet.read(options.labels, index, options.schema, options.name_column, named)
        table, rows = sheet.table, _matched(sheet, index)
        with error_context(sheet.path):
            covariates = table.expand(options.covariates)
            targets = (
                table.expand_text(options.label_column) if options.label_column and options.task != "segment" else []
            )
            group = table.find(options.groups or options.schema.group_column or "")
            free = [c for c, cells in table.columns.items() if any(cells) or not is_positional(c)]
            free = [c for c in free if c not in (sheet.name_column, group, *covariates, *targets)]
            split = next((c for c in free if key(c) == "split"), None) or next(
                (c for c in free if _names_splits(table.columns[c])), None
            )
            if not targets and options.task != "segment":
                targets = _find_target(sheet, [column for column in free if column != split])
            if both := set(targets) & {*covariates, sheet.name_column}:
                raise ValueError(f"column {min(both)!r} cannot be both the label and a covariate or the names")
            empty = {name for name, row in rows.items() if any(table.columns[c][row] in MISSING for c in targets)}
            if len(empty) == len(rows):
                raise ValueError(f"has no label in {listing(targets)}" if rows else f"has no row for any {index.kind}")
        if empty:
            notice(f"{sheet.path}: has no label for these, which are left out: {listing(sorted(empty))}")
        if not (group or options.groups) and (found := table.find("group")) not in (None, *targets, *covariates):
            notice(f"{sheet.path}: sets with one value of {found!r} stay on one side of any split")
            group = found
        return Study(
            sheet, options, {n: row for n, row in rows.items() if n not in empty}, targets, split, group, covariates
        )

    def roles(self) -> dict[str, Any]:
        """The fields of the schema that concern the sheet."""
        roles = {"sheet": self.sheet.path.name, "name_column": self.sheet.name_column}
        optional = {
            "covariates": tuple(self.covariate_columns),
            "targets": tuple(self.targets),
            "group_column": self.group_column,
        }
        return roles | {name: value for name, value in optional.items() if value}

    def for_files(self) -> Options:
        """The options without what the sheet has taken for itself."""
        options = self.options
        return replace(
            options,
            features=options.features and without_columns(options.features, self.covariate_columns),
            label_column=None if self.targets else options.label_column,
            groups=None if self.group_column else options.groups,
        )

    def _column(self, column: str | None, allowed: Collection[str] = ()) -> dict[str, str]:
        cells = (
            {name: folded(self.sheet.table.columns[column][row]) for name, row in self.rows.items()} if column else {}
        )
        with error_context(self.sheet.path):
            for name, cell in cells.items():
                if cell not in allowed if allowed else cell in map(folded, MISSING):
                    needs = "train, val or test" if allowed else "a value"
                    raise ValueError(f"column {column!r} holds {cell!r} for {name}, and needs {needs}")
        return cells

    @cached_property
    def splits(self) -> dict[str, str]:
        return {name: SPLIT_NAMES[cell] for name, cell in self._column(self.split_column, SPLIT_NAMES).items()}

    @cached_property
    def groups(self) -> dict[str, str]:
        return self._column(self.group_column)

    def with_covariates(self, name: str, cloud: Cloud) -> Cloud:
        return joined(name, cloud, self._covariates[name]) if self.covariate_columns else cloud

    @cached_property
    def _covariates(self) -> dict[str, Cloud]:
        return self.sheet.covariates(self.covariate_columns, self.rows, self.options.schema.channels)

    @cached_property
    def _labelled(self) -> Mapping[str, Cloud]:
        """Each set as one point with its label, so that the rules for labels in files apply."""
        table = self.sheet.table
        with error_context(self.sheet.path):
            labels = parse_labels(table.columns[self.targets[0]][list(self.rows.values())], table.decimal_mark)[0]
        return {name: Cloud(np.empty((1, 0)), (), labels[i : i + 1]) for i, name in enumerate(self.rows)}

    def task(self) -> TaskName:
        inferred = "regress" if self.targets[1:] else self.options.task
        return inferred or infer_task(self.sheet.path, self._labelled, self.options.ignored)

    def labels(self, names: Collection[str]) -> Array:
        if self.task() != "regress":
            return np.asarray(labels_for("classify", {name: self._labelled[name] for name in names}, ("-1",)))
        columns = [self.sheet.numbers(column, [self.rows[name] for name in names]) for column in self.targets]
        return np.column_stack(columns) if len(columns) > 1 else columns[0]


def _matched(sheet: Sheet, index: NameIndex) -> dict[str, int]:
    """Each set's row. The sets and the rows that have no partner are named."""
    rows, cells, what = sheet.match(index), sheet.table.columns[sheet.name_column], index.kind
    if lacking := [name for name in index.spellings if name not in rows]:
        notice(f"{sheet.path}: has no row for {len(lacking):,} of the {what}s, which are left out: {listing(lacking)}")
    used = {"", *cells[list(rows.values())]}
    if spare := [cell for cell in cells if cell not in used]:
        notice(f"{sheet.path}: no {what} was found for {len(spare):,} of its rows: {listing(spare)}")
    return rows


def _names_splits(cells: Array) -> bool:
    """A column of test and control names no splits. One of train and test does, even with a slip in it."""
    splits = [SPLIT_NAMES[cell] for cell in map(folded, cells) if cell in SPLIT_NAMES]
    return len(splits) == len(cells) or (2 * len(splits) > len(cells) and len(set(splits)) > 1)


def _find_target(sheet: Sheet, free: list[str]) -> list[str]:
    """The column with a usual name for labels, or the only one that has no other use."""
    usual = [column for column in free if key(column) in LABELS]
    others = [column for column in free if key(column) != "group" and not counts_rows(sheet.table.columns[column])]
    if len(usual or others) > 1:
        raise ValueError(
            Message(f"its labels could be in any of {listing(usual or others)}", "`label_column` says which")
        )
    return usual or others or free
