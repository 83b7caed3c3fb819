"""Colours on one scale, 0 to 255, so that a model trained on one format can read another."""

import numpy as np

from minstats.data.columns.channels import COLOURS
from minstats.data.table import Table

BRIGHTEST_BYTE = 255
SIXTEEN_BITS_TO_EIGHT = 1 / 257  # 65,535 / 257 = 255.


def rescale_colours(table: Table) -> Table:
    """Rescale colours that are fractions of one, or that fill 16 bits."""
    if not set(COLOURS).issubset(table.columns):
        return table
    colours = {name: table.columns[name] for name in COLOURS}
    brightest = max(np.max(values, where=np.isfinite(values), initial=0) for values in colours.values())
    are_floats = colours["red"].dtype.kind == "f"
    scale: float
    if are_floats and brightest <= 1:
        scale = BRIGHTEST_BYTE
    elif not are_floats and brightest > BRIGHTEST_BYTE:  # Many LAS writers put 8-bit values in the 16-bit fields.
        scale = SIXTEEN_BITS_TO_EIGHT
    else:
        return table
    return table.with_columns({name: values.astype(float) * scale for name, values in colours.items()})
