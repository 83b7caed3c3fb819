"""The upper half of the report: how training went, and where the model errs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from minstats.cli.report.captions import Captions, width
from minstats.cli.report.samples import Scored
from minstats.cli.report.style import BLUE, ORANGE
from minstats.cli.scores import TITLES, Metrics
from minstats.data.cloud import Array

MOST_DRAWN_CLASSES = 50  # With more, the report shows the worst.
MOST_DRAWN_TARGETS = 4
CROWDED_EPOCHS = 40  # The dots of so many would run together.
MOST_ROOMY_CLASSES = 16  # With more, a cell of the confusion matrix has room only for a few small digits.
DARK_CELL = 0.6  # A cell with a larger share of its class is too dark for black digits.
MATRIX_WIDTH = 60  # So many letters fit side by side below the matrix.
MOST_DRAWN_EXPONENT = 30  # Values above 1e30 or below 1e-30 are rescaled, since Matplotlib squares them.


def draw_curves(figure: SubFigure, history: Sequence[Mapping[str, Any]], score: str) -> None:
    """Draw the losses, and the validation score of this name, against the epoch."""
    losses, scores = figure.subplots(2, 1, sharex=True)
    epochs = [row["epoch"] for row in history]
    marker = "." if len(history) < CROWDED_EPOCHS else ""
    for axes, name, label, colour in (
        (losses, "training_loss", "training sets", BLUE),
        (losses, "validation_loss", "validation sets", ORANGE),
        (scores, "validation_score", "validation", ORANGE),
    ):
        values = np.array([row.get(name) for row in history], dtype=float)
        axes.plot(epochs, values, color=colour, label=label, marker=marker)
        axes.grid(alpha=0.25)
    losses.set(title="Loss, both as in prediction")
    losses.legend()
    scores.set(title=f"Validation {TITLES[score]}", xlabel="epoch")
    scores.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if score != "r2":
        scores.yaxis.set_major_formatter(PercentFormatter(1))


def draw_confusion(figure: SubFigure, metrics: Metrics, captions: Captions) -> None:
    """Draw the confusion matrix, and beside it each class's accuracy or, for a segmenter, its IoU."""
    classes = list(map(str, metrics["classes"]))
    counts = np.array(metrics["confusion"])
    totals = counts.sum(axis=1)
    shares = counts / np.where(totals, totals, np.nan)[:, None]
    iou = metrics.get("pooled_iou_by_part")
    if iou is None:
        title = "Accuracy by class"
        scores = shares.diagonal()
    else:
        title = "IoU by class, over all points"
        scores = np.array([iou.get(label, np.nan) for label in classes])

    worst = np.argsort(scores, kind="stable")[:MOST_DRAWN_CLASSES]
    shown = np.sort(worst)
    cells = np.ix_(shown, shown)
    matrix, bars = figure.subplots(1, 2, sharey=True, width_ratios=[2, 1])
    matrix.imshow(shares[cells], cmap="Blues", vmin=0, vmax=1, aspect="auto")
    is_roomy = len(shown) <= MOST_ROOMY_CLASSES
    if iou is None or is_roomy:  # Counts of points are longer than counts of sets.
        _write_counts(matrix, counts[cells], shares[cells], font_size=9 if is_roomy else 5)
    _name_classes(matrix, [captions[classes[i]] for i in shown])
    which = f", the worst {len(shown)} of {len(counts)} classes" if len(shown) < len(counts) else ""
    matrix.set(title=f"Confusion{which}", xlabel="predicted", ylabel="true")
    _draw_bars(bars, scores[shown], totals[shown], title)


def _write_counts(axes: Axes, counts: Array, shares: Array, font_size: int) -> None:
    for row, column in np.argwhere(counts):
        colour = "white" if shares[row, column] > DARK_CELL else "black"
        axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour, fontsize=font_size)


def _name_classes(axes: Axes, names: list[str]) -> None:
    places = range(len(names))
    if max(map(width, names)) * len(names) > MATRIX_WIDTH:
        axes.set_xticks(places, names, rotation=60, ha="right", rotation_mode="anchor")
    else:
        axes.set_xticks(places, names)
    axes.set_yticks(places, names)


def _draw_bars(axes: Axes, scores: Array, totals: Array, title: str) -> None:
    lengths = np.nan_to_num(scores)
    axes.barh(range(len(scores)), lengths, color=BLUE, height=0.7)
    for row, score in enumerate(scores):
        text = "none to score" if np.isnan(score) else f"{score:.0%} of {totals[row]:,}"
        axes.text(lengths[row] + 0.01, row, text, va="center", fontsize=8)
    axes.set(title=title, xlim=(0, 1.35), xticks=[0, 0.5, 1], ylim=(len(scores) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(PercentFormatter(1))


def draw_regression(figure: SubFigure, sets: Sequence[Scored], targets: Sequence[str]) -> None:
    """Draw a scatter plot and a histogram of the errors or, for several targets, the first few's scatter plots."""
    pairs = np.array([(each.label, each.prediction) for each in sets], dtype=float)
    by_set = pairs.reshape(len(sets), 2, -1)  # (sets, true or predicted, targets)
    by_target = by_set.T[:MOST_DRAWN_TARGETS]
    if len(by_target) > 1:
        for axes, values, title in zip(figure.subplots(1, len(by_target)), by_target, targets, strict=False):
            _draw_scatter(axes, values, title)
    else:
        (values,) = by_target
        scatter, histogram = figure.subplots(1, 2)
        _draw_scatter(scatter, values, "Predicted against true")
        _draw_errors(histogram, values)


def _in_drawable_units(values: Array) -> tuple[Array, str]:
    """Return the values in a unit in which they can be drawn, and the words that tell that unit after a label."""
    power = int(np.log10(abs(values).max() or 1))
    if abs(power) <= MOST_DRAWN_EXPONENT:
        return values, ""
    return values / 10.0**power, f", in units of 1e{power}"


def _draw_scatter(axes: Axes, values: Array, title: str) -> None:
    (true, predicted), unit = _in_drawable_units(values)
    axes.axline((true[0], true[0]), slope=1, color="grey", linewidth=1)
    axes.scatter(true, predicted, s=14, color=BLUE, alpha=0.7, linewidths=0)
    axes.set(title=title, xlabel=f"true{unit}", ylabel=f"predicted{unit}")


def _draw_errors(axes: Axes, values: Array) -> None:
    (true, predicted), unit = _in_drawable_units(values)
    errors = predicted - true
    # The range takes in zero, since equal errors alone would leave no room for bins.
    axes.hist(errors, bins=20, range=(errors.min(initial=0), errors.max(initial=0)), color=BLUE)
    axes.set(title="Errors", xlabel=f"predicted - true{unit}", ylabel="sets")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
