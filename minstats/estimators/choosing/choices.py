"""What a label may depend on. Each choice is a setting, and `selection` makes those that are left on "auto"."""

from dataclasses import dataclass, field, fields

# Each choice's values, and what they mean.
OPTIONS = {
    "kind": {
        "shapes": "each set is a sample of a shape",
        "molecules": "each point counts, and so do the distances between them",
        "table": "each set is rows of measurements, with no coordinates",
        "scenes": "each set is a part of a larger scene",
    },
    "normalize": {
        "shape": "neither a cloud's size nor its place matters",
        "shape+size": "a cloud's size matters, and its place does not",
        "shape+position": "a cloud's place matters, and its size does not",
        "shape+size+position": "a cloud's size and place both matter",
        "none": "the values count as they are",
    },
    "orientation": {
        "none": "only distances matter, so the net gets neighbourhoods in place of coordinates",
        "axes": "the way a cloud lies does not matter, so it is turned onto its own axes",
        "upright": "only which way is up matters",
        "keep": "the way a cloud is turned matters",
    },
    "count": {
        "none": "the number of points does not matter",
        "total": "the target is a sum over the points",
        "input": "the number of points matters",
        "total+input": "the target is a sum over the points, whose terms depend on their number",
    },
    "rare_points": {
        "sample": "no single point matters",
        "keep": "a single point may matter, so strays stay, and every sample has a set's rarest points",
        "whole": "every point matters, so strays stay, and sets are not thinned",
    },
    "zeros": {
        "missing": "points repeated at the origin are missing returns, and are left out",
        "keep": "points repeated at the origin count as any others",
    },
    "log": {"heavy": "a channel with a heavy tail is put on a log scale", "none": "no channel is put on a log scale"},
    "kernel": {"none": "the net answers alone", "blend": "the net is blended with its baseline, as far as that helps"},
}


@dataclass(frozen=True)
class Choices:
    """A built-in pipeline, described by what it lets the net depend on."""

    kind: str
    normalize: str
    orientation: str
    rare_points: str
    points: int  # The most points of a set that the net sees at a time.
    neighbours: tuple[int, ...]  # The sizes of each point's neighbourhoods.
    view: int = 4096  # The most points among which the neighbours are found.
    coordinates: int = 3  # How many channels are coordinates.
    heights: bool = False  # Whether each cloud is scaled by its width, with its heights from its lowest point.
    count: str = "none"
    totals: tuple[bool, ...] = ()  # Under the count "total", which of several targets are sums. By default, all are.
    zeros: str = "missing"
    log: str = "heavy"
    kernel: str = "none"
    # For the user to read: the choices that made no difference on the training data, and those that were close.
    moot: tuple[str, ...] = field(default=("coordinates",), compare=False, repr=False)
    close: tuple[str, ...] = field(default=(), compare=False, repr=False)

    @property
    def every_point(self) -> bool:
        """Whether dropping or moving a point may change the label."""
        return self.rare_points != "sample" or self.count != "none"

    @property
    def has_plane(self) -> bool:
        """Whether there are at least the coordinates x and y."""
        return self.coordinates > 1

    @property
    def is_scaled(self) -> bool:
        """Whether each cloud is put into the unit sphere."""
        return self.normalize != "none"

    @property
    def has_size(self) -> bool:
        """Whether the net knows a cloud's size."""
        return self.normalize == "none" or "size" in self.normalize

    @property
    def has_position(self) -> bool:
        """Whether the net knows a cloud's place."""
        return self.normalize == "none" or "position" in self.normalize

    def differing_setting(self, other: "Choices") -> str | None:
        """Return the one setting that would turn the other choices into these, if there is one."""
        if self.kind != other.kind:
            return f"kind={self.kind}"
        names = [each.name for each in fields(self) if each.compare]
        changed = [name for name in names if getattr(self, name) != getattr(other, name)]
        match changed:
            case ["coordinates"]:
                return f"channels={','.join('xyz'[: self.coordinates])},..."
            case [name] if name in (*OPTIONS, "points"):
                return f"{name}={getattr(self, name)}"
        return None

    def __str__(self) -> str:
        lines = []
        for name, meanings in OPTIONS.items():
            value = getattr(self, name)
            if name not in self.moot and value in meanings:
                lines.append(f"{name}: {value} ({meanings[value]})")
        if "coordinates" not in self.moot:
            lines.append(f"coordinates: {self.coordinates} (so many of the first channels; `channels` can name them)")
        if self.neighbours:
            lines.append(f"neighbours: {','.join(map(str, self.neighbours))} (each point is described by its nearest)")
        if "points" not in self.moot:
            lines.append(f"points: {self.points} (a larger set is seen in samples of this size)")
        lines += [f"close: {call}" for call in self.close]
        return "\n".join(lines)
