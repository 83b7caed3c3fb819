"""The pictures. report.png shows how training went and where the model errs, and explanation.png what it uses."""

from minstats.cli.report.clouds import View
from minstats.cli.report.explained import Explained, draw_explanation
from minstats.cli.report.figure import draw_report
from minstats.cli.report.samples import Results, Scored

__all__ = ["Explained", "Results", "Scored", "View", "draw_explanation", "draw_report"]
