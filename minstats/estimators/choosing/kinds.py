"""The kinds of set. Each is one record, with all that is assumed of such sets before any trial."""

from dataclasses import dataclass, field
from typing import Any

from minstats.estimators.choosing.choices import Choices

USUAL_POINTS = 512  # A net sees so many points of a set at a time, unless there is a reason for another number.


@dataclass(frozen=True, kw_only=True)
class Kind:
    """How one kind of set is prepared, priced, augmented and trained on."""

    # The pipeline.
    start: Choices  # The first pipeline to be tried.
    changes_for_segmenter: dict[str, Any] = field(default_factory=dict)
    needs_plane: bool = False  # Whether the sets must have the coordinates x and y.
    hides_count: bool = False  # Whether samples are kept so small that nearly all sets can fill them.
    is_graph: bool = False  # Whether each point has particular neighbours, which thinning would take away.
    is_tile: bool = False  # A square tile has no axes of its own, and a point far from the others is no stray.

    # The prices, which `prices` explains.
    price: float = 0  # Of taking the sets for this kind at all.
    usual_count: int | None = None  # If there is one, the kind is dearer for larger sets, and cheaper for smaller.
    orientation_prices: dict[str, float] = field(default_factory=dict)  # Any other orientation is free.
    density_price: float = 0.15  # The number of a molecule's atoms or a table's rows is seldom an accident.
    regression_discount: float = 1  # A factor on the prices of what makes a predicted number more exact.

    # What "auto" augments with, where no single point matters.
    augmentations: tuple[str, ...] = ("resample", "jitter")
    density_augmentations: tuple[str, ...] = ("clutter", "uneven")  # These change how the points are shared out.

    # Training.
    most_epochs: int = 25  # A few shapes or tables are soon learned by heart.
    gains_from_muon: bool = False  # Even when there are few sets.
    batch_of_large_sets: int | None = None  # The batch size for a few large sets, if it is not the usual one.


SCAN_DENSITY_PRICE = 0.35  # The number of a scan's points often goes with its label in one data set, and not the next.
FIXED_UNITS_DISCOUNT = 0.1  # A number can always be more exact, and that risks little where units do not vary.

KINDS = {
    "shapes": Kind(
        start=Choices("shapes", "shape", "axes", "sample", points=128, neighbours=(12, 40)),
        changes_for_segmenter={"points": 256, "neighbours": (8, 32)},
        hides_count=True,
        # Scans often stand upright. But a trial overrates turning shapes about the up axis, because a net learns the
        # few ways that they face more easily than it learns unstable axes. So that must be clearly better.
        orientation_prices={"axes": 0.03, "keep": 0.06, "upright": 0.135},
        density_price=SCAN_DENSITY_PRICE,
    ),
    "molecules": Kind(
        start=Choices("molecules", "shape+size", "none", "whole", USUAL_POINTS, neighbours=(1, 2, 3, 4, 6, 10)),
        needs_plane=True,
        is_graph=True,
        usual_count=24,  # The more points a set has, the likelier it is to be a sample of a shape.
        orientation_prices={"axes": 0.075, "upright": 0.15, "keep": 0.225},  # Molecules hardly ever stand upright.
        regression_discount=FIXED_UNITS_DISCOUNT,
        most_epochs=80,
        gains_from_muon=True,
    ),
    "table": Kind(
        start=Choices("table", "none", "keep", "sample", USUAL_POINTS, neighbours=(), coordinates=0),
        price=0.3,  # Unnamed channels might be coordinates, and a table uses their place and size.
        regression_discount=FIXED_UNITS_DISCOUNT,
        batch_of_large_sets=12,  # In batches of 32, every step would go through most of the same large sets again.
    ),
    "scenes": Kind(
        start=Choices("scenes", "shape", "upright", "sample", USUAL_POINTS, neighbours=(8, 32), heights=True),
        needs_plane=True,
        is_tile=True,
        # The compass heading is dear: another survey has another, and turned tiles are more data for a net.
        orientation_prices={"axes": 0.03, "upright": 0.06, "keep": 0.21},
        density_price=SCAN_DENSITY_PRICE,
        augmentations=("resample",),  # There is no jitter, since in a survey centimetres tell.
        density_augmentations=("uneven",),
        most_epochs=50,
        gains_from_muon=True,
    ),
    # A pipeline of the user's is never tried or priced, and nothing is known to leave its labels as they are.
    "own": Kind(
        start=Choices("own", "none", "keep", "whole", USUAL_POINTS, neighbours=(), zeros="keep", log="none"),
        augmentations=(),
        density_augmentations=(),
    ),
}
