"""explanation.png: the channels in order of importance, and some sets with each point's attribution."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import PercentFormatter

from minstats.cli.report.clouds import View, draw_cloud
from minstats.cli.report.fonts import Fonts
from minstats.cli.report.style import BLUE, RED, as_png, styled
from minstats.data.cloud import Array

MOST_DRAWN_CHANNELS = 20
FEWEST_BAR_PLACES = 8  # Fewer bars leave room below them, and so do not grow thick.
SETS_IN_A_ROW = 3
FULL_COLOUR_QUANTILE = 0.99  # A few very strong points must not make all the others pale.
ATTRIBUTION_COLOURS = LinearSegmentedColormap.from_list("attribution", [BLUE, "#d8d8d8", RED])


@dataclass(frozen=True)
class Explained:
    """A set to draw, with the answer that is explained."""

    name: str
    answer: str
    cloud: Array
    attributions: Array  # One for each point.


def draw_explanation(importance: Array, sets: Sequence[Explained], view: View) -> bytes:
    """Return the picture as the bytes of a PNG file. `importance` has each channel's share."""
    names = [each.name for each in sets]
    answers = list(dict.fromkeys(each.answer for each in sets))
    fonts = Fonts([*view.channels, *names, *answers])
    view = replace(view, captions=fonts.captions(view.channels, "channel "))
    caption_of = dict(zip(answers, fonts.captions(answers, "#"), strict=True))
    pairs = zip(fonts.captions(names, "set "), sets, strict=True)
    titles = [f"{name}: {caption_of[each.answer]}" for name, each in pairs]
    with styled(fonts):
        figure = Figure(figsize=(14, 7), layout="constrained")
        grid = figure.add_gridspec(1, 2, width_ratios=[1, 3.2])
        _draw_ranking(figure.add_subfigure(grid[0]), importance, view.captions)
        _draw_sets(figure.add_subfigure(grid[1]), sets, titles, view)
        return as_png(figure)


def _draw_ranking(figure: SubFigure, importance: Array, captions: Sequence[str]) -> None:
    order = np.argsort(-importance, kind="stable")[:MOST_DRAWN_CHANNELS]
    places = range(len(order))
    axes = figure.subplots()
    axes.barh(places, importance[order], color=BLUE, height=0.7)
    axes.set_yticks(places, [captions[channel] for channel in order])
    axes.set(title="Each channel's share", ylim=(max(len(order), FEWEST_BAR_PLACES) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(PercentFormatter(1))


def _draw_sets(figure: SubFigure, sets: Sequence[Explained], titles: Sequence[str], view: View) -> None:
    count = len(sets)
    grid = figure.add_gridspec(math.ceil(count / SETS_IN_A_ROW), min(count, SETS_IN_A_ROW))
    clouds = [each.cloud for each in sets]
    for place, (each, title) in enumerate(zip(sets, titles, strict=True)):
        strengths = abs(each.attributions)
        order = strengths.argsort()  # The strongest points are drawn last, on top.
        shades = each.attributions[order] / (np.quantile(strengths, FULL_COLOUR_QUANTILE) or 1)
        colours = ATTRIBUTION_COLOURS(shades / 2 + 0.5)
        draw_cloud(figure, grid[place], each.cloud[order], view, clouds, colours).set_title(title)
    scale = ScalarMappable(Normalize(-1, 1), ATTRIBUTION_COLOURS)
    key = figure.colorbar(scale, ax=figure.axes, shrink=0.5, ticks=[-1, 0, 1])
    key.set_ticklabels(["against, or lowers", "no effect", "for, or raises"])
    key.set_label("each set on its own scale")
