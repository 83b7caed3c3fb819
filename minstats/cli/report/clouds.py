"""Drawing one set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.figure import SubFigure
from matplotlib.gridspec import SubplotSpec

from minstats.cli.report.style import BLUE
from minstats.data.cloud import Array
from minstats.data.columns.channels import COLOURS

MAX_POINTS, MAX_SCENE_POINTS = 3000, 40_000


@dataclass(frozen=True)
class View:
    """How a data set's clouds are drawn."""

    channels: Sequence[str]
    up: str = "z"
    pair: Sequence[int] = (0, 1)  # The channels that stand for a set without coordinates.
    logged: Mapping[int, float] = field(
        default_factory=dict
    )  # Heavy-tailed channels, and where their log scale starts.
    captions: Sequence[str] = ()  # The channels' names as they can be drawn.


def evenly_spaced(count: int, limit: int) -> Array:
    """Up to `limit` indices into `count` items, from the first to the last."""
    return np.linspace(0, count - 1, min(count, limit)).round().astype(int)


def draw_cloud(
    figure: SubFigure,
    place: SubplotSpec,
    points: Array,
    view: View,
    others: Sequence[Array],
    colours: Array | None = None,
) -> Any:
    """A shape in 3D, an image or a survey in 2D, and any other set by two channels, on the scales of the `others`."""
    extent = dict(zip(view.channels, np.ptp(points[evenly_spaced(len(points), MAX_POINTS)], axis=0), strict=True))
    is_2d = {"x", "y"} <= set(extent)
    is_survey = is_2d and len(points) > MAX_POINTS and view.up == "z" and 3 * extent.get("z", 0) < extent["x"]
    is_3d, shown = (
        is_2d and "z" in extent and not is_survey,
        evenly_spaced(len(points), MAX_SCENE_POINTS if is_survey else MAX_POINTS),
    )
    column = dict(zip(view.channels, points[shown].T, strict=True))
    colouring: dict[str, Any] = {"color": BLUE}
    if colours is not None:
        colouring = {"c": colours[shown]}
    elif set(COLOURS) <= set(column):
        colouring = {"c": np.clip(np.stack([column[name] for name in COLOURS], axis=1) / 255, 0, 1)}
    elif is_3d:
        colouring = {"c": column[view.up], "cmap": "viridis"}
    elif "intensity" in column:
        colouring = {"c": column["intensity"], "cmap": "Greys", "vmin": min(0, column["intensity"].min())}

    axes: Any = figure.add_subplot(place, projection="3d" if is_3d else None)
    size = np.clip(3000 / len(shown), 1.5, 60) if is_3d else np.clip(9000 / len(shown), 2 + 4 * (not is_2d), 200)
    if is_3d:
        order = {"x": "yzx", "y": "zxy", "z": "xyz"}[view.up]  # Cyclic, so never mirrored.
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
        first, *second = view.pair
        ends = np.vstack([end(cloud[:, view.pair], axis=0) for cloud in others for end in (np.min, np.max)])
        heights = points[shown, second[0]] if second else points[shown, first].argsort().argsort()
        for channel, name in zip(view.pair, "xy", strict=False):
            if channel in view.logged:
                getattr(axes, f"set_{name}scale")("asinh", linear_width=view.logged[channel], subs=(1,))
                getattr(axes, f"{name}axis").set_major_formatter("{x:g}")
        axes.update_datalim(ends if second else ends * [1, 0])
        axes.scatter(points[shown, first], heights, s=min(size, 10), linewidths=0, **colouring)
        axes.set(xlabel=view.captions[first], ylabel=view.captions[second[0]] if second else "rank")
    return axes
