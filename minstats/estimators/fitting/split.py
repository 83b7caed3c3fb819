"""Holding sets out of the training data."""

import numpy as np

from minstats.core.backend import Array

FOLDS = 5  # Every cross-validation has so many, unless the user gives a number.
MOST_HELD_OUT = 2500  # More would cost time and training data, and hardly sharpen the score.
SHUFFLE_STREAM = 2  # The order of the groups has a stream of random numbers to itself.


def hold_out(strata: Array, groups: list[Array], share: float) -> Array:
    """Mark about `share` of the sets of each stratum (each class, say), from the first groups that suit.

    A group is held out whole, if most of its sets are of strata that want them. Every stratum keeps a set to train on.
    """
    totals = np.bincount(strata)
    wanted = np.floor(totals * share + 0.5)
    taken = np.zeros_like(totals)
    is_held_out = np.zeros(len(strata), bool)
    for members in groups:
        counts = np.bincount(strata[members], minlength=len(totals))
        # A stratum wants these sets if it would overshoot by no more than it now falls short, or if it has none yet.
        has_room = taken + counts / 2 <= wanted
        has_none_yet = (taken == 0) & (wanted > 0)
        wanted_members = counts[has_room | has_none_yet].sum()
        empties_stratum = (counts > 0) & (taken + counts >= totals)
        if wanted_members > len(members) / 2 and not empties_stratum.any():
            is_held_out[members] = True
            taken += counts
    return is_held_out


def shuffled_groups(groups: Array, seed: int = 0) -> list[Array]:
    """Return the sets of each group, with the groups in a random order."""
    order = np.argsort(groups, kind="stable")
    group_starts = np.flatnonzero(np.diff(groups[order])) + 1
    members = np.split(order, group_starts)
    rng = np.random.default_rng([seed, SHUFFLE_STREAM])
    return [members[i] for i in rng.permutation(len(members))]


def validation_mask(strata: Array, groups: Array, share: float) -> Array:
    """Mark the sets to hold out. The seed plays no part, so that every seed makes its choices on the same sets."""
    count = len(strata)
    share = min(share, MOST_HELD_OUT / count)
    # A group of over twice the share is taken only if the smaller ones will not do, and one of over half never is.
    large = 2 * share * count
    too_large = max(share, 1 / 2) * count
    candidates = [members for members in shuffled_groups(groups) if len(members) <= too_large]
    candidates.sort(key=lambda members: max(len(members), large))  # The small groups tie, and so stay shuffled.
    return hold_out(strata, candidates, share)


def make_folds(strata: Array, groups: Array, count: int) -> Array:
    """Return each set's fold for cross-validation. The groups are dealt out in turn, stratum by stratum."""
    _, first_set, group_of_set = np.unique(groups, return_index=True, return_inverse=True)
    tie_breaks = np.random.default_rng(0).random(len(first_set))
    dealing_order = np.lexsort([tie_breaks, strata[first_set]])
    turn_of_group = np.argsort(dealing_order)
    fold_of_group = turn_of_group % count
    return fold_of_group[group_of_set]


def joined_groups(groups: Array, fingerprints: Array) -> Array:
    """Merge the groups that have identical sets. Each set gets the lowest of the merged groups' numbers."""
    _, copies = np.unique(fingerprints, return_inverse=True)
    joined = groups
    while True:  # A low number spreads to a set's copies, then to their groups, then to those sets' copies, and so on.
        spread = lowest_within(groups, lowest_within(copies, joined))
        if np.array_equal(spread, joined):
            return spread
        joined = spread


def lowest_within(parts: Array, numbers: Array) -> Array:
    """Give each set the lowest number of any set in the same part."""
    count = len(numbers)
    lowest = np.full(count, fill_value=count)  # Every number is lower than that.
    np.minimum.at(lowest, parts, numbers)
    return lowest[parts]
