"""Holding sets out of the training data."""

import numpy as np

from minstats.core.backend import Array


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
