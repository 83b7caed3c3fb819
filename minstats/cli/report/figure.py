"""The report's panels, and the figure that holds them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from minstats.cli.report.captions import distinct_names, distinct_numbers, legible, shortened, width
from minstats.cli.report.clouds import MAX_SCENE_POINTS, View, draw_cloud, evenly_spaced
from minstats.cli.report.fonts import Fonts
from minstats.cli.report.style import BLUE, ORANGE, RED, as_png, styled
from minstats.data.cloud import Array
from minstats.data.dataset import TaskName
from minstats.data.messages import notice
from minstats.data.write import palette

SCORES = {"accuracy": "accuracy", "instance_miou": "instance mIoU", "pooled_miou": "pooled mIoU", "r2": "R2"}
MAX_CLASSES = 50  # With more, the report shows the worst.
MAX_TARGETS = 4
SAMPLES = 6  # In a row.


@dataclass(frozen=True)
class Results:
    """Sets of one split, with their true and predicted labels."""

    clouds: Sequence[Array]
    labels: Sequence[Any] | Array
    predictions: Sequence[Any] | Array
    names: Sequence[str]
    losses: Sequence[float]
    view: View
    label_names: Mapping[int, str] = field(default_factory=dict)
    targets: Sequence[str] = ()


Captions = Mapping[str, str]  # What stands in the picture for each class, by its label as text.


def draw_report(
    name: str,
    headline: Sequence[str],
    task: TaskName,
    history: Sequence[Mapping[str, Any]],
    metrics: Mapping[str, Any],
    results: Results,
) -> bytes:
    """The picture, as a PNG file's bytes. A warning gives the key to any classes that it shows by number."""
    words = {str(label): word for label, word in results.label_names.items()}
    classes = {label: words.get(label, label) for label in map(str, metrics.get("classes", ()))}
    samples = _chosen(task, results)
    names = [results.names[i] for i in samples]
    fonts = Fonts(map(legible, [name, *classes.values(), *results.view.channels, *names, *results.targets]))
    shown, numbered = distinct_names(list(classes.values()), fonts.can_draw, "#")
    captions = dict(zip(classes, shown, strict=True))
    view = replace(results.view, captions=distinct_names(results.view.channels, fonts.can_draw, "channel ")[0])
    results = replace(results, view=view, targets=distinct_names(results.targets, fonts.can_draw, "target ")[0])
    titles = {
        i: shortened(legible(n), 24, 14) if fonts.can_draw(legible(n)) else f"set {i + 1}"
        for i, n in zip(samples, names, strict=True)
    }
    if numbered:
        key = ", ".join(f"#{number} {word}" for number, word in numbered.items())
        notice(f"the report numbers the classes whose names it cannot draw or tell apart: {key}")
    title = (f"{shortened(legible(name), 40)}: " if fonts.can_draw(legible(name)) else "") + "\n".join(headline)

    with styled(fonts):
        rows = min(len(metrics.get("classes", ())), MAX_CLASSES)
        height = max(5, 0.16 * rows + 1.5)
        figure = Figure(figsize=(14, height + 6.5), layout="constrained")
        figure.suptitle(title, fontsize=12)
        if numbered:
            figure.supxlabel('#1, #2 and so on count through "classes" in metrics.json', fontsize=9)
        grid = figure.add_gridspec(2, 2, height_ratios=[height, 6], width_ratios=[1, 2.2])
        curves, errors, bottom = map(figure.add_subfigure, (grid[0, 0], grid[0, 1], grid[1, :]))
        _curves(curves, history, SCORES[metrics["headline"]])
        if task == "regress":
            _regression(errors, results)
        else:
            _confusion(errors, metrics, captions)
        (_segmented_samples if task == "segment" else _samples)(bottom, task, results, samples, titles, captions)
        return as_png(figure)


def _curves(figure: SubFigure, history: Sequence[Mapping[str, Any]], score: str) -> None:
    losses, scores = figure.subplots(2, 1, sharex=True)
    epochs = [row["epoch"] for row in history]
    for axes, name, label, colour in (
        (losses, "training_loss", "training sets", BLUE),
        (losses, "validation_loss", "validation sets", ORANGE),
        (scores, "validation_score", "validation", ORANGE),
    ):
        values = np.array([row.get(name) for row in history], dtype=float)
        axes.plot(epochs, values, color=colour, label=label, marker="." if len(history) < 40 else "")
        axes.grid(alpha=0.25)
    losses.set(title="Loss, both as in prediction")
    losses.legend()
    scores.set(title=f"Validation {score}", xlabel="epoch")
    scores.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if score != "R2":
        scores.yaxis.set_major_formatter(PercentFormatter(1))


def _worst(fractions: Array) -> Array:
    return np.sort(np.argsort(fractions, kind="stable")[:MAX_CLASSES])


def _bars(axes: Any, fractions: Array, suffixes: Sequence[str], title: str) -> None:
    axes.barh(range(len(fractions)), np.nan_to_num(fractions), color=BLUE, height=0.7)
    for row, (fraction, suffix) in enumerate(zip(fractions, suffixes, strict=True)):
        text = "none to score" if np.isnan(fraction) else f"{fraction:.0%}{suffix}"
        axes.text(np.nan_to_num(fraction) + 0.01, row, text, va="center", fontsize=8)
    axes.set(title=title, xlim=(0, 1.35), xticks=[0, 0.5, 1], ylim=(len(fractions) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(PercentFormatter(1))


def _confusion(figure: SubFigure, metrics: Mapping[str, Any], captions: Captions) -> None:
    counts = np.array(metrics["confusion"])
    totals = counts.sum(axis=1)
    fractions = counts / np.where(totals, totals, np.nan)[:, None]
    iou = metrics.get("pooled_iou_by_part")
    scores = fractions.diagonal() if iou is None else np.array([iou.get(str(c), np.nan) for c in metrics["classes"]])
    shown = _worst(scores)
    names = [captions[str(metrics["classes"][i])] for i in shown]
    matrix, bars = figure.subplots(1, 2, sharey=True, width_ratios=[2, 1])
    matrix.imshow(fractions[np.ix_(shown, shown)], cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), count in np.ndenumerate(counts[np.ix_(shown, shown)]):
        if count and (iou is None or len(shown) <= 16):
            colour = "white" if fractions[shown[row], shown[column]] > 0.6 else "black"
            size = 9 if len(shown) <= 16 else 5
            matrix.text(column, row, str(count), ha="center", va="center", color=colour, fontsize=size)
    slanted: Any = {"rotation": 60, "ha": "right", "rotation_mode": "anchor"}
    matrix.set_xticks(range(len(shown)), names, **(slanted if max(map(width, names)) * len(names) > 60 else {}))
    matrix.set_yticks(range(len(shown)), names)
    which = f", the worst {len(shown)} of {len(counts)} classes" if len(shown) < len(counts) else ""
    matrix.set(title=f"Confusion{which}", xlabel="predicted", ylabel="true")
    title = "Accuracy by class" if iou is None else "IoU by class, over all points"
    _bars(bars, scores[shown], [f" of {total:,}" for total in totals[shown]], title)


def _regression(figure: SubFigure, results: Results) -> None:
    """For one target, a scatter plot and a histogram; for several, the first few's scatter plots."""
    values = np.array([results.labels, results.predictions], dtype=float).reshape(2, len(results.labels), -1)
    count = min(values.shape[2], MAX_TARGETS)
    panels = figure.subplots(1, max(count, 2))
    for target, scatter in enumerate(panels[:count]):
        # Matplotlib's transforms square what they are given, so far from 1 they overflow or vanish.
        power = int(np.log10(np.abs(values[..., target]).max() or 1))
        true, predicted = values[..., target] / (10.0**power if abs(power) > 30 else 1)
        unit = f", in units of 1e{power}" if abs(power) > 30 else ""
        scatter.axline((true[0], true[0]), slope=1, color="grey", linewidth=1)
        scatter.scatter(true, predicted, s=14, color=BLUE, alpha=0.7, linewidths=0)
        title = results.targets[target] if count > 1 else "Predicted against true"
        scatter.set(title=title, xlabel=f"true{unit}", ylabel=f"predicted{unit}")
    if count == 1:
        errors = predicted - true
        # The range takes in zero, since equal errors alone would leave no room for bins.
        panels[1].hist(errors, bins=20, range=(errors.min(initial=0), errors.max(initial=0)), color=BLUE)
        panels[1].set(title="Errors", xlabel=f"predicted - true{unit}", ylabel="sets")
        panels[1].yaxis.set_major_locator(MaxNLocator(integer=True))


def _chosen(task: TaskName, results: Results) -> list[int]:
    """Sets of all kinds, not picked for being right; then as many with the highest loss, the worst first."""
    count = min(SAMPLES // (1 + (task == "segment")), len(results.losses) // 2)
    worst: list[int] = np.argsort(-np.array(results.losses), kind="stable")[:count].tolist()
    others = [i for i in range(len(results.losses)) if i not in worst]
    if task != "segment":
        others.sort(key=lambda i: np.ravel(results.labels[i])[0])
    return [others[i] for i in evenly_spaced(len(others), max(count, 1))] + worst


def _samples(
    figure: SubFigure, task: TaskName, results: Results, chosen: list[int], names: Mapping[int, str], captions: Captions
) -> None:
    figure.suptitle("Predictions: a sample above, and below, the sets with the highest loss", fontsize=11)
    grid = figure.add_gridspec(min(len(chosen), 2), max(len(chosen) // 2, 1))
    pairs = [(results.labels[i], results.predictions[i]) for i in chosen]
    if task == "regress":
        pairs = [(np.ravel(true)[0], np.ravel(predicted)[0]) for true, predicted in pairs]  # Of several, the first.
        text = distinct_numbers(np.ravel(pairs).tolist())
    else:
        text = {label: captions[str(label)] for pair in pairs for label in pair}
    clouds = [results.clouds[i] for i in chosen]
    for place, (i, (true, predicted)) in enumerate(zip(chosen, pairs, strict=True)):
        axes = draw_cloud(figure, grid[place], results.clouds[i], results.view, clouds)
        is_right = task == "classify" and true == predicted
        axes.set_title(
            f"{names[i]}\n{text[predicted]}" + ("" if is_right else f"\n(true: {text[true]})"),
            color="black" if is_right or task == "regress" else RED,
            fontsize=9,
        )


def _segmented_samples(
    figure: SubFigure, task: TaskName, results: Results, chosen: list[int], names: Mapping[int, str], captions: Captions
) -> None:
    worst = ". The right half are the sets with the highest loss" * (len(chosen) > 1)
    figure.suptitle(f"Predicted classes above, true classes below{worst}", fontsize=11)
    grid, clouds = figure.add_gridspec(3, len(chosen), height_ratios=[3, 3, 0.8]), [results.clouds[i] for i in chosen]
    present = [np.union1d(results.labels[i], results.predictions[i]) for i in chosen]
    every = np.unique(np.concatenate(present))  # A few classes keep their colours from set to set.
    for place, (i, parts) in enumerate(zip(chosen, present, strict=True)):
        true, predicted = results.labels[i], results.predictions[i]
        colours = (palette(len(every))[every.searchsorted(parts)] if len(every) <= 8 else palette(len(parts))) / 255
        rows = evenly_spaced(len(true), MAX_SCENE_POINTS)
        above, _ = (
            draw_cloud(
                figure,
                grid[row, place],
                clouds[place][rows],
                results.view,
                clouds,
                colours[parts.searchsorted(y[rows])],
            )
            for row, y in enumerate((predicted, true))
        )
        above.set_title(f"{names[i]}\n{np.mean(true == predicted):.0%} of points right", fontsize=9)
        marks = [Line2D([], [], color=colour, marker="o", linestyle="") for colour in colours[:8]]
        # A legend would drop a name that starts with an underscore; a leading space prevents that.
        words = [f" {captions[str(part)]}" for part in parts[:8].tolist()]
        style = {"ncols": 2, "fontsize": 7, "handletextpad": 0, "columnspacing": 0.4}
        key = figure.add_subplot(grid[2, place])
        key.legend(marks, words, loc="upper center", **style).set_in_layout(False)
        key.set_axis_off()
