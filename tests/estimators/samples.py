"""Small data sets whose right answer is known."""

import numpy as np

QUICK = {"epochs": 4, "width": 16, "points": 64, "normalize": "shape"}


def surface(kind, n, rng):
    """n points on a shape whose farthest point is about 1 from its centre."""
    x = rng.normal(size=(n, 3))
    if kind == "ball":
        return x / np.linalg.norm(x, axis=1, keepdims=True)
    if kind == "cube":
        return x / np.abs(x).max(axis=1, keepdims=True) / 3**0.5
    x[:, :2] /= np.linalg.norm(x[:, :2], axis=1, keepdims=True)
    x[:, 2] *= 0.05
    return x  # A ring.


def shapes(each, seed, n=64, kinds=("ball", "cube", "ring")):
    rng = np.random.default_rng(seed)
    labels = np.repeat(kinds, each)
    return [surface(kind, n, rng) for kind in labels], labels


def snowmen(count, seed, n=64):
    """A ball with a ring above it, and each point's part."""
    rng = np.random.default_rng(seed)
    clouds = [
        np.vstack([surface("ball", n // 2, rng), surface("ring", n // 2, rng) / 2 + [0, 0, 1.4]]) for _ in range(count)
    ]
    return clouds, [np.repeat(["body", "halo"], n // 2)] * count


def square(half, n, rng):
    x = rng.normal(size=(n, 2))
    return half * x / np.abs(x).max(axis=1, keepdims=True)
