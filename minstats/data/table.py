"""What every reader returns: a file's columns by name, and how its rows form triangles or sets."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from minstats.data.cloud import Array, Cloud, Naming
from minstats.data.columns import channels as names
from minstats.data.columns.labels import parse_labels
from minstats.data.columns.metadata import CLOCK, ID, metadata_kinds
from minstats.data.columns.numbers import MISSING, has_fractions, have_units, is_number, to_numbers
from minstats.data.columns.text_columns import coded, column_and_level, named_levels
from minstats.data.grouping import rows_by_set
from minstats.data.messages import listing


@dataclass(frozen=True)
class Written:
    """How a text file spells a table. The ids 1.1 and 1.10 differ, though as numbers they are equal."""

    header: list[str] | None
    cells: Callable[[Sequence[int]], Array]  # Gives the columns at these places, as text.
    decimal_mark: str


@dataclass(frozen=True)
class Table:
    columns: dict[str, Array]  # In the file's order, each of its own type.
    faces: Array | None = None
    named: bool = True  # False if the file has no header, so that the names are positional.
    cell_errors: dict[str, str] = field(default_factory=dict)  # For a numeric column with a bad cell, the error.
    sets: dict[str, Array] = field(default_factory=dict)  # Each set's row numbers, after `grouped_by`.
    names_given: bool = False  # True if the names are the user's, after `renamed`.
    written: Written | None = None
    unclassified: int | None = None  # The class that the format reserves, in `classification`, for no label.
    clock: str | None = None  # The column that the file's format declares to be the time of acquisition.

    @classmethod
    def of(cls, header: Sequence[str] | None, arrays: Sequence[Array], faces: Array | None = None) -> "Table":
        if not arrays or not len(arrays[0]):
            raise ValueError("holds no points")
        titles = names.canonical(header) if header is not None else _guess_names(arrays)
        names.check_distinct(titles)
        return cls(dict(zip(titles, arrays, strict=True)), faces, named=header is not None)

    @property
    def is_mesh(self) -> bool:
        return self.faces is not None and len(self.faces) > 0

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def renamed(self, header: Sequence[str]) -> "Table":
        if len(header) != len(self.columns):
            raise ValueError(f"has {len(self.columns)} columns, not the {len(header)} of {listing(header)}")
        table = Table.of(header, list(self.columns.values()), self.faces)
        new_names = dict(zip(self.columns, table.columns, strict=True))
        errors = {new_names[name]: error for name, error in self.cell_errors.items()}
        return replace(self, columns=table.columns, named=True, cell_errors=errors, names_given=True)

    def named_as(self, header: Sequence[str] | None) -> "Table":
        """With these names if there are any, unless the file has a header of its own."""
        return self.renamed(header) if header and not self.named else self

    @property
    def decimal_mark(self) -> str:
        return self.written.decimal_mark if self.written else "."

    def as_written(self, name: str) -> Array:
        """A column of names or labels, which stay text if the file has them as text."""
        if self.written is None or self.columns[name].dtype == object:
            return self.columns[name]
        return np.asarray(self.written.cells([list(self.columns).index(name)])[0])

    def all_as_written(self) -> tuple[list[str], Iterable[Array]]:
        """The header and every column, to be written back."""
        if self.written is None:
            return list(self.columns), self.columns.values()
        return self.written.header or list(self.columns), self.written.cells(range(len(self.columns)))

    def grouped_by(self, column: str) -> "Table":
        """With a set for each value of `column`."""
        return replace(self, sets=rows_by_set(self.as_written(column), column))

    @cached_property
    def _by_key(self) -> dict[str, str]:
        numbered = {str(number): name for number, name in enumerate(self.columns, 1)}
        return numbered | {names.key(name): name for name in self.columns}

    def find(self, name: str) -> str | None:
        """The column with this name in any letter case, or else with this number, counting from 1."""
        return name if name in self.columns else self._by_key.get(names.key(name))

    def require(self, name: str) -> str:
        column = self.find(name)
        if column is None:
            raise ValueError(f"has no column {name!r}; its columns are {listing(self.columns)}")
        return column

    def span(self, item: str) -> list[str]:
        """The column that this names or numbers, or those of a range such as 3-168 or CD3:CD45; or else none."""
        if (column := self.find(item)) is not None:
            return [column]
        order = list(self.columns)
        for dash in re.finditer(r"-|:|\.\.", item):
            first, last = self.find(item[: dash.start()]), self.find(item[dash.end() :])
            if first is not None and last is not None:
                start, stop = sorted((order.index(first), order.index(last)))
                return order[start : stop + 1]
        return []

    def expand(self, items: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(column for item in items for column in self.span(item) or [self.require(item)]))

    def expand_text(self, text: str) -> list[str]:
        """The same for items with commas between them, unless all of the text is one name."""
        return self.span(text) or self.expand(text.split(","))

    def label_column(self, name: str | None, features: Sequence[str] | None = None) -> str | None:
        """The column called `name`, or else one with a usual name for labels that is not a feature."""
        if name is not None:
            return self.require(name)
        taken = {column for feature in features or () for column in self.span(feature)}
        return next((c for c in map(self.find, names.LABELS) if c is not None and c not in taken), None)

    def _is_numeric(self, name: str) -> bool:
        """A column with a bad cell counts, so that using it reports that cell."""
        return self.columns[name].dtype.kind in "fiub" or name in self.cell_errors or (name in names.XYZ and self.named)

    def numeric(self) -> tuple[str, ...]:
        return names.in_order(list(filter(self._is_numeric, self.columns)))

    @cached_property
    def metadata(self) -> dict[str, str]:
        """The columns that measure nothing, and what each holds. With fractions, `Id` is no id but a current."""
        kinds = metadata_kinds(self.columns) | ({self.clock: CLOCK} if self.clock else {})
        return {name: kind for name, kind in kinds.items() if kind != ID or not has_fractions(self.columns[name])}

    def measurements(self, skip: Collection[str | None]) -> list[str]:
        """The columns of numbers that are not metadata. Times with nothing beside them are the data."""
        free = [name for name in self.numeric() if name not in skip]
        return [n for n in free if n not in self.metadata] or [n for n in free if self.metadata[n] == CLOCK]

    def _holds_numbers(self, name: str) -> bool:
        """Whether a column of text holds only empty cells and numbers.

        A text file's column may be so sparse that its numbers were missed. A data frame's type is believed.
        """
        cells = set(map(str, self.columns[name])) - MISSING
        return all(map(is_number, cells)) if self.written else have_units(cells)

    def numbers(self, columns: Sequence[str], gaps: bool = False) -> Array:
        """These columns as float64 (n, C). With `gaps`, NaN is let through, to be filled later."""
        if not columns:
            raise ValueError("has no column of numbers")
        points = np.empty((len(self), len(columns)))
        for i, name in enumerate(columns):
            values = self.columns[name]
            if values.dtype.kind not in "fiub":
                word = str(min(values, key=lambda cell: (not cell, is_number(str(cell)))))  # Else a number, or nothing.
                cause = f"holds {word[:40]!r}, not numbers" if word else "is empty"
                raise ValueError(self.cell_errors.get(name, f"column {name!r} {cause}"))
            if (bad := np.isinf(values) if gaps else ~np.isfinite(values)).any():
                cause = "NaN" if np.isnan(values[bad.argmax()]) else "infinity"
                raise ValueError(f"point {bad.argmax() + 1:,} has {cause} in column {name!r}; values must be finite")
            points[:, i] = values
        return points

    def cloud(
        self,
        channels: Sequence[str] | None = None,
        label: str | None = None,
        skip: Iterable[str] = (),
        exclude: Sequence[str] = (),
        text: bool = False,
    ) -> Cloud:
        """The named channels, or else every measurement and, with `text`, every column of text as its codes.

        `label` and `skip` name columns of this table. Empty cells are NaN.
        """
        left_out = {item: self.span(item) for item in exclude}
        excluded = set[str]().union(*left_out.values())
        taken = {label, *skip, *excluded}
        if channels is None:
            others = [name for name in self.columns if name not in taken and name not in self.metadata]
            found = {name: name for name in (*self.measurements(taken), *(others if text else ()))}
        else:
            found = self._match(channels, [name for name in self.numeric() if name not in taken])
            found = {name: own for name, own in found.items() if own not in excluded}
            if label in found.values():
                raise ValueError(f"column {label!r} cannot be both a feature and the label")
        declared = named_levels(channels or (), self.columns)  # Text, whatever they look like in this file.
        levels, values = {}, dict(self.columns)
        for name, column in found.items():
            if column not in declared and self._is_numeric(column):
                continue
            if column not in declared and self._holds_numbers(column):
                values[column] = to_numbers(values[column], self.decimal_mark)
            else:
                levels[name], values[column] = coded(self.as_written(column))
        labels, missing = (None, None) if label is None else parse_labels(self.as_written(label), self.decimal_mark)
        taken.update(found.values())
        naming: Naming = "given" if self.names_given else "header" if self.named else "position"
        return Cloud(
            replace(self, columns=values).numbers(list(found.values()), gaps=True),
            tuple(found),
            labels,
            tuple(name for name in self.columns if name not in taken),
            missing,
            self.unclassified if label == "classification" else None,
            naming=naming,
            levels=levels,
            excluded=tuple(item for item, span in left_out.items() if span) + tuple(skip),
        )

    def _match(self, channels: Sequence[str], free: Sequence[str]) -> dict[str, str]:
        """The column for each channel. A number or a range stands for names, and `element=C` for `element`."""
        found, missing = dict[str, str](), []
        for name in names.canonical(channels):
            if not (span := self.span(name)) and (pair := column_and_level(name, self._by_key)):
                name, span = pair[0], self.span(pair[0])
            is_name = len(span) == 1 and names.key(span[0]) == names.key(name)
            found |= {name: span[0]} if is_name else {column: column for column in span}
            missing += [] if span else [name]
        if not missing:
            return found
        if not self.named and len(free) == len(channels):
            in_order = [name for name in self.columns if name in free]
            return dict(zip(names.canonical(channels), in_order, strict=True))
        count = "" if len(free) == len(channels) else f" where {len(channels)} are needed"
        raise ValueError(f"has {len(free)} channels ({listing(free)}){count}; it lacks {listing(missing)}")


def _guess_names(arrays: Sequence[Array]) -> list[str]:
    """Positional names, except that three columns of unit length after x y z can only be normals."""
    header = names.positional(len(arrays))
    if len(arrays) >= 6 and all(values.dtype.kind == "f" for values in arrays[3:6]):
        length = np.hypot.reduce(arrays[3:6])
        if np.mean(np.abs(length - 1) < 0.01) > 0.9:
            header[3:6] = names.NORMALS
    return header
