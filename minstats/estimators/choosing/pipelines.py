"""The pipeline and the augmentations that some choices stand for."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

from minstats import transforms as T
from minstats.errors import MinstatsError
from minstats.estimators.choosing.choices import Choices
from minstats.estimators.choosing.kinds import KINDS
from minstats.transforms.transform import EachCloud

# Each augmentation by its name, given the up axis. They are applied in this order.
AUGMENTATIONS: dict[str, Callable[[str], T.Transform]] = {
    "uneven": lambda up: T.UnevenDensity(),
    "resample": lambda up: T.RandomResample(),
    "clutter": lambda up: T.Clutter(),
    "mirror": T.RandomMirror,
    "stretch": lambda up: T.RandomStretch(),
    "scale": lambda up: T.RandomScale(),
    "tilt": lambda up: T.RandomTilt(),
    "rotate": T.RandomRotate,
    "shift": lambda up: T.RandomShift(),
    "jitter": lambda up: T.Jitter(),
}
GEOMETRIC = set(AUGMENTATIONS) - {"resample", "jitter"}  # These need x and y.
SAMPLES_OF_A_VIEW = 4  # Where no single point matters, more samples make a prediction slower and no better.

Augmentation = str | T.Transform | Callable[..., Any]  # A name, a step, or a function (cloud, rng) -> cloud.


def build_pipeline(choices: Choices, per_point: bool, largest: int, up: str, dtype: str) -> T.Compose:
    """Return the steps from a cloud to the net's channels. `largest` is the size of the largest training set."""
    fixed_axis = up if choices.orientation == "upright" else None
    sample_size = min(choices.points, largest)

    steps = _cleaning_steps(choices, fixed_axis)
    steps += _scaling_steps(choices, up)
    if choices.rare_points == "keep":
        steps.append(T.RarePoints(sample_size))
    steps += _describing_steps(choices, per_point, largest, fixed_axis, dtype)
    steps.append(T.Standardize(dtype=dtype))
    if not per_point:
        steps.append(T.Sample(sample_size))
    return T.Compose(steps, choices.coordinates)


def _cleaning_steps(choices: Choices, fixed_axis: str | None) -> list[T.Transform]:
    """Return the steps that put a cloud's points in order, and find those that do not belong to it."""
    steps: list[T.Transform] = [T.Sort()]
    if choices.has_plane and choices.zeros == "missing":
        steps.append(T.MissingReturns())
    if choices.orientation != "keep":  # The steps after this then treat a cloud alike however it lay.
        steps += [T.PrincipalAxes(fixed_axis, frames=1), T.Sort()]
    if choices.coordinates:
        keeps_strays = choices.every_point or KINDS[choices.kind].is_tile or not choices.is_scaled
        steps.append(T.Strays("mark" if keeps_strays else "drop"))
    return steps


def _scaling_steps(choices: Choices, up: str) -> list[T.Transform]:
    """Return the steps that bring the channels to a common scale, and keep what the net is to know of the old one."""
    steps: list[T.Transform] = []
    if choices.log == "heavy":
        steps.append(T.LogScale())
    steps.append(T.WithinCategory())
    if "input" in choices.count:
        steps.append(T.Count())
    if choices.is_scaled:
        steps.append(T.UnitSphere(choices.has_size, choices.has_position, up=up if choices.heights else None))
    return steps


def _describing_steps(
    choices: Choices, per_point: bool, largest: int, fixed_axis: str | None, dtype: str
) -> list[T.Transform]:
    """Return the steps that describe each point by its place on the cloud's axes, and by its neighbours."""
    kind = KINDS[choices.kind]
    is_invariant = choices.orientation == "none"
    view = max(choices.points, choices.view)
    if not kind.is_graph:  # A shape must be seen at a density that training saw.
        view = min(view, largest)

    steps: list[T.Transform] = []
    if choices.neighbours and not per_point:
        steps.append(T.Sample(view))
    if choices.orientation in ("axes", "upright") and not kind.is_tile:
        # A net that pools needs each point in only one of the frames, so they share the points out.
        share = max(math.ceil(view / T.PrincipalAxes.frames), choices.points)
        steps.append(T.PrincipalAxes(fixed_axis, points=share))
    if choices.neighbours:
        most_described_points = None if per_point or choices.every_point else SAMPLES_OF_A_VIEW * choices.points
        radius = _radius_of_neighbourhoods(choices)
        steps.append(
            T.Neighbourhoods(choices.neighbours, view, radius, is_invariant, dtype=dtype, points=most_described_points)
        )
    if choices.orientation == "axes" and choices.is_scaled:
        steps.append(T.Distance())
    if is_invariant:
        steps.append(T.HideCoordinates(radial=kind.is_graph and choices.is_scaled))
    return steps


def _radius_of_neighbourhoods(choices: Choices) -> Literal["density", "absolute", "relative"]:
    """Return how a neighbourhood's radius is given, so that it tells only what the net may know of count and size."""
    if not choices.every_point:
        return "density"
    return "absolute" if choices.has_size else "relative"


def choices_of(pipeline: T.Compose, points: int) -> Choices:
    """Return what a pipeline of the user's lets the net depend on, as far as its built-in steps show."""
    found: dict[str, Any] = {}
    if sphere := pipeline.find(T.UnitSphere):
        normalize = "shape+size" if sphere.size else "shape"
        found["normalize"] = f"{normalize}+position" if sphere.position else normalize
    if axes := pipeline.find(T.PrincipalAxes):
        found["orientation"] = "upright" if axes.up else "axes"
    if pipeline.find(T.RarePoints):
        found["rare_points"] = "keep"
    elif pipeline.find(T.Strays):
        found["rare_points"] = "sample"
    if near := pipeline.find(T.Neighbourhoods):
        found["neighbours"] = (near.k,) if isinstance(near.k, int) else tuple(near.k)
    if pipeline.find(T.Count):
        found["count"] = "input"
    if pipeline.find(T.MissingReturns):
        found["zeros"] = "missing"
    if pipeline.find(T.LogScale):
        found["log"] = "heavy"
    return replace(KINDS["own"].start, points=points, coordinates=len(pipeline.spatial), **found)


def name_of(function: Any) -> str:
    """Return what a model file calls a net, a step or an augmentation."""
    function = getattr(function, "func", function)  # A partial goes by its function's name.
    if isinstance(function, str):
        return function
    return getattr(function, "__name__", type(function).__name__)


def as_augmentations(setting: Any) -> list[Any]:
    """Return the names in their order and then the user's own functions, from a list or from a string with commas."""
    if setting is False:
        return []
    if setting is None or setting is True:
        return ["auto"]
    if isinstance(setting, str):
        items = [name.strip() for name in setting.split(",")]
    else:
        items = [setting] if _is_own(setting) else list(setting)

    own = list(filter(_is_own, items))
    for item in items:
        if item not in (*own, *AUGMENTATIONS, "auto", "none"):
            raise MinstatsError(
                f"unknown augmentation {item!r}: choose none, auto, any of {', '.join(AUGMENTATIONS)}, or a function "
                "(cloud, rng) -> cloud. To go on training with such a function, pass it to minstats.load in `augment`"
            )
    return [name for name in ("auto", *AUGMENTATIONS) if name in items] + own


def _is_own(augmentation: object) -> bool:
    return callable(augmentation) or isinstance(augmentation, T.Transform)


def safe_augmentations(setting: Any, choices: Choices, sums: bool = False) -> list[Any]:
    """Return the augmentations, with "auto" replaced by those that cannot change a label.

    `sums` says whether the net has a sum among its statistics, which resampling would change.
    """
    items = as_augmentations(setting)
    names = {item for item in items if isinstance(item, str)}
    if "auto" in names:
        names.update(_automatic_augmentations(choices))

    geometric = names & GEOMETRIC
    if geometric and not choices.has_plane:
        raise MinstatsError(f"{min(geometric)} needs the coordinates x and y, and these sets have none")
    if "clutter" in names and not choices.is_scaled:
        raise MinstatsError("clutter is put into a cloud's unit sphere, so it needs a normalize other than none")
    if not choices.coordinates:
        names.discard("jitter")
    if sums:
        names.discard("resample")
    return [*(name for name in AUGMENTATIONS if name in names), *filter(_is_own, items)]


def _automatic_augmentations(choices: Choices) -> list[str]:
    kind = KINDS[choices.kind]
    names: list[str] = []
    if not choices.every_point:
        names += kind.augmentations
        # For a distribution, or where zeros count, how the points are shared out may be the label.
        if choices.neighbours and choices.is_scaled and choices.zeros != "keep":
            names += kind.density_augmentations
    if kind.is_tile and choices.orientation == "upright":
        names.append("rotate")  # There is no mirror, since handedness may matter.
    return names


def build_augmentations(items: list[Any], up: str, per_point: bool) -> list[T.Transform]:
    """Return a step for each augmentation, whether that is a name, a step already, or a function of one cloud."""

    def as_step(item: Augmentation) -> T.Transform:
        if isinstance(item, str):
            return AUGMENTATIONS[item](up)
        return item if isinstance(item, T.Transform) else EachCloud(item, per_point)

    return list(map(as_step, items))


def up_axis(setting: str | None, choices: Choices) -> str:
    """Return the axis that points up: the user's, or else y in a plane and z in space."""
    return setting or ("y" if choices.coordinates == 2 else "z")
