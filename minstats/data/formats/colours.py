"""Colours on one scale, 0 to 255, so that a model trained on one format can read another."""

from dataclasses import replace

import numpy as np

from minstats.data.columns.channels import COLOURS
from minstats.data.table import Table


def rescale_colours(table: Table) -> Table:
    """Rescale colours that are fractions of one, or that fill 16 bits."""
    if not set(COLOURS) <= set(table.columns):
        return table
    colours = {name: table.columns[name] for name in COLOURS}
    brightest = max(np.max(values, where=np.isfinite(values), initial=0) for values in colours.values())
    if colours["red"].dtype.kind == "f":
        scale = 255 if brightest <= 1 else 1.0
    else:
        scale = 1 / 257 if brightest > 255 else 1.0  # Many LAS writers put 8-bit values in the 16-bit fields.
    if scale == 1:
        return table
    return replace(table, columns=table.columns | {name: c.astype(float) * scale for name, c in colours.items()})
