"""What every reader returns: a file's columns by name, and how its rows form triangles or sets."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from minstats.data.cloud import Array, Cloud, Naming
from minstats.data.columns.channels import (
    LABELS,
    NORMALS,
    XYZ,
    canonical,
    check_distinct,
    in_order,
    name_key,
    positional,
)
from minstats.data.columns.labels import parse_labels
from minstats.data.columns.metadata import CLOCK, ID, metadata_kinds
from minstats.data.columns.numbers import MISSING, has_fractions, have_units, is_number, to_numbers
from minstats.data.columns.text_columns import coded, column_and_level, named_levels
from minstats.data.grouping import rows_by_set
from minstats.data.messages import listing

NUMERIC_KINDS = "fiub"  # NumPy's floats, integers, unsigned integers and truth values.
RANGE_MARK = re.compile(r"-|:|\.\.")
# Three columns are normals if nearly all of their rows have nearly unit length. Text rounds them, and some are zero.
UNIT_LENGTH_TOLERANCE = 0.01
LEAST_UNIT_SHARE = 0.9


@dataclass(frozen=True)
class Written:
    """How a text file spells a table. The ids 1.1 and 1.10 differ, though as numbers they are equal."""

    header: list[str] | None
    cells: Callable[[Sequence[int]], Array]  # Gives the columns at these places, as text.
    decimal_mark: str


@dataclass(frozen=True)
class Table:
    """A file's columns, before it is decided which are channels and which is the label."""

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
        """Build a table with the usual spelling of each name, or with positional names if there is no header."""
        if not arrays or not len(arrays[0]):
            raise ValueError("holds no points")
        titles = canonical(header) if header is not None else _guess_names(arrays)
        check_distinct(titles)
        return cls(dict(zip(titles, arrays, strict=True)), faces, named=header is not None)

    @property
    def is_mesh(self) -> bool:
        return self.faces is not None and len(self.faces) > 0

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def with_columns(self, columns: dict[str, Array]) -> "Table":
        """Return a copy with these columns added, or in place of those that have their names."""
        return replace(self, columns=self.columns | columns)

    def renamed(self, header: Sequence[str]) -> "Table":
        """Return a copy whose columns have the names that the user gave."""
        if len(header) != len(self.columns):
            raise ValueError(f"has {len(self.columns)} columns, not the {len(header)} of {listing(header)}")
        table = Table.of(header, list(self.columns.values()), self.faces)
        new_names = dict(zip(self.columns, table.columns, strict=True))
        errors = {new_names[name]: error for name, error in self.cell_errors.items()}
        return replace(self, columns=table.columns, named=True, cell_errors=errors, names_given=True)

    def named_as(self, header: Sequence[str] | None) -> "Table":
        """Give the columns these names if there are any, unless the file has a header of its own."""
        return self.renamed(header) if header and not self.named else self

    @property
    def decimal_mark(self) -> str:
        return self.written.decimal_mark if self.written else "."

    def as_written(self, name: str) -> Array:
        """Return a column as a text file spells it, which keeps an id such as 007. Other formats give its values."""
        if self.written is None or self.columns[name].dtype == object:
            return self.columns[name]
        place = list(self.columns).index(name)
        return np.asarray(self.written.cells([place])[0])

    def all_as_written(self) -> tuple[list[str], Iterable[Array]]:
        """Return the header and every column, to be written back."""
        if self.written is None:
            return list(self.columns), self.columns.values()
        return self.written.header or list(self.columns), self.written.cells(range(len(self.columns)))

    def grouped_by(self, column: str) -> "Table":
        """Return a copy with a set for each value of `column`."""
        return replace(self, sets=rows_by_set(self.as_written(column), column))

    @cached_property
    def _by_key(self) -> dict[str, str]:
        numbered = {str(number): name for number, name in enumerate(self.columns, 1)}
        return numbered | {name_key(name): name for name in self.columns}

    def find(self, name: str) -> str | None:
        """Find the column with this name in any letter case, or else with this number, counting from 1."""
        return name if name in self.columns else self._by_key.get(name_key(name))

    def require(self, name: str) -> str:
        column = self.find(name)
        if column is None:
            raise ValueError(f"has no column {name!r}; its columns are {listing(self.columns)}")
        return column

    def span(self, item: str) -> list[str]:
        """Find the columns that `item` stands for, if any. It is a name, a number, or a range: 3-168 or CD3:CD45."""
        if (column := self.find(item)) is not None:
            return [column]
        order = list(self.columns)
        for dash in RANGE_MARK.finditer(item):
            first = self.find(item[: dash.start()])
            last = self.find(item[dash.end() :])
            if first is not None and last is not None:
                start, stop = sorted((order.index(first), order.index(last)))
                return order[start : stop + 1]
        return []

    def expand(self, items: Iterable[str]) -> list[str]:
        """Return the columns of these names, numbers and ranges, each once. An item that has none is an error."""
        columns = []
        for item in items:
            columns += self.span(item) or [self.require(item)]
        return list(dict.fromkeys(columns))

    def expand_text(self, text: str) -> list[str]:
        """Expand items that have commas between them, unless all of the text is one name."""
        return self.span(text) or self.expand(text.split(","))

    def label_column(self, name: str | None, features: Sequence[str] | None = None) -> str | None:
        """Find the column called `name`, or else one with a usual name for labels that is not a feature."""
        if name is not None:
            return self.require(name)
        taken = {column for feature in features or () for column in self.span(feature)}
        for column in map(self.find, LABELS):
            if column is not None and column not in taken:
                return column
        return None

    def _is_numeric(self, name: str) -> bool:
        """Tell whether a column is meant to hold numbers. One with a bad cell is, so that using it reports the cell."""
        is_coordinate = self.named and name in XYZ
        return is_coordinate or name in self.cell_errors or self.columns[name].dtype.kind in NUMERIC_KINDS

    def numeric(self) -> tuple[str, ...]:
        """Return the names of the columns of numbers, with x, y and z first."""
        return in_order(list(filter(self._is_numeric, self.columns)))

    @cached_property
    def metadata(self) -> dict[str, str]:
        """The columns that measure nothing, each with its kind, such as an id or a clock.

        A column with fractions is no id, whatever its name: `Id` may be a transistor's drain current.
        """
        kinds = dict(metadata_kinds(self.columns))
        if self.clock:
            kinds[self.clock] = CLOCK
        return {name: kind for name, kind in kinds.items() if kind != ID or not has_fractions(self.columns[name])}

    def measurements(self, skip: Collection[str | None]) -> list[str]:
        """Return the columns of numbers that are not metadata. Times with nothing beside them are the data."""
        available = [name for name in self.numeric() if name not in skip]
        measured = [name for name in available if name not in self.metadata]
        return measured or [name for name in available if self.metadata[name] == CLOCK]

    def _holds_numbers(self, name: str) -> bool:
        """Tell whether a column of text holds only empty cells and numbers.

        A text file's column may be so sparse that its numbers were missed. A data frame's text stays text, except
        for percentages and clock times, which it cannot hold as numbers.
        """
        cells = set(map(str, self.columns[name])) - MISSING
        return all(map(is_number, cells)) if self.written else have_units(cells)

    def numbers(self, columns: Sequence[str], gaps: bool = False) -> Array:
        """Return these columns as float64 (n, C). With `gaps`, NaN is let through, to be filled later."""
        if not columns:
            raise ValueError("has no column of numbers")
        points = np.empty((len(self), len(columns)))
        for i, name in enumerate(columns):
            values = self.columns[name]
            if values.dtype.kind not in NUMERIC_KINDS:
                raise ValueError(self.cell_errors.get(name, f"column {name!r} {_why_not_numbers(values)}"))
            is_bad = np.isinf(values) if gaps else ~np.isfinite(values)
            if is_bad.any():
                row = is_bad.argmax()
                cause = "NaN" if np.isnan(values[row]) else "infinity"
                raise ValueError(f"point {row + 1:,} has {cause} in column {name!r}; values must be finite")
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
        """Take the named channels, or else every measurement and, with `text`, every column of text as its codes.

        `label` and `skip` are exact names of columns, those in `skip` having another use, such as naming the sets.
        `exclude` has the user's names, numbers and ranges, which need not be in this table. Empty cells are NaN.
        """
        excluded = {column for item in exclude for column in self.span(item)}
        taken = {label, *skip, *excluded}
        if channels is None:
            column_of = {name: name for name in self._default_channels(taken, text)}
        else:
            available = [name for name in self.numeric() if name not in taken]
            matches = self._match(channels, available)
            column_of = {channel: column for channel, column in matches.items() if column not in excluded}
            if label in column_of.values():
                raise ValueError(f"column {label!r} cannot be both a feature and the label")
        converted, levels = self._text_as_numbers(column_of, channels or ())
        labels = missing = None
        if label is not None:
            labels, missing = parse_labels(self.as_written(label), self.decimal_mark)
        used = list(column_of.values())
        taken.update(used)
        return Cloud(
            points=converted.numbers(used, gaps=True),
            channels=tuple(column_of),
            labels=labels,
            unused=tuple(name for name in self.columns if name not in taken),
            missing=missing,
            unclassified=self.unclassified if label == "classification" else None,
            naming=self._naming,
            levels=levels,
            excluded=(*dict.fromkeys(filter(self.span, exclude)), *skip),
        )

    @property
    def _naming(self) -> Naming:
        if self.names_given:
            return "given"
        return "header" if self.named else "position"

    def _default_channels(self, taken: Collection[str | None], text: bool) -> list[str]:
        """Return the measurements and then, with `text`, all other columns but metadata. A name may come twice."""
        channels = self.measurements(taken)
        if text:
            channels += [name for name in self.columns if name not in taken and name not in self.metadata]
        return channels

    def _text_as_numbers(
        self, column_of: dict[str, str], channels: Sequence[str]
    ) -> tuple["Table", dict[str, tuple[str, ...]]]:
        """Parse or code the text among the channels' columns. Also return the levels of each coded channel."""
        declared = named_levels(channels, self.columns)  # These are text, whatever they look like in this file.
        levels = {}
        values = dict(self.columns)
        for name, column in column_of.items():
            may_be_numbers = column not in declared
            if may_be_numbers and self._is_numeric(column):
                continue
            if may_be_numbers and self._holds_numbers(column):
                values[column] = to_numbers(values[column], self.decimal_mark)
            else:
                levels[name], values[column] = coded(self.as_written(column))
        return replace(self, columns=values), levels

    def _match(self, channels: Sequence[str], available: Sequence[str]) -> dict[str, str]:
        """Find the column for each channel. A number or a range stands for names, and `element=C` for `element`."""
        wanted = canonical(channels)
        found: dict[str, str] = {}
        missing = []
        for name in wanted:
            span = self.span(name)
            if not span and (pair := column_and_level(name, self._by_key)):
                name = pair[0]
                span = self.span(name)
            match span:
                case []:
                    missing.append(name)
                case [column] if name_key(column) == name_key(name):
                    found[name] = column
                case _:
                    found |= {column: column for column in span}
        if not missing:
            return found
        counts_agree = len(available) == len(channels)
        if counts_agree and not self.named:  # A file without a header gives its columns in order.
            in_file_order = [name for name in self.columns if name in available]
            return dict(zip(wanted, in_file_order, strict=True))
        needed = "" if counts_agree else f" where {len(channels)} are needed"
        raise ValueError(f"has {len(available)} channels ({listing(available)}){needed}; it lacks {listing(missing)}")


def _why_not_numbers(cells: Array) -> str:
    """Quote the first cell that is a word, or else the first that holds anything."""
    # False sorts before True, so words come first, then numbers, and then empty cells.
    word = str(min(cells, key=lambda cell: (not cell, is_number(str(cell)))))
    return f"holds {word[:40]!r}, not numbers" if word else "is empty"


def _guess_names(arrays: Sequence[Array]) -> list[str]:
    """Give positional names, except that three columns of unit length after x y z can only be normals."""
    header = positional(len(arrays))
    after_xyz = arrays[3:6]
    if len(after_xyz) == 3 and all(values.dtype.kind == "f" for values in after_xyz):
        is_unit = np.abs(np.hypot.reduce(after_xyz) - 1) < UNIT_LENGTH_TOLERANCE
        if is_unit.mean() > LEAST_UNIT_SHARE:
            header[3:6] = NORMALS
    return header
