"""Solutions to lesson 12."""


def pooling_twins():
    return [0, 2, 2, 4], [0, 1, 3, 4]


def scores_for_max(h):
    # A factor of 0 would give the mean, so attention can learn anything between the mean and the max.
    return 100 * h
