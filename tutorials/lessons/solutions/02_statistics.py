"""Solutions to lesson 2."""

import numpy as np


def skewness(cloud):
    c = cloud - cloud.mean(axis=0)
    return (c**3).mean(axis=0) / (c**2).mean(axis=0) ** 1.5


def moment_twins():
    # Symmetry takes care of the mean and moment 3, and 2 a^2 / 3 = 1 of moment 2. Moment 4 is 1 against 1.5.
    a = np.sqrt(1.5)
    return [-1, 1], [-a, 0, a]


def inner_feature(cloud):
    # It is not convex, so no single linear layer with a ReLU can compute it.
    return -np.linalg.norm(cloud, axis=1)
