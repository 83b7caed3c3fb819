"""Scores, as plain dicts that can be written as JSON. Classes come as their places in a list of names.

Each dict has the scores' 95% `intervals`, and names the one to lead with as its `headline`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from minstats.core.backend import Array
from minstats.estimators.scoring.intervals import FEWEST_UNITS, Interval, independent_trials, jackknife, sums_by, wilson

CONFIDENCE_BINS = 10
Scores = dict[str, Any]  # Numbers, lists and further dicts, by name.


def confusion(true: Array, predicted: Array, classes: int) -> Array:
    """Return the table whose entry (i, j) counts what is class i and was called j."""
    return _count_pairs(true, predicted, (classes, classes))


def _count_pairs(rows: Array, columns: Array, shape: tuple[int, int], weights: Array = None) -> Array:
    """Return a table of how often each row is paired with each column."""
    height, width = shape
    cells = rows.astype(np.int64) * width + columns
    return np.bincount(cells, weights, height * width).reshape(shape)


def _ratios_by_class(above: Array, below: Array, classes: list[Any]) -> dict[str, float]:
    """Return each class's ratio under its name, unless it would divide by 0."""
    return {str(name): float(part / whole) for name, part, whole in zip(classes, above, below, strict=True) if whole}


def _accuracy_by_class(table: Array, classes: list[Any]) -> dict[str, float]:
    return _ratios_by_class(table.diagonal(), table.sum(axis=1), classes)


def roc_auc(scores: Array, positive: Array) -> float:
    """Return the chance that a positive set outscores a negative one, with a tie as a half."""
    positives = scores[positive]
    negatives = np.sort(scores[~positive])
    below = np.searchsorted(negatives, positives, "left").mean()
    below_or_tied = np.searchsorted(negatives, positives, "right").mean()
    return float((below + below_or_tied) / 2 / len(negatives))


def calibration_error(confidence: Array, right: Array) -> float:
    """Return the mean gap between confidence and accuracy, among answers of like confidence."""
    bins = (CONFIDENCE_BINS * confidence).astype(int).clip(0, CONFIDENCE_BINS - 1)
    gaps = np.bincount(bins, confidence - right)
    return float(abs(gaps).sum() / len(right))


def classification(true: Array, p: Array, classes: list[Any], groups: Array, weights: Array = None) -> Scores:
    """Score the probabilities `p` of each set's classes.

    Balanced accuracy and ROC AUC are means over the classes that occur. For AUC, each stands against the rest.
    """
    predicted = p.argmax(axis=1)
    right = true == predicted
    table = confusion(true, predicted, len(classes))
    by_class = _accuracy_by_class(table, classes)
    present = np.unique(true)
    auc = None
    if len(present) > 1:
        auc = float(np.mean([roc_auc(p[:, code], true == code) for code in present]))
    confidence = np.nan_to_num(p.max(axis=1))

    scores: Scores = {
        "count": len(true),
        "headline": "accuracy",
        "accuracy": float(np.average(right, weights=weights)),
        "accuracy_by_class": by_class,
        "classes": classes,
        "balanced_accuracy": float(np.mean([*by_class.values()])),
        "roc_auc": auc,
        "mean_confidence": float(confidence.mean()),
        "calibration_error": calibration_error(confidence, right),
    }
    trials = _equivalent_trials(true, right, groups)
    intervals: dict[str, Interval] = dict.fromkeys(trials)
    if len(np.unique(groups)) >= FEWEST_UNITS:
        intervals = {name: wilson(scores[name], float(count)) for name, count in trials.items()}
    return {**scores, "intervals": intervals, "confusion": table.tolist()}


def _equivalent_trials(true: Array, right: Array, groups: Array) -> dict[str, float]:
    """Return, for each score of a classifier, how many trials would give a proportion of the same variance."""
    members = (true == code for code in np.unique(true))
    by_class = np.array([independent_trials(right[mask], groups[mask]) for mask in members])
    classes = len(by_class)
    trials = {"accuracy": independent_trials(right, groups), "balanced_accuracy": classes**2 / (1 / by_class).sum()}
    if classes > 1:
        # With m positive and n negative sets, Hanley and McNeil's variance is at most
        # AUC (1 - AUC) (1 + (m + n - 2) / 3) / (m n). Each pair of classes counts in two of the AUCs.
        total = by_class.sum()
        variances = (1 + (total - 2) / 3) / (by_class * (total - by_class))
        trials["roc_auc"] = classes / 2 / np.mean(variances)
    return trials


def segmentation(
    true: list[Array],
    predicted: list[Array],
    classes: list[Any],
    categories: Array,
    parts: Array | None,
    groups: Array,
    areas: list[Array | None],
    weights: Array = None,
) -> Scores:
    """Score the points' labels by IoU, as the ShapeNet-part benchmark defines it.

    A shape scores the mean IoU of its category's parts, which `parts[category]` marks, and a part that is rightly
    absent scores 1. Without categories, a shape's parts are those that it has or was said to have. Instance mIoU
    averages the shapes, and class mIoU the categories' averages. Pooled IoU takes all the points as one shape.
    `areas` divide a scene into parts that are taken to be independent.
    """
    class_count = len(classes)
    table = np.zeros((class_count, class_count), np.int64)
    iou = np.full((len(true), class_count), np.nan)
    if parts is not None:
        iou[parts[categories]] = 1
    # The units of sampling are the groups, and each area of a scene. Each has every class's intersection and union.
    units = []
    overlaps = []
    next_unit = groups.max() + 1
    for shape_iou, truth, answer, group, area in zip(iou, true, predicted, groups, areas, strict=True):
        own_table = confusion(truth, answer, class_count)
        table += own_table
        intersection = own_table.diagonal()
        union = own_table.sum(axis=0) + own_table.sum(axis=1) - intersection
        np.divide(intersection, union, out=shape_iou, where=union > 0)  # This fills in the shape's row of `iou`.
        if area is None:
            own_units = [group]
            overlaps.append([[intersection, union]])
        else:
            by_area = _overlaps_by_area(truth, answer, area, class_count)
            own_units = next_unit + np.arange(len(by_area))
            next_unit += len(by_area)
            overlaps.append(by_area)
        units.append(own_units)
    by_unit = sums_by(np.concatenate(units), np.concatenate(overlaps))
    intersections, unions = by_unit.sum(axis=0)

    # For each group and category: the sum of its shapes' scores, and their number.
    shape_scores = np.nanmean(iou, axis=1)
    is_of_category = np.unique(categories) == categories[:, None]  # (shapes, categories)
    scores_in_category = np.where(is_of_category, shape_scores[:, None], 0)
    by_category = sums_by(groups, np.stack([scores_in_category, is_of_category], axis=1))

    ious_of_parts = zip(classes, iou.T, strict=True)
    iou_by_part = {str(name): float(np.nanmean(own)) for name, own in ious_of_parts if not np.isnan(own).all()}
    return {
        "count": len(true),
        "headline": "pooled_miou" if parts is None else "instance_miou",
        "pooled_miou": _score_of_all(_mean_ratio, by_unit),
        "instance_miou": float(np.average(shape_scores, weights=weights)),
        "class_miou": _score_of_all(_mean_ratio, by_category),
        "pooled_iou_by_part": _ratios_by_class(intersections, unions, classes),
        "iou_by_part": iou_by_part,
        "accuracy": float(table.trace() / table.sum()),
        "accuracy_by_class": _accuracy_by_class(table, classes),
        "classes": classes,
        "intervals": {
            "pooled_miou": jackknife(_mean_ratio, by_unit),
            "instance_miou": jackknife(_mean_ratio, by_category.sum(axis=2, keepdims=True)),
            "class_miou": jackknife(_mean_ratio, by_category),
            "accuracy": jackknife(_accuracy_from_overlaps, by_unit.sum(axis=2)),
        },
        "confusion": table.tolist(),
    }


def _overlaps_by_area(true: Array, predicted: Array, area: Array, classes: int) -> Array:
    """Return each class's intersection and union, for each area that has points."""
    shape = (area.max() + 1, classes)
    intersection = _count_pairs(area, true, shape, weights=true == predicted)
    union = _count_pairs(area, true, shape) + _count_pairs(area, predicted, shape) - intersection
    return np.stack([intersection, union], axis=1)[np.unique(area)]


def _accuracy_from_overlaps(totals: Array) -> Array:
    """A right point is in one intersection and one union, and a wrong point in two unions."""
    intersection, union = totals.T
    return 2 * intersection / (intersection + union)


def _mean_ratio(totals: Array) -> Array:
    """Return, for each (2, k) array, the mean of its first row over its second, wherever that is not 0."""
    above, below = totals.swapaxes(0, 1)
    is_present = below > 0
    ratios = above / np.where(is_present, below, 1)
    return ratios.sum(axis=1) / is_present.sum(axis=1)


def _score_of_all(score: Callable[[Array], Array], sums: Array) -> float:
    """Return the score of all the groups together, whose interval `jackknife` gives."""
    return float(score(sums.sum(axis=0, keepdims=True))[0])


def regression(true: Array, predicted: Array, groups: Array, weights: Array = None) -> Scores:
    """Score predicted numbers. Several targets are scored one by one, in `by_target`, and their scores averaged.

    R^2 is the share of the targets' variance that is explained. Constant targets score 1 if met, or else 0.
    """
    columns = true.reshape(len(true), -1)
    varies = np.ptp(columns, axis=0) > 0
    units = np.array([magnitude(column) for column in columns.T])
    largest_unit = float(units.max())
    relative_units = units / largest_unit

    y = columns / units
    errors = predicted.reshape(len(true), -1) / units - y
    y = y - y.mean(axis=0)
    terms = np.stack([np.ones_like(y), y, y * y, errors * errors, abs(errors)], axis=1)
    if weights is not None:
        terms = terms * weights[:, None, None]
    sums = sums_by(groups, terms)

    # Each of these takes totals of the terms, shaped (samples, terms, targets), and gives each sample's error.
    def unexplained(totals: Array) -> Array:
        n, sum_of_y, sum_of_squares, squared_errors, _ = totals.swapaxes(0, 1)
        variation = np.where(varies, sum_of_squares - sum_of_y * sum_of_y / n, 1)
        return np.where(varies, squared_errors / variation, squared_errors > 0).mean(axis=1)

    def root_mean_square(totals: Array) -> Array:
        n, _, _, squared_errors, _ = totals.swapaxes(0, 1)
        return (relative_units * np.sqrt(squared_errors.clip(0) / n)).mean(axis=1)

    def mean_absolute(totals: Array) -> Array:
        n, _, _, _, absolute_errors = totals.swapaxes(0, 1)
        return (relative_units * absolute_errors / n).mean(axis=1)

    scores: Scores = {"count": len(true), "headline": "r2", "intervals": {}}

    def add_score(name: str, error: Callable[[Array], Array], as_score: Callable[[float], float]) -> None:
        scores[name] = as_score(_score_of_all(error, sums))
        ends = jackknife(error, sums, positive=True)
        scores["intervals"][name] = sorted(map(as_score, ends)) if ends else None

    add_score("r2", unexplained, lambda share: 1 - share)
    add_score("rmse", root_mean_square, lambda error: largest_unit * error)
    add_score("mae", mean_absolute, lambda error: largest_unit * error)
    if true.ndim > 1:
        targets = zip(true.T, predicted.T, strict=True)
        scores["by_target"] = [regression(column, answers, groups, weights) for column, answers in targets]
    return scores


def magnitude(values: Array) -> float:
    """Return a power of two near the largest value. Dividing by it is exact, and keeps squares within range."""
    _, exponent = np.frexp(abs(values).max())
    return float(np.ldexp(0.5, exponent))
