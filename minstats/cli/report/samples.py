"""The lower half of the report: some sets, each with its true and its predicted label."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.lines import Line2D

from minstats.cli.report.captions import Captions, distinct_numbers
from minstats.cli.report.clouds import MOST_DRAWN_SCENE_POINTS, View, draw_cloud, evenly_spaced
from minstats.cli.report.style import RED
from minstats.data.cloud import Array
from minstats.data.dataset import TaskName
from minstats.data.write import palette

SAMPLES_IN_A_ROW = 6
MOST_KEYED_CLASSES = 8  # A legend has room for so many, and their colours are easy to tell apart.


@dataclass(frozen=True)
class Scored:
    """A set, and how the model did on it. For a segmenter, the label and the prediction have one for each point."""

    name: str
    cloud: Array
    label: Any
    prediction: Any
    loss: float


@dataclass(frozen=True)
class Results:
    """The scored sets of one split, with what is needed to draw them."""

    sets: Sequence[Scored]
    view: View
    label_names: Mapping[int, str] = field(default_factory=dict)
    targets: Sequence[str] = ()


def choose_samples(task: TaskName, sets: Sequence[Scored]) -> list[int]:
    """Choose some sets spread over the labels, and then as many with the highest loss, the worst first."""
    room = SAMPLES_IN_A_ROW // 2 if task == "segment" else SAMPLES_IN_A_ROW  # A segmenter's two kinds share a row.
    count = min(room, len(sets) // 2)
    losses = np.array([each.loss for each in sets])
    worst: list[int] = np.argsort(-losses, kind="stable")[:count].tolist()
    others = [i for i in range(len(sets)) if i not in worst]
    if task != "segment":
        others.sort(key=lambda i: _first(sets[i].label))
    return [others[i] for i in evenly_spaced(len(others), count or 1)] + worst


def _first(label: Any) -> Any:
    """Return the label or, of several targets, the first."""
    return np.ravel(label)[0]


def draw_samples(figure: SubFigure, task: TaskName, sets: Sequence[Scored], view: View, captions: Captions) -> None:
    """Draw the sets of a classifier or a regressor in two rows. A wrong class is written in red."""
    figure.suptitle("Predictions: a sample above, and below, the sets with the highest loss", fontsize=11)
    grid = figure.add_gridspec(min(len(sets), 2), len(sets) // 2 or 1)
    if task == "regress":
        pairs = [(_first(each.label), _first(each.prediction)) for each in sets]
        text = distinct_numbers(np.ravel(pairs).tolist())
    else:
        pairs = [(each.label, each.prediction) for each in sets]
        text = {label: captions[str(label)] for pair in pairs for label in pair}

    clouds = [each.cloud for each in sets]
    for place, (each, (true, predicted)) in enumerate(zip(sets, pairs, strict=True)):
        is_wrong_class = task == "classify" and true != predicted
        title = f"{each.name}\n{text[predicted]}"
        if is_wrong_class or task == "regress":
            title += f"\n(true: {text[true]})"
        axes = draw_cloud(figure, grid[place], each.cloud, view, clouds)
        axes.set_title(title, color=RED if is_wrong_class else "black", fontsize=9)


def draw_segmented_samples(figure: SubFigure, sets: Sequence[Scored], view: View, captions: Captions) -> None:
    """Draw a column for each set: its predicted classes, its true classes, and a legend."""
    title = "Predicted classes above, true classes below"
    if len(sets) > 1:
        title += ". The right half are the sets with the highest loss"
    figure.suptitle(title, fontsize=11)
    grid = figure.add_gridspec(3, len(sets), height_ratios=[3, 3, 0.8])
    clouds = [each.cloud for each in sets]
    classes_by_set = [np.union1d(each.label, each.prediction) for each in sets]
    all_classes = np.unique(np.concatenate(classes_by_set))

    for column, (each, classes) in enumerate(zip(sets, classes_by_set, strict=True)):
        colours = _colours(classes, all_classes)
        drawn = evenly_spaced(len(each.cloud), MOST_DRAWN_SCENE_POINTS)
        points = each.cloud[drawn]
        predicted_colours = colours[classes.searchsorted(each.prediction[drawn])]
        true_colours = colours[classes.searchsorted(each.label[drawn])]
        above = draw_cloud(figure, grid[0, column], points, view, clouds, predicted_colours)
        draw_cloud(figure, grid[1, column], points, view, clouds, true_colours)
        above.set_title(f"{each.name}\n{np.mean(each.label == each.prediction):.0%} of points right", fontsize=9)
        names = [captions[str(label)] for label in classes.tolist()]
        _draw_legend(figure.add_subplot(grid[2, column]), colours, names)


def _colours(classes: Array, all_classes: Array) -> Array:
    """Return a colour for each of a set's classes. If there are few in all, they keep theirs from set to set."""
    among = all_classes if len(all_classes) <= MOST_KEYED_CLASSES else classes
    return palette(len(among))[among.searchsorted(classes)] / 255


def _draw_legend(axes: Axes, colours: Array, names: list[str]) -> None:
    marks = [Line2D([], [], color=colour, marker="o", linestyle="") for colour in colours[:MOST_KEYED_CLASSES]]
    # A legend would drop a name that starts with an underscore; a leading space prevents that.
    words = [f" {name}" for name in names[:MOST_KEYED_CLASSES]]
    legend = axes.legend(marks, words, loc="upper center", ncols=2, fontsize=7, handletextpad=0, columnspacing=0.4)
    legend.set_in_layout(False)
    axes.set_axis_off()
