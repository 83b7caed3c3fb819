"""report.png: how training went, where the model errs, and some clouds with their predictions."""

from minstats.report.figure import SAMPLES, Results, draw_report, evenly_spaced

__all__ = ["SAMPLES", "Results", "draw_report", "evenly_spaced"]
