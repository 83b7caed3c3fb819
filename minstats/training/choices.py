"""What a label may depend on. Each choice is a setting, and `trials` makes those that are left on "auto"."""

from collections.abc import Sequence
from dataclasses import dataclass

USUAL_POINTS, MANY_POINTS = 512, 4096

# Each choice's values. The first gives the net the least to depend on, and stays unless another is clearly better.
OPTIONS = {
    "zeros": ("missing", "keep"),
    "rare_points": ("sample", "keep", "whole"),
    # Under "shape", each cloud's coordinates are centred and scaled into the unit sphere. What follows a plus is
    # given back to the net as a per-set feature. "none" leaves every cloud where it is.
    "normalize": ("shape", "shape+size", "shape+position", "shape+size+position", "none"),
    # "input" gives the net the number of points. Under "total", the target is that number times the net's output.
    "count": ("none", "total", "input", "total+input"),
    "log": ("heavy", "none"),
    "orientation": ("upright", "keep", "none"),
    "kernel": ("none", "blend"),
}

MEANINGS = {
    ("zeros", "missing"): "points repeated at the origin are missing returns, and are left out",
    ("zeros", "keep"): "points repeated at the origin count as any others",
    ("rare_points", "sample"): "no single point matters",
    ("rare_points", "keep"): "a single point may matter, so strays stay, and every sample has a set's rarest points",
    ("rare_points", "whole"): "the share of rare points matters, so strays stay, and sets are not thinned",
    ("normalize", "shape"): "neither a cloud's size nor its place matters",
    ("normalize", "shape+size"): "a cloud's size matters, and its place does not",
    ("normalize", "shape+position"): "a cloud's place matters, and its size does not",
    ("normalize", "shape+size+position"): "a cloud's size and place both matter",
    ("normalize", "none"): "the values count as they are",
    ("kernel", "blend"): "with few sets and many channels, a kernel machine gives most of the answer",
    ("orientation", "upright"): "only which way is up matters, so training turns the clouds",
    ("orientation", "keep"): "the way a cloud is turned may matter",
    ("orientation", "none"): "only distances matter, so the net gets neighbourhoods in place of coordinates",
    ("count", "none"): "the number of points does not matter",
    ("count", "total"): "the target is a sum over the points",
    ("count", "input"): "the number of points matters",
    ("count", "total+input"): "the target is a sum over the points, whose terms depend on their number",
}


@dataclass(frozen=True)
class Choices:
    normalize: str
    count: str
    rare_points: str
    zeros: str
    log: str
    points: int  # The most points of a set that the net sees at a time.
    neighbours: tuple[int, ...] = ()  # The sizes of each point's neighbourhoods.
    view: int = MANY_POINTS  # The most points among which the neighbours are found.
    orientation: str = "keep"
    kernel: str = "none"

    def __post_init__(self) -> None:
        object.__setattr__(self, "neighbours", tuple(self.neighbours))  # JSON gives a list.

    @property
    def every_point(self) -> bool:
        """Whether dropping or moving a point may change the label."""
        return self.rare_points != "sample" or self.count != "none"

    @property
    def has_position(self) -> bool:
        return self.normalize == "none" or "position" in self.normalize

    def explained(self, logged: Sequence[str], has_zeros: bool) -> str:
        """A line for each choice that has any effect on this data."""
        names = ["normalize", "count", "rare_points", *["zeros"] * has_zeros]
        names += ["orientation"] * (self.orientation != "keep") + ["kernel"] * (self.kernel != "none")
        lines = [f"{name}: {(value := getattr(self, name))} ({MEANINGS[name, value]})" for name in names]
        if self.neighbours:
            lines.append(f"neighbours: {','.join(map(str, self.neighbours))} (each point is described by its nearest)")
        if logged:
            lines.append(f"log: heavy (heavy tails are put on a log scale: {', '.join(logged)})")
        return "\n".join([*lines, f"points: {self.points} (a larger set is seen in samples of this size)"])
