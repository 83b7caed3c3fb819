"""Solutions to lesson 10."""

import numpy as np


def trimmed_mean(cloud, count):
    # Its breakdown point is count / n: it takes one more outlier than that to drag it away.
    return np.sort(cloud, axis=0)[count : len(cloud) - count].mean(axis=0)


def principal_spreads(cloud):
    c = cloud - cloud.mean(axis=0)
    return np.sqrt(np.linalg.eigvalsh(c.T @ c / len(c)))[::-1]
