"""Solutions to lesson 9."""

import numpy as np


def shape_iou(truth, guess, parts):
    scores = []
    for part in parts:
        both, either = (truth == part) & (guess == part), (truth == part) | (guess == part)
        scores.append(both.sum() / either.sum() if either.any() else 1)
    return np.mean(scores)


def best_allowed(scores, allowed):
    return np.where(allowed, scores, -np.inf).argmax(axis=1)
