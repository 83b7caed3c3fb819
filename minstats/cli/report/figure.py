"""report.png: its title and captions, and where each of its panels goes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from matplotlib.figure import Figure

from minstats.cli.report.captions import distinct_names, legible, shortened
from minstats.cli.report.charts import MOST_DRAWN_CLASSES, draw_confusion, draw_curves, draw_regression
from minstats.cli.report.fonts import Fonts
from minstats.cli.report.samples import Results, choose_samples, draw_samples, draw_segmented_samples
from minstats.cli.report.style import as_png, styled
from minstats.cli.scores import Metrics
from minstats.data.dataset import TaskName
from minstats.data.messages import notice


def draw_report(
    name: str,
    headline: Sequence[str],
    task: TaskName,
    history: Sequence[Mapping[str, Any]],
    metrics: Metrics,
    results: Results,
) -> bytes:
    """Return the picture as the bytes of a PNG file. A warning gives the key to any classes that it shows by number."""
    labels = list(map(str, metrics.get("classes", ())))
    words = {str(label): word for label, word in results.label_names.items()}
    class_names = [words.get(label, label) for label in labels]
    chosen = {i: results.sets[i] for i in choose_samples(task, results.sets)}
    set_names = [each.name for each in chosen.values()]
    fonts = Fonts([name, *class_names, *results.view.channels, *set_names, *results.targets])

    class_captions, numbered = distinct_names(class_names, fonts.can_draw, "#")
    if numbered:
        key = ", ".join(f"#{number} {word}" for number, word in numbered.items())
        notice(f"the report numbers the classes whose names it cannot draw or tell apart: {key}")
    captions = dict(zip(labels, class_captions, strict=True))
    view = replace(results.view, captions=fonts.captions(results.view.channels, "channel "))
    samples = [replace(each, name=_set_caption(each.name, i + 1, fonts)) for i, each in chosen.items()]

    with styled(fonts):
        rows_of_matrix = min(len(labels), MOST_DRAWN_CLASSES)
        upper_height = max(5, 0.16 * rows_of_matrix + 1.5)  # In inches.
        figure = Figure(figsize=(14, upper_height + 6.5), layout="constrained")
        figure.suptitle(_title(name, headline, fonts), fontsize=12)
        if numbered:
            figure.supxlabel('#1, #2 and so on count through "classes" in metrics.json', fontsize=9)
        grid = figure.add_gridspec(2, 2, height_ratios=[upper_height, 6], width_ratios=[1, 2.2])
        upper_left, upper_right, lower = map(figure.add_subfigure, (grid[0, 0], grid[0, 1], grid[1, :]))

        draw_curves(upper_left, history, metrics["headline"])
        if task == "regress":
            draw_regression(upper_right, results.sets, fonts.captions(results.targets, "target "))
        else:
            draw_confusion(upper_right, metrics, captions)
        if task == "segment":
            draw_segmented_samples(lower, samples, view, captions)
        else:
            draw_samples(lower, task, samples, view, captions)
        return as_png(figure)


def _title(name: str, headline: Sequence[str], fonts: Fonts) -> str:
    """Return the lines of the headline, after the data set's name if that can be drawn."""
    lines = "\n".join(headline)
    name = legible(name)
    return f"{shortened(name, 40)}: {lines}" if fonts.can_draw(name) else lines


def _set_caption(name: str, number: int, fonts: Fonts) -> str:
    """Return a set's name, or its number if that cannot be drawn. A long name keeps its end, where files differ."""
    name = legible(name)
    return shortened(name, 24, tail=14) if fonts.can_draw(name) else f"set {number}"
