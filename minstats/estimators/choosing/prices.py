"""The price of relying on something that may differ in new data, such as a cloud's place, size or number of points.

To be used, such a thing must lower a trial's error e by price * sqrt(e). So it cannot win below e = price^2.
The prices that depend on the kind of set are in `kinds`.
"""

import math

import numpy as np

from minstats.estimators.choosing.candidates import Candidates
from minstats.estimators.choosing.choices import Choices
from minstats.estimators.choosing.kinds import KINDS

SIZE_PRICE = 0.15  # New data may come in other units.
PLACE_PRICE = 0.35  # Where a scan was made often goes with its label in one data set, and not in the next.
STRAYS_PRICE = 0.15  # Another scanner has other strays,
MISSING_RETURNS_PRICE = 0.15  # and misses other returns.


def price_of(candidates: Candidates, choices: Choices) -> float:
    """Return the price of this kind of set, and of all that the choices rely on beyond that kind's first pipeline."""
    kind = KINDS[choices.kind]
    start = candidates.start(choices.kind)
    price = reliance(candidates, choices) - reliance(candidates, start) + kind.price
    if kind.usual_count:
        doublings = math.log2(np.median(candidates.counts) / kind.usual_count)
        price += kind.density_price * doublings
    return price


def reliance(candidates: Candidates, choices: Choices) -> float:
    """Return the sum of the prices of all that these choices rely on."""
    kind = KINDS[choices.kind]
    discount = kind.regression_discount if candidates.task.name == "regress" else 1
    discounted_density = discount * kind.density_price
    every_point_price = kind.density_price + STRAYS_PRICE

    price = kind.orientation_prices.get(choices.orientation, 0)
    price += discounted_density * math.log(choices.points * choices.view) / 2  # A larger sample needs denser sets.
    if choices.has_position:
        price += PLACE_PRICE
    if choices.has_size:
        price += discount * SIZE_PRICE
    # With only two coordinates, the third channel is not normalised, so the net can rely on its place and size.
    if choices.coordinates == 2 and candidates.traits.third_range_varies:
        price += SIZE_PRICE
    if choices.zeros == "keep":
        price += MISSING_RETURNS_PRICE
    if choices.rare_points == "keep":
        price += every_point_price / 2
    if choices.rare_points == "whole":
        price += every_point_price
    if "input" in choices.count:
        price += kind.density_price
    if "total" in choices.count:  # Half of the price is for any total, and half grows with the targets that are one.
        share_of_targets = np.mean(choices.totals) if choices.totals else 1
        price += discounted_density * (share_of_targets + 1) / 2
    return float(price)
