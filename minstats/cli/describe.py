"""`minstats describe` prints the nine statistics of each channel of a file."""

from argparse import Namespace

import numpy as np

from minstats.cli.output import as_json, print_rows, printable
from minstats.core.pooling import statistics
from minstats.core.sets import Sets
from minstats.core.statistic import NINE
from minstats.data.read import read_columns


def run(options: Namespace) -> int:
    points, channels = read_columns(options.file)
    with np.errstate(over="ignore", invalid="ignore"):  # A moment past float64's range is shown as such.
        values = statistics(Sets.of([points]))[0]
    if options.json:
        description = {
            "path": str(options.file),
            "points": len(points),
            "channels": len(channels),
            "channel_names": channels,
            "statistic_names": NINE,
            "statistics": values,
        }
        print(as_json(description))
        return 0
    print(f"{printable(options.file)}: {len(points):,} points, {len(channels)} channels")
    # The locations get ten digits, which keeps the centimetres of survey coordinates.
    formats = [".4g" if name.startswith("moment") else ".10g" for name in NINE]
    rows = [[name, *map(format, column, formats)] for name, column in zip(channels, values.T, strict=True)]
    print_rows([["channel", *NINE], *rows])
    return 0
