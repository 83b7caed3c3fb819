"""Holding sets out of the training data."""

import numpy as np

from minstats.core.backend import Array

MOST_HELD_OUT = 2500  # More would cost time and training data, and hardly sharpen the score.


def hold_out(strata: Array, groups: Array, share: float, rng: np.random.Generator) -> Array:
    """A mask of about `share` of the sets of each stratum (each class, say).

    A group is held out whole or not at all, and every stratum keeps a set to train on.
    """
    totals = np.bincount(strata)
    wanted = np.floor(totals * share + 0.5)
    order = np.argsort(groups, kind="stable")
    members = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
    held, taken = np.zeros(len(strata), bool), np.zeros_like(totals)
    for i in rng.permutation(len(members)):
        counts = np.bincount(strata[members[i]], minlength=len(totals))
        # Take the group if most of its sets lie in strata that are still short of their share, or have none yet.
        needed = (taken + counts / 2 <= wanted) | ((taken == 0) & (wanted > 0))
        if 2 * counts[needed].sum() > counts.sum() and ((taken + counts < totals) | (counts == 0)).all():
            held[members[i]] = True
            taken += counts
    return held


def validation_mask(strata: Array, groups: Array, share: float, seed: int) -> Array:
    return hold_out(strata, groups, min(share, MOST_HELD_OUT / len(strata)), np.random.default_rng([seed, 2]))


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
