"""The report's panels, and the figure that holds them."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure, SubFigure
from matplotlib.gridspec import SubplotSpec
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter

from minstats.data.channels import COLOURS
from minstats.data.cloud import Array
from minstats.data.dataset import TaskName
from minstats.data.messages import notice
from minstats.data.write import palette
from minstats.report.captions import distinct_names, distinct_numbers, legible, shortened, width
from minstats.report.fonts import Fonts

STYLE: Any = {
    "text.parse_math": False,  # Class and file names may hold a $.
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
BLUE, ORANGE, RED = "#2f6db5", "#e08a1e", "#c62f2f"
SCORES = {"classify": "accuracy", "segment": "instance mIoU", "regress": "R2"}
MAX_CLASSES = 50  # With more, the report shows the worst.
MAX_POINTS = 3000
SAMPLES = {"classify": 12, "regress": 12, "segment": 6}


@dataclass(frozen=True)
class Results:
    """Sets of one split, with their true and predicted labels."""

    clouds: Sequence[Array]
    labels: Sequence[Any] | Array
    predictions: Sequence[Any] | Array
    channels: Sequence[str]
    up: str
    label_names: Mapping[int, str]


@dataclass(frozen=True)
class Captions:
    """What stands in the picture for each class, by its label as text, and for each channel."""

    classes: Mapping[str, str]
    channels: Sequence[str]


def draw_report(
    name: str,
    headline: str,
    task: TaskName,
    history: Sequence[Mapping[str, Any]],
    metrics: Mapping[str, Any],
    results: Results,
) -> bytes:
    """The picture, as a PNG file's bytes. A warning gives the key to any classes that it shows by number."""
    words = {str(label): word for label, word in results.label_names.items()}
    classes = {label: words.get(label, label) for label in map(str, metrics.get("classes", ()))}
    fonts = Fonts(map(legible, [name, *classes.values(), *results.channels]))
    shown, numbered = distinct_names(list(classes.values()), fonts.can_draw, "#")
    captions = Captions(
        dict(zip(classes, shown, strict=True)), distinct_names(results.channels, fonts.can_draw, "channel ")[0]
    )
    if numbered:
        key = ", ".join(f"#{number} {word}" for number, word in numbered.items())
        notice(f"the report numbers the classes whose names it cannot draw or tell apart: {key}")
    title = f"{shortened(legible(name), 70)}: {headline}" if fonts.can_draw(legible(name)) else headline

    with matplotlib.style.context(["default", STYLE, {"font.family": fonts.families}]):
        rows = min(len(metrics.get("classes", ())), MAX_CLASSES)
        height = max(5, 0.16 * rows + 1.5)
        figure = Figure(figsize=(14, height + 5.5), layout="constrained")
        figure.suptitle(title, fontsize=14)
        if numbered:
            figure.supxlabel('#1, #2 and so on count through "classes" in metrics.json', fontsize=9)
        grid = figure.add_gridspec(2, 2, height_ratios=[height, 5.5], width_ratios=[1, 2.2])
        curves, errors, bottom = map(figure.add_subfigure, (grid[0, 0], grid[0, 1], grid[1, :]))
        _curves(curves, history, SCORES[task])
        if task == "regress":
            _regression(errors, results)
        else:
            (_confusion if task == "classify" else _parts)(errors, metrics, captions)
        (_segmented_samples if task == "segment" else _samples)(bottom, task, results, captions)
        file = io.BytesIO()
        figure.savefig(file, format="png", dpi=100)
    return file.getvalue()


def _curves(figure: SubFigure, history: Sequence[Mapping[str, Any]], score: str) -> None:
    losses, scores = figure.subplots(2, 1, sharex=True)
    epochs = [row["epoch"] for row in history]
    for axes, name, label, colour in (
        (losses, "loss", "training, with any smoothing", BLUE),
        (losses, "validation_loss", "validation", ORANGE),
        (scores, "validation_score", "validation", ORANGE),
    ):
        values = np.array([row.get(name) for row in history], dtype=float)
        axes.plot(epochs, values, color=colour, label=label, marker="." if len(history) < 40 else "")
        axes.grid(alpha=0.25)
    losses.set(title="Loss")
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
    shown = _worst(fractions.diagonal())
    names = [captions.classes[str(metrics["classes"][i])] for i in shown]
    matrix, bars = figure.subplots(1, 2, sharey=True, width_ratios=[2, 1])
    matrix.imshow(fractions[np.ix_(shown, shown)], cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), count in np.ndenumerate(counts[np.ix_(shown, shown)]):
        if count:
            colour = "white" if fractions[shown[row], shown[column]] > 0.6 else "black"
            size = 9 if len(shown) <= 16 else 5
            matrix.text(column, row, str(count), ha="center", va="center", color=colour, fontsize=size)
    slanted: Any = {"rotation": 60, "ha": "right", "rotation_mode": "anchor"}
    matrix.set_xticks(range(len(shown)), names, **(slanted if max(map(width, names)) * len(names) > 60 else {}))
    matrix.set_yticks(range(len(shown)), names)
    which = f", the worst {len(shown)} of {len(counts)} classes" if len(shown) < len(counts) else ""
    matrix.set(title=f"Confusion{which}", xlabel="predicted", ylabel="true")
    _bars(bars, fractions.diagonal()[shown], [f" of {total:,}" for total in totals[shown]], "Accuracy by class")


def _parts(figure: SubFigure, metrics: Mapping[str, Any], captions: Captions) -> None:
    names = [captions.classes[part] for part in metrics["iou_by_part"]]
    fractions = np.array(list(metrics["iou_by_part"].values()), dtype=float)
    shown = _worst(fractions)
    axes = figure.subplots()
    which = f", the worst {len(shown)} of {len(fractions)}" if len(shown) < len(fractions) else ""
    _bars(axes, fractions[shown], [""] * len(shown), f"IoU by part{which}")
    axes.set_yticks(range(len(shown)), [names[i] for i in shown])
    axes.set_xlim(0, 1.1)


def _regression(figure: SubFigure, results: Results) -> None:
    values = np.array([results.labels, results.predictions], dtype=float)
    # Matplotlib's transforms square what they are given, so far from 1 they overflow or vanish.
    power = int(np.log10(np.abs(values).max() or 1))
    true, predicted = values / 10.0**power if abs(power) > 30 else values
    unit = f", in units of 1e{power}" if abs(power) > 30 else ""
    scatter, errors = figure.subplots(1, 2)
    scatter.axline((true[0], true[0]), slope=1, color="grey", linewidth=1)
    scatter.scatter(true, predicted, s=14, color=BLUE, alpha=0.7, linewidths=0)
    scatter.set(title="Predicted against true", xlabel=f"true{unit}", ylabel=f"predicted{unit}")
    differences = predicted - true
    # The range takes in zero, since equal errors alone would leave no room for bins.
    errors.hist(differences, bins=20, range=(differences.min(initial=0), differences.max(initial=0)), color=BLUE)
    errors.set(title="Errors", xlabel=f"predicted - true{unit}", ylabel="sets")
    errors.yaxis.set_major_locator(MaxNLocator(integer=True))


def evenly_spaced(count: int, limit: int) -> Array:
    """Up to `limit` indices into `count` items, from the first to the last."""
    return np.linspace(0, count - 1, min(count, limit)).round().astype(int)


def _samples(figure: SubFigure, task: TaskName, results: Results, captions: Captions) -> None:
    figure.suptitle("Samples, with their predictions", fontsize=11)
    chosen = np.argsort(results.labels, kind="stable")[evenly_spaced(len(results.clouds), SAMPLES[task])]
    grid = figure.add_gridspec(*((2, 6) if len(chosen) > 6 else (1, len(chosen))))
    pairs = [(results.labels[i], results.predictions[i]) for i in chosen]
    if task == "regress":
        text = distinct_numbers(np.ravel(pairs).tolist())
    else:
        text = {label: captions.classes[str(label)] for pair in pairs for label in pair}
    for place, (i, (true, predicted)) in enumerate(zip(chosen, pairs, strict=True)):
        axes = _cloud(figure, grid[place], results.clouds[i], results, captions)
        is_right = task == "classify" and true == predicted
        axes.set_title(
            text[predicted] + ("" if is_right else f"\n(true: {text[true]})"),
            color="black" if is_right or task == "regress" else RED,
        )


def _segmented_samples(figure: SubFigure, task: TaskName, results: Results, captions: Captions) -> None:
    figure.suptitle("Samples: predicted parts above, true parts below", fontsize=11)
    grid = figure.add_gridspec(3, 6, height_ratios=[3, 3, 1])
    for place, i in enumerate(evenly_spaced(len(results.clouds), SAMPLES[task])):
        true, predicted = results.labels[i], results.predictions[i]
        parts = np.union1d(true, predicted)
        colours = palette(len(parts)) / 255
        above = _cloud(
            figure, grid[0, place], results.clouds[i], results, captions, colours[parts.searchsorted(predicted)]
        )
        above.set_title(f"{np.mean(true == predicted):.0%} of points right")
        _cloud(figure, grid[1, place], results.clouds[i], results, captions, colours[parts.searchsorted(true)])
        marks = [Line2D([], [], color=colour, marker="o", linestyle="") for colour in colours[:8]]
        # A legend would drop a name that starts with an underscore; a leading space prevents that.
        names = [f" {captions.classes[str(part)]}" for part in parts[:8].tolist()]
        style = {"ncols": 2, "fontsize": 7, "handletextpad": 0, "columnspacing": 0.4}
        key = figure.add_subplot(grid[2, place])
        key.legend(marks, names, loc="upper center", **style).set_in_layout(False)
        key.set_axis_off()


def _cloud(
    figure: SubFigure,
    place: SubplotSpec,
    points: Array,
    results: Results,
    captions: Captions,
    colours: Array | None = None,
) -> Any:
    """A shape in 3D, an image in 2D, and any other set by two channels that vary."""
    shown = evenly_spaced(len(points), MAX_POINTS)
    column = dict(zip(results.channels, points[shown].T, strict=True))
    is_3d, is_2d = {"x", "y", "z"} <= set(column), {"x", "y"} <= set(column)
    colouring: dict[str, Any] = {"color": BLUE}
    if colours is not None:
        colouring = {"c": colours[shown]}
    elif set(COLOURS) <= set(column):
        colouring = {"c": np.clip(np.stack([column[name] for name in COLOURS], axis=1) / 255, 0, 1)}
    elif is_3d:
        colouring = {"c": column[results.up], "cmap": "viridis"}
    elif "intensity" in column:
        colouring = {"c": column["intensity"], "cmap": "Greys", "vmin": min(0, column["intensity"].min())}

    axes: Any = figure.add_subplot(place, projection="3d" if is_3d else None)
    size = np.clip(3000 / len(shown), 1.5, 30) if is_3d else np.clip(9000 / len(shown), 2, 200)
    if is_3d:
        order = {"x": "yzx", "y": "zxy", "z": "xyz"}[results.up]  # Cyclic, so never mirrored.
        centred = [column[name] - (column[name].min() + column[name].max()) / 2 for name in order]
        radius = max(np.abs(values).max() for values in centred) or 1
        axes.scatter(*centred, s=size, linewidths=0, depthshade=False, **colouring)
        axes.set(xlim=(-radius, radius), ylim=(-radius, radius), zlim=(-radius, radius))
        axes.set_box_aspect((1, 1, 1), zoom=1.2)
        axes.view_init(elev=20, azim=-55)
        axes.set_axis_off()
    elif is_2d:
        axes.scatter(column["x"], column["y"], s=size, linewidths=0, **colouring)
        axes.set_aspect("equal", adjustable="datalim")
        axes.set_axis_off()
    else:
        # Every sample gets the same two channels on the same scales, so that they can be compared.
        lows = np.array([cloud.min(axis=0) for cloud in results.clouds])
        highs = np.array([cloud.max(axis=0) for cloud in results.clouds])
        first, *others = np.argsort((lows == highs).all(axis=0), kind="stable")[:2]
        heights = points[shown, others[0]] if others else points[shown, first].argsort().argsort()
        axes.update_datalim([[ends[first], ends[others[0]] if others else 0] for ends in (*lows, *highs)])
        axes.scatter(points[shown, first], heights, s=min(size, 10), linewidths=0, **colouring)
        names = [captions.channels[i] for i in (first, *others)]
        axes.set(xlabel=names[0], ylabel=names[1] if others else "rank")
    return axes
