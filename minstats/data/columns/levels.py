"""Which values of a column of text get a channel of their own."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from minstats.data.cloud import Array, Cloud
from minstats.data.columns.channels import name_key, places_of
from minstats.data.columns.leaks import NAME
from minstats.data.columns.text_columns import OTHER, levels_in, spelling

# Each level takes 8 bytes a row, so a million rows then take 0.8 GB. Any further level has under 1% of the rows.
MOST_LEVELS = 100
# A value that fewer sets share may name a person, so it stays out of the model. Nor could a net learn from it.
FEWEST_SETS_A_LEVEL = 5
DATE = re.compile(r"\d{4}[-/]\d\d?[-/]\d\d?(?!\d)|\d\d?[-/.]\d\d?[-/.]\d{4}(?!\d)")


@dataclass
class TextColumn:
    """What a column of text holds in the training sets."""

    codes: list[Array]  # For each set, a number for each cell's level.
    row_counts: Counter[str]  # How many rows have each level.
    shared: list[str]  # The levels that enough sets share, with the commonest first.

    @staticmethod
    def of(clouds: Mapping[str, Cloud], column: str, groups: Mapping[str, object]) -> "TextColumn":
        """Count a column's levels in the clouds. The sets of one group count as one set."""
        rows_as_written: Counter[str] = Counter()
        owners: dict[str, set[object]] = defaultdict(set)  # The sets or groups that have each level.
        code_of: dict[str, int] = {}
        codes = []
        for name, cloud in clouds.items():
            levels, places = levels_in(cloud, places_of(cloud.channels)[name_key(column)])
            level_codes = []
            for level, count in zip(levels, np.bincount(places).tolist(), strict=True):
                form = spelling(level)
                level_codes.append(code_of.setdefault(form, len(code_of)))
                rows_as_written[level] += count
                owners[form].add(groups.get(name, name))
            codes.append(np.take(level_codes, places))
        del rows_as_written[""]  # An empty cell is no level.

        rows = _merge_spellings(rows_as_written)
        all_owners = set().union(*owners.values())
        fewest = _fewest_sets(len(all_owners))
        shared = [level for level in rows if len(owners[spelling(level)]) >= fewest]
        return TextColumn(codes, rows, _commonest_first(shared, rows))

    def kept(self) -> list[str]:
        """Return the levels that become channels. If any are left over, a last one pools them."""
        levels = sorted(set(self.shared[:MOST_LEVELS]) - {OTHER})
        if len(levels) < len(self.row_counts):
            levels.append(OTHER)
        return levels

    def why_no_feature(self) -> str | None:
        """Dates are no categories. Nor are values that hardly recur, or that number the rows of each set."""
        if not self.row_counts:
            return "empty"
        if all(map(DATE.match, self.row_counts)):
            return "date"
        levels = len(self.row_counts)
        rows_of_shared_levels = sum(self.row_counts[level] for level in self.shared)
        are_mostly_unshared = rows_of_shared_levels < self.row_counts.total() / 2
        are_mostly_distinct = levels > sum(map(len, self.codes)) / 2
        largest_set = max(self.codes, key=len)
        # The largest set has every level, and each of them once.
        numbers_the_rows = levels == largest_set.size == np.unique(largest_set).size
        if are_mostly_unshared or are_mostly_distinct or (numbers_the_rows and levels > MOST_LEVELS):
            return NAME
        return None


def _merge_spellings(rows_as_written: Counter[str]) -> Counter[str]:
    """Count small and Small as one level, which the commoner of them names."""
    rows: Counter[str] = Counter()
    names: dict[str, str] = {}
    for level in _commonest_first(rows_as_written, rows_as_written):
        name = names.setdefault(spelling(level), level)
        rows[name] += rows_as_written[level]
    return rows


def _fewest_sets(set_count: int) -> int:
    """Return how many sets must share a level for it to get a channel. In a small study, a tenth of them do."""
    if set_count <= 2:  # So few sets, such as surveys, cannot be expected to share their levels.
        return 1
    return int(np.clip(set_count // 10, 2, FEWEST_SETS_A_LEVEL))


def _commonest_first(levels: Iterable[str], rows: Counter[str]) -> list[str]:
    """Sort levels by their rows. Ties go by name, so that the order of the rows does not matter."""
    return sorted(levels, key=lambda level: (-rows[level], level))
