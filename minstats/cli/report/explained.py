"""explanation.png: the channels in order of importance, and some sets with each point's attribution."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from minstats.cli.report.captions import distinct_names, legible
from minstats.cli.report.clouds import View, draw_cloud
from minstats.cli.report.fonts import Fonts
from minstats.cli.report.style import BLUE, RED, as_png, styled
from minstats.data.cloud import Array

MAX_CHANNELS = 20
COLOURS = LinearSegmentedColormap.from_list("attribution", [BLUE, "#d8d8d8", RED])


@dataclass(frozen=True)
class Explained:
    name: str
    answer: str
    cloud: Array
    attributions: Array  # One for each point.


def draw_explanation(importance: Array, sets: Sequence[Explained], view: View) -> bytes:
    names, answers = [each.name for each in sets], list(dict.fromkeys(each.answer for each in sets))
    fonts = Fonts(map(legible, [*view.channels, *names, *answers]))
    view = replace(view, captions=distinct_names(view.channels, fonts.can_draw, "channel ")[0])
    captions = dict(zip(answers, distinct_names(answers, fonts.can_draw, "#")[0], strict=True))
    with styled(fonts):
        figure = Figure(figsize=(14, 7), layout="constrained")
        halves = figure.add_gridspec(1, 2, width_ratios=[1, 3.2])
        left, right = map(figure.add_subfigure, (halves[0], halves[1]))
        order, bars = np.argsort(-importance, kind="stable")[:MAX_CHANNELS], left.subplots()
        bars.barh(range(len(order)), importance[order], color=BLUE, height=0.7)
        bars.set_yticks(range(len(order)), [view.captions[c] for c in order])
        bars.set(title="Each channel's share", ylim=(max(len(order), 8) - 0.5, -0.5))
        bars.xaxis.set_major_formatter(PercentFormatter(1))

        grid, clouds = right.add_gridspec(1 + (len(sets) > 3), min(len(sets), 3)), [each.cloud for each in sets]
        for place, (each, name) in enumerate(zip(sets, distinct_names(names, fonts.can_draw, "set ")[0], strict=True)):
            rows = abs(each.attributions).argsort()  # The strongest points are drawn last, on top.
            shades = each.attributions[rows] / (np.quantile(abs(each.attributions), 0.99) or 1)
            axes = draw_cloud(right, grid[place], each.cloud[rows], view, clouds, COLOURS(shades / 2 + 0.5))
            axes.set_title(f"{name}: {captions[each.answer]}")
        key = right.colorbar(ScalarMappable(Normalize(-1, 1), COLOURS), ax=right.axes, shrink=0.5, ticks=[-1, 0, 1])
        key.set_ticklabels(["against, or lowers", "no effect", "for, or raises"])
        key.set_label("each set on its own scale")
        return as_png(figure)
