"""Holding sets out of the training data."""

import numpy as np

from minstats.core.backend import Array

FOLDS = 5
MOST_HELD_OUT = 2500  # More would cost time and training data, and hardly sharpen the score.


def hold_out(strata: Array, groups: list[Array], share: float) -> Array:
    """A mask of about `share` of the sets of each stratum (each class, say), from the first groups that suit.

    A group is held out whole or not at all, and every stratum keeps a set to train on.
    """
    totals = np.bincount(strata)
    wanted = np.floor(totals * share + 0.5)
    held, taken = np.zeros(len(strata), bool), np.zeros_like(totals)
    for members in groups:
        counts = np.bincount(strata[members], minlength=len(totals))
        # Take the group if most of its sets lie in strata that are still short of their share, or have none yet.
        needed = (taken + counts / 2 <= wanted) | ((taken == 0) & (wanted > 0))
        if 2 * counts[needed].sum() > counts.sum() and ((taken + counts < totals) | (counts == 0)).all():
            held[members] = True
            taken += counts
    return held


def shuffled_groups(groups: Array, seed: int = 0) -> list[Array]:
    """The sets of each group, with the groups in a random order."""
    order = np.argsort(groups, kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
    return [members[i] for i in np.random.default_rng([seed, 2]).permutation(len(members))]


def validation_mask(strata: Array, groups: Array, share: float) -> Array:
    """It does not depend on the seed, so that every seed makes its choices on the same sets."""
    share = min(share, MOST_HELD_OUT / len(strata))
    # A group of over twice the share is taken only if the smaller ones will not do, and one of over half never is.
    members = sorted(shuffled_groups(groups), key=lambda own: max(len(own) - 2 * share * len(strata), 0))
    return hold_out(strata, [own for own in members if len(own) <= max(share, 1 / 2) * len(strata)], share)


def make_folds(strata: Array, groups: Array, count: int) -> Array:
    """Each set's fold for cross-validation. The groups take turns, stratum by stratum."""
    _, first, group_of = np.unique(groups, return_index=True, return_inverse=True)
    order = np.lexsort([np.random.default_rng(0).random(len(first)), strata[first]])
    return (np.argsort(order) % count)[group_of]


def joined_groups(groups: Array, fingerprints: Array) -> Array:
    """The groups, with those merged that have identical sets. Each gets the lowest of the merged numbers."""
    copies = np.unique(fingerprints, return_inverse=True)[1]
    joined, before = groups, None
    while before is None or (joined != before).any():
        before = joined
        for owners in (copies, groups):
            lowest = np.full(len(groups), len(groups))
            np.minimum.at(lowest, owners, joined)
            joined = lowest[owners]
    return joined
