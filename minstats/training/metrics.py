"""Scores, as plain dicts that can be written as JSON. Classes come as their places in a list of names."""

from typing import Any

import numpy as np

from minstats.core.backend import Array


def confusion(true: Array, predicted: Array, classes: int) -> Array:
    """Entry (i, j) counts what is class i and was called j."""
    return np.bincount(true.astype(np.int64) * classes + predicted, minlength=classes**2).reshape(classes, classes)


def negative_log_likelihood(p: Array, true: Array) -> Array:
    """-log of the probability of the true class, in each row. The class -1 is one that the model does not know."""
    return -np.log(np.where(true < 0, 0, p[np.arange(len(p)), true]).clip(1e-12))


def _accuracies(table: Array, classes: list[Any]) -> dict[str, Any]:
    counts = table.sum(axis=1)
    return {
        "accuracy": float(table.trace() / table.sum()),
        "accuracy_by_class": {str(c): float(table[i, i] / counts[i]) for i, c in enumerate(classes) if counts[i]},
        "classes": classes,
    }


def classification(true: Array, predicted: Array, classes: list[Any]) -> dict[str, Any]:
    table = confusion(true, predicted, len(classes))
    return {"count": len(true), **_accuracies(table, classes), "confusion": table.tolist()}


def segmentation(
    true: list[Array], predicted: list[Array], classes: list[Any], categories: Array, parts: Array | None
) -> dict[str, Any]:
    """IoU as the ShapeNet-part benchmark defines it. `parts[category]` marks the parts of that category.

    A shape scores the mean IoU of its category's parts, and a part that is rightly absent scores 1. Without
    categories, a shape's parts are those that it has or was said to have. Instance mIoU averages the shapes,
    and class mIoU the categories' averages.
    """
    table = np.zeros((len(classes), len(classes)), np.int64)
    iou = np.full((len(true), len(classes)), np.nan)
    for i, (truth, guess) in enumerate(zip(true, predicted, strict=True)):
        own = confusion(truth, guess, len(classes))
        both = own.diagonal()
        either = own.sum(axis=0) + own.sum(axis=1) - both
        if parts is not None:
            iou[i, np.flatnonzero(parts[categories[i]])] = 1
        iou[i, either > 0] = both[either > 0] / either[either > 0]
        table += own
    shapes = np.nanmean(iou, axis=1)
    return {
        "count": len(true),
        "instance_miou": float(shapes.mean()),
        "class_miou": float(np.mean([shapes[categories == c].mean() for c in np.unique(categories)])),
        "iou_by_part": {
            str(c): float(np.nanmean(s)) for c, s in zip(classes, iou.T, strict=True) if not np.isnan(s).all()
        },
        **_accuracies(table, classes),
    }


def regression(true: Array, predicted: Array) -> dict[str, Any]:
    """R^2 is the share of the targets' variance that is explained. Constant targets score 1 if met, or else 0."""
    unit = magnitude(true)
    true, errors = true / unit, predicted / unit - true / unit
    error = float(np.mean(errors**2))
    r2 = 1 - error / float(true.var()) if np.ptp(true) else float(error == 0)
    return {"count": len(true), "r2": r2, "rmse": unit * error**0.5, "mae": unit * float(np.abs(errors).mean())}


def magnitude(values: Array) -> float:
    """A power of two near the largest value. Dividing by it is exact, and then squares neither overflow nor vanish."""
    return float(np.ldexp(0.5, np.frexp(abs(values).max())[1]))
