"""The price of relying on something that may differ in new data, such as a cloud's place, size or number of points.

To be used, such a thing must lower a trial's error e by price * sqrt(e). So it cannot win below e = price^2.
"""

import math

import numpy as np

from minstats.estimators.choosing.candidates import Candidates
from minstats.estimators.choosing.choices import Choices

SIZE = 0.15  # New data may come in other units.
PLACE = 0.35  # Where a scan was made often goes with its label in one data set, and not in the next.
DENSITY_OF_SCANS = 0.35  # So does the number of its points.
DENSITY = 0.15  # The number of a molecule's atoms or a table's rows is less often an accident.
STRAYS = 0.15  # Another scanner has other strays,
MISSING_RETURNS = 0.15  # and misses other returns.
TABLE = 0.3  # Unnamed channels might be coordinates, and a table uses their place and size.
USUAL_MOLECULE = 24  # Atoms. The more points a set has, the likelier it is to be a sample of a shape.
EXACT = 0.1  # A number can always be more exact, so where units do not vary, its prices are this much lower.
# Scans often stand upright, and molecules hardly ever do. A trial overrates turning shapes about the up axis, because a
# net learns the few ways that they face more easily than it learns unstable axes. So that must be clearly better.
# So must the compass heading of a scene: another survey has another, and turned tiles are more data for a net.
ORIENTATION: dict[str, dict[str, float]] = {
    "shapes": {"none": 0, "axes": 0.03, "keep": 0.06, "upright": 0.135},
    "scenes": {"none": 0, "axes": 0.03, "upright": 0.06, "keep": 0.21},
    "molecules": {"none": 0, "axes": 0.075, "upright": 0.15, "keep": 0.225},
    "table": {"none": 0, "axes": 0, "upright": 0, "keep": 0},
}


def price_of(candidates: Candidates, choices: Choices) -> float:
    """Return the price of this kind of set, and of all that the choices rely on beyond that kind's first pipeline."""
    price = reliance(candidates, choices) - reliance(candidates, candidates.start(choices.kind))
    if choices.kind == "molecules":
        price += DENSITY * math.log2(np.median(candidates.counts) / USUAL_MOLECULE)
    if choices.kind == "table":
        price += TABLE
    return price


def reliance(candidates: Candidates, choices: Choices) -> float:
    """Return the sum of the prices of all that these choices rely on."""
    is_scan = choices.kind in ("shapes", "scenes")
    density = DENSITY_OF_SCANS if is_scan else DENSITY
    exactness = EXACT if candidates.task.has_totals and not is_scan else 1

    price = ORIENTATION[choices.kind][choices.orientation]
    price += exactness * density * math.log(choices.points * choices.view) / 2
    if choices.has_position:
        price += PLACE
    if choices.has_size:
        price += exactness * SIZE
    # Which channels are coordinates is no risk in itself. But a channel that is none keeps its place and size.
    if choices.coordinates == 2 and candidates.third_range_varies:
        price += SIZE
    if choices.zeros == "keep":
        price += MISSING_RETURNS
    if choices.rare_points == "keep":
        price += (density + STRAYS) / 2
    if choices.rare_points == "whole":
        price += density + STRAYS
    if "input" in choices.count:
        price += density
    if "total" in choices.count:
        share_of_targets = np.mean(choices.totals or 1)
        price += exactness * density * (share_of_targets + 1) / 2
    return float(price)
