"""Scores, as plain dicts that can be written as JSON. Classes come as their places in a list of names.

Each dict has the scores' 95% `intervals`, and names the one to lead with as its `headline`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.estimators.scoring.intervals import FEWEST_UNITS, independent_trials, jackknife, sums_by, wilson


def confusion(true: Array, predicted: Array, classes: int) -> Array:
    """Entry (i, j) counts what is class i and was called j."""
    return np.bincount(true.astype(np.int64) * classes + predicted, minlength=classes**2).reshape(classes, classes)


def _accuracies(table: Array, classes: list[Any]) -> dict[str, Any]:
    counts = table.sum(axis=1)
    return {
        "accuracy": float(table.trace() / table.sum()),
        "accuracy_by_class": {str(c): float(table[i, i] / counts[i]) for i, c in enumerate(classes) if counts[i]},
        "classes": classes,
    }


def roc_auc(scores: Array, positive: Array) -> float:
    """The chance that a positive set outscores a negative one, with a tie as a half."""
    negatives = np.sort(scores[~positive])
    below = sum(np.searchsorted(negatives, scores[positive], side).mean() for side in ("left", "right"))
    return float(below / 2 / len(negatives))


def calibration_error(confidence: Array, right: Array) -> float:
    """The mean gap between confidence and accuracy, in ten bins of confidence."""
    return float(abs(np.bincount((10 * confidence).astype(int).clip(0, 9), confidence - right)).sum() / len(right))


def classification(true: Array, p: Array, classes: list[Any], groups: Array, weights: Array = None) -> dict[str, Any]:
    """Balanced accuracy and ROC AUC are means over the classes that occur; for AUC, each stands against the rest."""
    table, n, right = confusion(true, p.argmax(axis=1), len(classes)), len(true), true == p.argmax(axis=1)
    scores, present = _accuracies(table, classes), np.unique(true)
    scores["accuracy"] = float(np.average(right, weights=weights))
    scores["balanced_accuracy"] = float(np.mean(list(scores["accuracy_by_class"].values())))
    scores["roc_auc"] = float(np.mean([roc_auc(p[:, c], true == c) for c in present])) if len(present) > 1 else None
    # For each score, how many trials would give a proportion of its variance. AUC's is Hanley and McNeil's, at most.
    m = np.array([independent_trials(right[true == c], groups[true == c]) for c in present])
    trials = {"accuracy": independent_trials(right, groups), "balanced_accuracy": len(m) ** 2 / (1 / m).sum()}
    if len(m) > 1:
        trials["roc_auc"] = len(m) / 2 / np.mean((1 + (m.sum() - 2) / 3) / (m * (m.sum() - m)))
    is_enough = len(np.unique(groups)) >= FEWEST_UNITS
    intervals = {name: wilson(scores[name], float(count)) if is_enough else None for name, count in trials.items()}
    confidence = np.nan_to_num(p.max(axis=1))
    scores |= {"mean_confidence": float(confidence.mean()), "calibration_error": calibration_error(confidence, right)}
    return {"count": n, "headline": "accuracy", **scores, "intervals": intervals, "confusion": table.tolist()}


def segmentation(
    true: list[Array],
    predicted: list[Array],
    classes: list[Any],
    categories: Array,
    parts: Array | None,
    groups: Array,
    areas: list[Array | None],
    weights: Array = None,
) -> dict[str, Any]:
    """IoU as the ShapeNet-part benchmark defines it. `parts[category]` marks the parts of that category.

    A shape scores the mean IoU of its category's parts, and a part that is rightly absent scores 1. Without
    categories, a shape's parts are those that it has or was said to have. Instance mIoU averages the shapes,
    and class mIoU the categories' averages. Pooled IoU takes all the points as one shape. `areas` divide a scene.
    """
    table = np.zeros((len(classes), len(classes)), np.int64)
    iou = np.full((len(true), len(classes)), np.nan)
    tallies, units = [], []
    for i, (truth, guess) in enumerate(zip(true, predicted, strict=True)):
        own = confusion(truth, guess, len(classes))
        both = own.diagonal()
        either = own.sum(axis=0) + own.sum(axis=1) - both
        if parts is not None:
            iou[i, np.flatnonzero(parts[categories[i]])] = 1
        iou[i, either > 0] = both[either > 0] / either[either > 0]
        table += own
        if (area := areas[i]) is None:
            tallies.append([[both, either]])
            units.append([groups[i]])
        else:
            tallies.append(_tallies(truth, guess, area, len(classes)))
            units.append(groups.max() + 1 + sum(map(len, units)) + np.unique(area))
    shapes, sums = np.nanmean(iou, axis=1), sums_by(np.concatenate(units), np.concatenate(tallies))
    (both, either), members = sums.sum(axis=0), np.unique(categories) == categories[:, None]
    by_category = sums_by(groups, np.stack([members * shapes[:, None], members], axis=1))
    return {
        "count": len(true),
        "headline": "pooled_miou" if parts is None else "instance_miou",
        "pooled_miou": float(_mean_ratio(sums.sum(axis=0)[None])[0]),
        "instance_miou": float(np.average(shapes, weights=weights)),
        "class_miou": float(_mean_ratio(by_category.sum(axis=0)[None])[0]),
        "pooled_iou_by_part": {str(c): float(both[i] / either[i]) for i, c in enumerate(classes) if either[i]},
        "iou_by_part": {
            str(c): float(np.nanmean(s)) for c, s in zip(classes, iou.T, strict=True) if not np.isnan(s).all()
        },
        **_accuracies(table, classes),
        "intervals": {
            "pooled_miou": jackknife(_mean_ratio, sums),
            "instance_miou": jackknife(_mean_ratio, by_category.sum(axis=2, keepdims=True)),
            "class_miou": jackknife(_mean_ratio, by_category),
            # A wrong point is in two unions, and a right one in one.
            "accuracy": jackknife(lambda t: 2 * t[:, 0] / (t[:, 0] + t[:, 1]), sums.sum(axis=2)),
        },
        "confusion": table.tolist(),
    }


def _tallies(true: Array, predicted: Array, area: Array, classes: int) -> Array:
    """For each area that has points, each class's intersection and union."""

    def counts(codes: Array, weights: Array | None = None) -> Array:
        return np.bincount(area * classes + codes, weights, (area.max() + 1) * classes).reshape(-1, classes)

    both = counts(true, true == predicted)
    return np.stack([both, counts(true) + counts(predicted) - both], axis=1)[np.unique(area)]


def _mean_ratio(totals: Array) -> Array:
    """For each (2, k) array, the mean of its first row over its second, wherever that is not 0."""
    above, below = totals.swapaxes(0, 1)
    return (above / np.where(below > 0, below, 1)).sum(axis=1) / (below > 0).sum(axis=1)


def regression(true: Array, predicted: Array, groups: Array, weights: Array = None) -> dict[str, Any]:
    """R^2 is the share of the targets' variance that is explained. Constant targets score 1 if met, or else 0.

    Several targets are scored one by one, in `by_target`, and their scores averaged.
    """
    columns, guesses = true.reshape(len(true), -1), predicted.reshape(len(true), -1)
    unit = np.array([magnitude(column) for column in columns.T])
    errors, y = guesses / unit - columns / unit, columns / unit - (columns / unit).mean(axis=0)
    terms = np.stack([np.ones_like(y), y, y * y, errors * errors, abs(errors)], axis=1)
    sums = sums_by(groups, terms if weights is None else terms * weights[:, None, None])

    def unexplained(totals: Array) -> Array:
        n, first, second, squares, _ = totals.swapaxes(0, 1)
        variance = np.where(np.ptp(columns, axis=0) > 0, second - first * first / n, 1)
        return np.where(np.ptp(columns, axis=0) > 0, squares / variance, squares > 0).mean(axis=1)

    errors_of: dict[str, Callable[[Array], Array]] = {
        "r2": unexplained,
        "rmse": lambda totals: (unit / unit.max() * np.sqrt(totals[:, 3].clip(0) / totals[:, 0])).mean(axis=1),
        "mae": lambda totals: (unit / unit.max() * totals[:, 4] / totals[:, 0]).mean(axis=1),
    }
    scores: dict[str, Any] = {"count": len(true), "headline": "r2", "intervals": {}}
    for name, error in errors_of.items():
        values = [float(error(sums.sum(axis=0)[None])[0]), *(jackknife(error, sums, positive=True) or ())]
        scores[name], *ends = (1 - v if name == "r2" else float(unit.max()) * v for v in values)
        scores["intervals"][name] = sorted(ends) or None
    if true.ndim > 1:
        scores["by_target"] = [
            regression(true, predicted, groups, weights) for true, predicted in zip(true.T, predicted.T, strict=True)
        ]
    return scores


def magnitude(values: Array) -> float:
    """A power of two near the largest value. Dividing by it is exact, and then squares neither overflow nor vanish."""
    return float(np.ldexp(0.5, np.frexp(abs(values).max())[1]))
