"""Which values of a column of text get a channel of their own."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from minstats.data.cloud import Array, Cloud
from minstats.data.columns.channels import key, places_of
from minstats.data.columns.leaks import NAME
from minstats.data.columns.text_columns import OTHER, levels_in, spelling

# Each level takes 8 bytes a row, so a million rows then take 0.8 GB. Any further level has under 1% of the rows.
MOST_LEVELS = 100
# A value that fewer sets share may name a person, so it stays out of the model. Nor could a net learn from it.
FEWEST_SETS = 5
DATE = re.compile(r"\d{4}[-/]\d\d?[-/]\d\d?(?!\d)|\d\d?[-/.]\d\d?[-/.]\d{4}(?!\d)")


@dataclass
class TextColumn:
    """What a column of text holds in the training sets."""

    codes: list[Array]  # For each set, a number for each cell's level.
    rows: Counter[str]  # How many rows have each level.
    shared: list[str]  # The levels that enough sets share, with the commonest first.

    @staticmethod
    def of(clouds: Mapping[str, Cloud], column: str, groups: Mapping[str, object]) -> "TextColumn":
        """The sets of one group count as one set."""
        spellings, owners, codes = Counter[str](), defaultdict[str, set[object]](set), []
        numbers: dict[str, int] = {}
        for name, cloud in clouds.items():
            levels, places = levels_in(cloud, places_of(cloud.channels)[key(column)])
            codes.append(np.array([numbers.setdefault(spelling(level), len(numbers)) for level in levels])[places])
            for level, count in zip(levels, np.bincount(places).tolist(), strict=True):
                spellings[level] += count
                owners[spelling(level)].add(groups.get(name, name))
        fewest = _fewest_sets(len(set().union(*owners.values())))
        del spellings[""]

        rows, names = Counter[str](), dict[str, str]()
        for level in _commonest_first(spellings, spellings):  # Of small and Small, the commoner names the level.
            rows[names.setdefault(spelling(level), level)] += spellings[level]
        shared = [level for level in rows if len(owners[spelling(level)]) >= fewest]
        return TextColumn(codes, rows, _commonest_first(shared, rows))

    def kept(self) -> list[str]:
        """The levels that become channels. If any are left over, a last one pools them."""
        own = sorted(set(self.shared[:MOST_LEVELS]) - {OTHER})
        return own if len(own) == len(self.rows) else [*own, OTHER]

    def why_no_feature(self) -> str | None:
        """Dates are no categories. Nor are values that hardly recur, or that number the rows of each set."""
        if not self.rows:
            return "empty"
        if all(map(DATE.match, self.rows)):
            return "date"
        in_shared = sum(self.rows[level] for level in self.shared)
        hardly_recur = 2 * in_shared < self.rows.total() or 2 * len(self.rows) > sum(map(len, self.codes))
        largest = max(self.codes, key=len)
        number_rows = MOST_LEVELS < len(self.rows) == len(largest) == len(np.unique(largest))
        return NAME if hardly_recur or number_rows else None


def _fewest_sets(sets: int) -> int:
    """A small study asks for a tenth of its sets. One or two sets, such as surveys, cannot be expected to share."""
    return 1 if sets <= 2 else int(np.clip(sets // 10, 2, FEWEST_SETS))


def _commonest_first(levels: Iterable[str], rows: Counter[str]) -> list[str]:
    """Ties go by name, so that the order of the rows does not matter."""
    return sorted(levels, key=lambda level: (-rows[level], level))
