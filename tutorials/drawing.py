"""The drawing that the lessons share, kept here so that their own code can be about sets."""

import itertools
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike, NDArray

plt.rcParams.update(
    {
        "figure.dpi": 85,
        "figure.constrained_layout.use": True,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlesize": 10,
        "legend.frameon": False,
        "legend.fontsize": 9,
    }
)
np.set_printoptions(precision=3, suppress=True, linewidth=110)
picture_numbers = itertools.count(1)


def panels(columns: int = 1, rows: int = 1, size: tuple[float, float] = (3.4, 2.8), **options: Any) -> list[Axes]:
    """Make a new figure, and return its axes in a flat list. `size` is that of one panel."""
    width, height = size
    _, axes = plt.subplots(rows, columns, figsize=(width * columns, height * rows), squeeze=False, **options)
    return list(axes.flat)


def draw_cloud(
    ax: Axes, cloud: NDArray[Any], colors: ArrayLike | None = None, title: str = "", dot: float = 5, **options: Any
) -> None:
    """Draw a 3D cloud, seen from a little above, with z up. Without `colors`, nearer points are darker."""
    turn, tilt = 0.6, 0.35
    x, y, z = cloud.T
    across = x * np.cos(turn) + y * np.sin(turn)
    away = y * np.cos(turn) - x * np.sin(turn)
    up = z * np.cos(tilt) + away * np.sin(tilt)
    depth = away * np.cos(tilt) - z * np.sin(tilt)
    if colors is None:
        colors = -depth
        options = {"cmap": "Blues", "vmin": -1.6, "vmax": 0.6}
    far_first = np.argsort(-depth)
    ax.scatter(across[far_first], up[far_first], dot, np.asarray(colors)[far_first], linewidths=0, **options)
    ax.set(xlim=(-1.05, 1.05), ylim=(-1.05, 1.05), aspect="equal", title=title)
    ax.set_axis_off()


def draw_parts(ax: Axes, cloud: NDArray[Any], labels: NDArray[Any], parts: Sequence[str], title: str = "") -> None:
    """Draw each point in the colour of its place among `parts`, with a key."""
    draw_cloud(ax, cloud, np.searchsorted(parts, labels), title, dot=4, cmap="tab10", vmin=0, vmax=10)
    marks = [Line2D([], [], color=f"C{i}", marker="o", linestyle="", markersize=4) for i in range(len(parts))]
    names = [part.rpartition("/")[2] for part in parts]
    style: dict[str, Any] = {"ncols": 2, "fontsize": 7, "handletextpad": 0, "columnspacing": 0.3}
    ax.legend(marks, names, loc="upper center", bbox_to_anchor=(0.5, 0.04), **style)


def draw_digit(ax: Axes, cloud: NDArray[Any], title: str = "") -> None:
    """Draw a set of (x, y, intensity) points."""
    x, y, intensity = cloud.T
    ax.scatter(x, y, 60, intensity, cmap="Greys", vmin=-0.2, vmax=1, linewidths=0)
    ax.set(xlim=(-1.2, 1.2), ylim=(-1.2, 1.2), aspect="equal", title=title)
    ax.set_axis_off()


def show(description: str = "") -> None:
    """Show the figure: in the notebook, in a window, or, with no screen, in a file.

    The description is for a reader who cannot see the picture. The site takes it as the picture's alternative text.
    """
    if plt.get_backend().lower() != "agg":
        plt.show()
        return
    path = Path("runs", "tutorials", f"{Path(sys.argv[0]).stem}-{next(picture_numbers)}.png")
    path.parent.mkdir(parents=True, exist_ok=True)
    plt.savefig(path, metadata={"Description": description})
    plt.close()
    print(f"(picture saved as {path})")
