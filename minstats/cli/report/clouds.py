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

MOST_DRAWN_POINTS = 3000  # More would only hide one another.
MOST_DRAWN_SCENE_POINTS = 40_000  # A survey is seen from above, where they do not.
SURVEY_FLATNESS = 3  # A survey is more than so many times as wide as it is high.
AXES_BY_UP = {"x": "yzx", "y": "zxy", "z": "xyz"}  # The orders are cyclic, so a shape is never mirrored.

Columns = dict[str, Array]  # The drawn points' values in each channel, by its name.
Style = dict[str, Any]  # Keywords for Matplotlib's `scatter`.


@dataclass(frozen=True)
class View:
    """It says how the clouds of a data set are drawn."""

    channels: Sequence[str]
    up: str = "z"
    pair: Sequence[int] = (0, 1)  # The channels that stand for a set without coordinates.
    logged: Mapping[int, float] = field(default_factory=dict)  # Where each heavy-tailed channel's log scale starts.
    captions: Sequence[str] = ()  # The channels' names as they can be drawn.


def evenly_spaced(count: int, limit: int) -> Array:
    """Return up to `limit` indices into `count` items, from the first to the last."""
    return np.linspace(0, count - 1, min(count, limit)).round().astype(int)


def spaced_out(rows: Array, limit: int) -> Array:
    """Return up to `limit` of the rows, from the first to the last."""
    return rows[evenly_spaced(len(rows), limit)]


def draw_cloud(
    figure: SubFigure,
    place: SubplotSpec,
    points: Array,
    view: View,
    others: Sequence[Array],
    colours: Array | None = None,
) -> Any:
    """Draw a set, and return its axes. `colours` has one for each point.

    A shape is drawn in 3D, an image or a survey in 2D, and any other set by two channels, on the scale of the `others`.
    """
    has_xy = {"x", "y"} <= set(view.channels)
    is_survey = has_xy and _is_survey(points, view)
    is_3d = has_xy and "z" in view.channels and not is_survey
    most = MOST_DRAWN_SCENE_POINTS if is_survey else MOST_DRAWN_POINTS
    points = spaced_out(points, most)
    columns = dict(zip(view.channels, points.T, strict=True))
    style: Style = _own_colours(columns, view, is_3d) if colours is None else {"c": spaced_out(colours, most)}
    style["linewidths"] = 0

    axes = figure.add_subplot(place, projection="3d" if is_3d else None)
    if is_3d:
        _draw_shape(axes, columns, view.up, style)
    elif has_xy:
        _draw_from_above(axes, columns["x"], columns["y"], style)
    else:
        _draw_table(axes, points, view, others, style)
    return axes


def _is_survey(points: Array, view: View) -> bool:
    if len(points) <= MOST_DRAWN_POINTS or view.up != "z":
        return False
    extents = np.ptp(spaced_out(points, MOST_DRAWN_POINTS), axis=0)
    extent = dict(zip(view.channels, extents, strict=True))
    return bool(SURVEY_FLATNESS * extent.get("z", 0) < extent["x"])


def _own_colours(columns: Columns, view: View, is_3d: bool) -> Style:
    """Colour the points as their file does, or else by their height or their intensity."""
    if set(COLOURS) <= set(columns):
        rgb = np.stack([columns[name] for name in COLOURS], axis=1)
        return {"c": np.clip(rgb / 255, 0, 1)}
    if is_3d:
        return {"c": columns[view.up], "cmap": "viridis"}
    if (intensity := columns.get("intensity")) is not None:
        return {"c": intensity, "cmap": "Greys", "vmin": min(0, intensity.min())}
    return {"color": BLUE}


def _draw_shape(axes: Any, columns: Columns, up: str, style: Style) -> None:
    xyz = np.array([columns[name] for name in AXES_BY_UP[up]])
    middle = (xyz.min(axis=1) + xyz.max(axis=1)) / 2
    centred = xyz - middle[:, None]
    radius = abs(centred).max() or 1
    dot_area = np.clip(3000 / len(columns[up]), 1.5, 60)
    axes.scatter(*centred, s=dot_area, depthshade=False, **style)
    limits = (-radius, radius)
    axes.set(xlim=limits, ylim=limits, zlim=limits)
    axes.set_box_aspect((1, 1, 1), zoom=1.2)
    axes.view_init(elev=20, azim=-55)
    axes.set_axis_off()


def _draw_from_above(axes: Any, x: Array, y: Array, style: Style) -> None:
    dot_area = np.clip(9000 / len(x), 2, 200)
    axes.scatter(x, y, s=dot_area, **style)
    axes.set_aspect("equal", adjustable="datalim")
    axes.set_axis_off()


def _draw_table(axes: Any, points: Array, view: View, others: Sequence[Array], style: Style) -> None:
    """Draw one channel against another or, if there is only one, against its rank."""
    scales = [(axes.set_xscale, axes.xaxis), (axes.set_yscale, axes.yaxis)]
    for channel, (set_scale, axis) in zip(view.pair, scales, strict=False):
        if channel in view.logged:
            set_scale("asinh", linear_width=view.logged[channel], subs=(1,))
            axis.set_major_formatter("{x:g}")

    of_others = np.vstack([cloud[:, view.pair] for cloud in others])
    extremes = np.array([of_others.min(axis=0), of_others.max(axis=0)])
    across = view.pair[0]
    x = points[:, across]
    if len(view.pair) > 1:
        upward = view.pair[1]
        y = points[:, upward]
        y_label = view.captions[upward]
    else:
        y = x.argsort().argsort()
        y_label = "rank"
        extremes = extremes * [1, 0]  # Every set's ranks start at 0.
    axes.update_datalim(extremes)
    dot_area = np.clip(9000 / len(x), 6, 10)
    axes.scatter(x, y, s=dot_area, **style)
    axes.set(xlabel=view.captions[across], ylabel=y_label)
