"""What the pictures have in common."""

import io
from contextlib import AbstractContextManager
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
BLUE = "#2f6db5"
ORANGE = "#e08a1e"
RED = "#c62f2f"


def styled(fonts: Fonts) -> AbstractContextManager[None]:
    """Draw in this style and these fonts, whatever the user's own settings of Matplotlib are."""
    return matplotlib.style.context(["default", STYLE, {"font.family": fonts.families}])


def as_png(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=100)
    return file.getvalue()
