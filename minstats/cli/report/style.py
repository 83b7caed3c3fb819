"""What the pictures have in common."""

import io
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from minstats.cli.report.fonts import Fonts

STYLE: Any = {
    "text.parse_math": False,  # Class and file names may hold a $.
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
BLUE, ORANGE, RED = "#2f6db5", "#e08a1e", "#c62f2f"


def styled(fonts: Fonts) -> Any:
    return matplotlib.style.context(["default", STYLE, {"font.family": fonts.families}])


def as_png(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=100)
    return file.getvalue()
