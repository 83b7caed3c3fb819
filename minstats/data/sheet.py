"""A table with a row for each set: its name, and such things as its label, split, group and covariates."""

import csv
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from minstats.data.cloud import Array, Cloud
from minstats.data.columns.channels import check_distinct, is_positional
from minstats.data.columns.labels import normalize_name, without_decimals
from minstats.data.columns.numbers import are_numbers, decimal_mark, have_units, is_number, to_numbers
from minstats.data.columns.schema import Schema
from minstats.data.columns.text_columns import coded, named_levels
from minstats.data.formats import parquet, text
from minstats.data.formats.sniffing import SAMPLE_ROWS, SEPARATORS, columns_of, find_header
from minstats.data.messages import Message, error_context, failing_as, listing
from minstats.data.read import check_file
from minstats.data.suffixes import stem_of
from minstats.data.table import Table, Written

FRAME = Path("the sheet")  # What messages call a sheet that is a data frame.
ONE_COLUMN = "\x1f"  # As a separator. No text holds it.


def _parts(path: str) -> list[str]:
    return [part for part in re.split(r"[/\\]", normalize_name(path)) if part not in ("", ".")]


def _tails(cell: str) -> list[str]:
    """A path may come from another machine, so its first folders are dropped until it fits."""
    parts = _parts(cell)
    return list(dict.fromkeys([normalize_name(cell), *("/".join(parts[start:]) for start in range(len(parts)))]))


def _folders(path: str) -> dict[int, str]:
    """A path's folders by their depth: the one that holds the file is 1."""
    return dict(enumerate(map(str.casefold, _parts(path)[-2::-1]), 1))


def _loosely(name: str) -> str:
    """A spreadsheet turns 007 into 7."""
    return re.sub(r"^0+(?=\d+$)", "", without_decimals(name).casefold())


class NameIndex:
    """Finds a set by any of its spellings, in any letter case. The last spelling is the fullest."""

    def __init__(self, spellings: Mapping[str, Sequence[str]], kind: str) -> None:
        self.spellings, self.kind = spellings, kind
        self.exact, self.loose = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
        for name, own in spellings.items():
            for spelling in map(normalize_name, own):
                self.exact[spelling].add(name)
                self.loose[_loosely(spelling)].add(name)

    @staticmethod
    def of_sets(names: Mapping[str, str]) -> "NameIndex":
        return NameIndex({name: [short] for name, short in names.items()}, "set")

    @staticmethod
    def of_files(files: Iterable[Path]) -> "NameIndex":
        """A file goes by its name or by the end of its path, with or without the suffix."""

        def spellings(file: Path) -> list[str]:
            folders, names = file.absolute().parts[1:-1], (file.name, file.name.removesuffix(".gz"), stem_of(file))
            return ["/".join([*folders[start:], name]) for start in range(len(folders), -1, -1) for name in names]

        return NameIndex({str(file): spellings(file) for file in files}, "file")

    def not_found(self) -> ValueError:
        examples = listing((own[0] for own in self.spellings.values()), 3)
        return ValueError(f"no column holds the names of the {self.kind}s: {examples}")

    def find(self, cell: str) -> set[str]:
        return next(filter(None, (self.exact.get(t) or self.loose.get(_loosely(t)) for t in _tails(cell))), set())


@dataclass(frozen=True)
class Sheet:
    path: Path
    table: Table  # All of it as text.
    name_column: str
    words: Collection[str]  # The columns that hold categories, and not numbers.

    @staticmethod
    def read(
        source: Path | Table, index: NameIndex, schema: Schema, name_column: str | None, others: Sequence[str] = ()
    ) -> "Sheet":
        """The names are in `name_column`, or where they were in training, or else in the column that matches them.

        `others` are columns that the caller needs for something else. So are the schema's covariates and targets.
        """
        others = [*others, *schema.covariates, *schema.targets]
        path = source if isinstance(source, Path) else FRAME
        with error_context(path):
            if isinstance(source, Path):
                check_file(source)
                wanted = list(filter(None, [name_column or schema.name_column, *others]))
                source = parquet.read(path) if path.suffix.lower() == ".parquet" else _read_text(path, index, wanted)
            columns = {name: np.array(list(map(str, cells)), object) for name, cells in source.columns.items()}
            looks_numeric = are_numbers if source.written else have_units  # Else the column's type is believed.
            words = {
                name for name in columns if source.columns[name].dtype == object and not looks_numeric(columns[name])
            }
            table = Table(columns, named=source.named, written=source.written)
            taken = {column for item in others for column in table.span(item)}
            trained = schema.name_column and not is_positional(schema.name_column) and table.find(schema.name_column)
            return Sheet(path, table, table.require(name_column or trained or _find_names(table, index, taken)), words)

    @cached_property
    def _rows_by_name(self) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for row, cell in enumerate(self.table.columns[self.name_column]):
            for tail in _tails(cell):
                rows[_loosely(tail)].append(row)
        return rows

    @cached_property
    def _named_folders(self) -> set[tuple[int, str]]:
        return {folder for cell in self.table.columns[self.name_column] for folder in _folders(cell).items()}

    def match(self, index: NameIndex) -> dict[str, int]:
        """The row of each set that has one. The time that this takes grows with the sets, and not with the sheet."""
        places = {name: _folders(spellings[-1]) for name, spellings in index.spellings.items()}
        real_folders = {folder for place in places.values() for folder in place.items()}

        def is_elsewhere(cell: str, name: str) -> bool:
            """siteB/p3 is not siteA/p3, if there is a folder siteB or if other rows name siteA."""
            depths = (d for d, folder in _folders(cell).items() if folder != places[name].get(d, folder))
            depth = next(depths, None)
            return depth is not None and (
                (depth, _folders(cell)[depth]) in real_folders or (depth, places[name][depth]) in self._named_folders
            )

        rows: dict[str, int] = {}
        with error_context(self.path):
            for row in sorted({row for name in index.loose for row in self._rows_by_name.get(name, ())}):
                cell = self.table.columns[self.name_column][row]
                names = [name for name in index.find(cell) if not is_elsewhere(cell, name)]
                if len(names) > 1:
                    raise ValueError(f"{cell!r} could be any of {listing(sorted(names), 3)}; add its folder or suffix")
                if names and any(x[row] != x[rows.setdefault(names[0], row)] for x in self.table.columns.values()):
                    raise ValueError(f"has two different rows for {cell!r}")
        return rows

    def numbers(self, column: str, rows: Sequence[int]) -> Array:
        """NaN for an empty cell."""
        with error_context(f"{self.path}, column {column!r}"):
            values = to_numbers(self.table.columns[column][rows], self.table.decimal_mark)
            if np.isinf(values).any():
                raise ValueError("holds infinity")
        return values

    def covariates(self, columns: Sequence[str], rows: Mapping[str, int], channels: Sequence[str]) -> dict[str, Cloud]:
        """For each set, its cells as a cloud of one point. A column is text if it has levels among the `channels`."""
        with error_context(self.path):
            columns, places = self.table.expand(columns), list(rows.values())
        has_levels = named_levels(channels, columns)
        codes = {c: coded(self.table.columns[c][places]) for c in columns if c in self.words or c in has_levels}
        values = np.transpose([codes[c][1] if c in codes else self.numbers(c, places) for c in columns])
        levels = {column: names for column, (names, _) in codes.items()}
        return {name: Cloud(row[None], tuple(columns), levels=levels) for name, row in zip(rows, values, strict=True)}


def _read_text(path: Path, index: NameIndex, wanted: Collection[str]) -> Table:
    """The separator is the commonest one with which a set's name is found."""
    lines = text.lines_of(path)
    for separator in [*sorted(SEPARATORS, key=lambda s: -sum(s in line for line in lines)), " ", ONE_COLUMN]:
        spaced = [line.replace("\t", " ").strip() for line in lines] if separator == " " else lines
        with failing_as("a quotation mark is not closed"):
            rows = list(csv.reader((f"{line}\n" for line in spaced), delimiter=separator, skipinitialspace=True))
        rows = [cells for row in rows if any(cells := [cell.strip(" \t\x1a\xa0") for cell in row])]
        if any((row[1:] or separator == ONE_COLUMN) and any(map(index.find, row)) for row in rows):
            break
    else:
        raise index.not_found()
    numeric = list(map(are_numbers, columns_of(rows)))
    # The data start at the first name or, since names may have no set, below the first row that is full of words.
    first = next(i for i, row in enumerate(rows) if any(map(index.find, row)))
    full = [
        i for i, row in enumerate(rows[:first]) if sum(map(bool, row)) >= max(len(numeric) - 1, min(len(numeric), 2))
    ]
    words = [i + 1 for i in full if not rows[i][0].startswith("#") and not any(map(is_number, rows[i]))]
    first = min(words or [i for i in full if any(map(is_number, rows[i]))] or [first])
    top = [[row[0].lstrip("# "), *row[1 : len(numeric)]] for row in rows[: first + SAMPLE_ROWS]]
    header, start = find_header(top, first, numeric, wanted)
    body = [row for row in rows[start:] if not row[0].startswith("#") or any(map(index.find, row))]
    titles = [""] * len(numeric) if header is None else [name.lstrip("# ") for name in rows[header]]
    for row in body:
        if any(row[len(titles) :]):
            raise ValueError(f"a row has {len(row)} cells where {len(titles)} are expected: {listing(row, 6)}")
    names = [name or f"column{i + 1}" for i, name in enumerate(titles)]
    check_distinct(names)
    columns = np.array([(row + [""] * len(names))[: len(names)] for row in body], object).reshape(-1, len(names)).T
    written = Written(titles, lambda places: columns[list(places)], decimal_mark(columns, separator))
    return Table(dict(zip(names, columns, strict=True)), named=header is not None, written=written)


def counts_rows(cells: Array) -> bool:
    return len(cells) > 2 and any(list(cells) == [str(i + start) for i in range(len(cells))] for start in (0, 1))


def _find_names(table: Table, index: NameIndex, taken: Collection[str]) -> str:
    """The column that names the sets. If two could, and they differ, the user must say which."""
    found = {name: list(map(index.find, cells)) for name, cells in table.columns.items() if name not in taken}
    counts = {name: len({min(sets) for sets in own if sets}) for name, own in found.items() if any(own)}
    if not counts:
        raise index.not_found()
    # R and pandas write the rows' numbers in a first column that has no name.
    numbering = [n for n in counts if table.named and is_positional(n) and counts_rows(table.columns[n])]
    if len(numbering) == len(counts):
        problem = f"only its row numbers match the {index.kind}s' names, and they may do so by chance"
        raise ValueError(Message(problem, "if they are the names, pass `name_column=1`"))
    candidates = [name for name in counts if name not in numbering]
    best = max(candidates, key=counts.__getitem__)
    # A rival names a fair share of the sets, and hardly repeats itself as ages do. A word outweighs a number.
    least = max(counts[best] / 4, min(counts[best], 2))
    unique = [name for name in candidates if len(set(table.columns[name])) >= 0.9 * len(table)]
    rivals = [name for name in candidates if name == best or (counts[name] >= least and name in unique)]
    worded = [
        n for n in rivals if any(own and not is_number(c) for c, own in zip(table.columns[n], found[n], strict=True))
    ]
    best, *others = sorted(worded or rivals, key=lambda name: -counts[name])
    for other in others:
        if any(one and two and one.isdisjoint(two) for one, two in zip(found[best], found[other], strict=True)):
            raise ValueError(Message(f"both {best!r} and {other!r} could hold the names", "`name_column` says which"))
    return best
