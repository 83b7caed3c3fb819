"""Solutions to lesson 1."""

import numpy as np


def box_size(cloud):
    return cloud.max(axis=0) - cloud.min(axis=0)


def distance_from_centre(cloud):
    # Pool, and hand the result back to every point: a StatsConv layer in miniature.
    return np.linalg.norm(cloud - cloud.mean(axis=0), axis=1)


def looks_invariant(f, cloud, rng):
    # Sums round differently in another order, so exact equality would reject even the mean.
    return all(np.allclose(f(rng.permutation(cloud)), f(cloud)) for _ in range(10))
