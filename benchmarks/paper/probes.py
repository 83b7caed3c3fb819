"""What is measured on a trained classifier besides its test score. Every model meets the same random numbers."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.data import Split

Spoil = Callable[[Array, Any, np.random.Generator], Array]


def curve(model: Any, test: Split, spoil: Spoil, levels: Iterable[float], points: int | None) -> dict[str, float]:
    def accuracy(level: float) -> float:
        rng = np.random.default_rng(0)
        clouds = [spoil(cloud, level, rng) for cloud in test.clouds]
        return float(model.evaluate(clouds, test.labels, points=points)["accuracy"])

    return {str(level): round(accuracy(level), 4) for level in levels}


def thinned(cloud: Array, n: int, rng: np.random.Generator) -> Array:
    return rng.permutation(cloud)[:n]


def scatter(cloud: Array, share: float, rng: np.random.Generator) -> Array:
    """This share of the points is moved to random places in the unit ball."""
    count = round(share * len(cloud))
    directions = rng.normal(size=(count, 3))
    radii = rng.random((count, 1)) ** (1 / 3) / np.linalg.norm(directions, axis=1, keepdims=True)
    return np.vstack([directions * radii, rng.permutation(cloud)[count:]])


def by_points(model: Any, test: Split) -> dict[str, float]:
    """A plain random sample of each cloud, all of which the net sees at once."""
    sizes = (16, 32, 64, 128, 256, 512, 1024)
    return curve(model, test, thinned, sizes, max(sizes))


def by_jitter(model: Any, test: Split) -> dict[str, float]:
    """Gaussian noise of this standard deviation, on clouds of radius 1."""
    levels = (0, 0.01, 0.02, 0.05, 0.1)
    return curve(model, test, lambda cloud, sigma, rng: rng.normal(cloud, sigma), levels, model.points)


def by_outliers(model: Any, test: Split) -> dict[str, float]:
    return curve(model, test, scatter, (0, 0.01, 0.02, 0.05, 0.1), model.points)


def with_outliers(model: Any, test: Split) -> dict[str, float]:
    """Outliers in the whole clouds, for a model that would also suffer from seeing fewer points."""
    return curve(model, test, scatter, (0.01, 0.05), None)


def embedding(model: Any, test: Split) -> dict[str, Any]:
    """What the last linear layer sees of each cloud: how well it separates the classes, and seed 0's t-SNE."""
    from sklearn.manifold import TSNE
    from sklearn.metrics import silhouette_score

    features = model.transform(test.clouds)
    found: dict[str, Any] = {"silhouette": round(float(silhouette_score(features, test.labels)), 4)}
    if model.seed == 0:
        plane = TSNE(random_state=0).fit_transform(features).round().astype(int)
        found["t-SNE"] = {str(label): plane[test.labels == label].tolist() for label in model.classes_}
    return found
