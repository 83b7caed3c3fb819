"""The pipeline and the augmentations that some choices stand for."""

import math
from collections.abc import Callable
from typing import Any

from minstats import transforms as T
from minstats.errors import MinstatsError
from minstats.estimators.choosing.choices import Choices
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


def build_pipeline(choices: Choices, per_point: bool, largest: int, up: str, dtype: str) -> T.Compose:
    """`largest` is the size of the largest training set."""
    has_shape, is_scaled = choices.coordinates > 1, choices.normalize != "none"
    axis = up if choices.orientation == "upright" else None
    steps: list[T.Transform] = [T.Sort()]
    if has_shape and choices.zeros == "missing":
        steps += [T.MissingReturns()]
    if choices.orientation != "keep":  # The steps after this then treat a cloud alike however it lay.
        steps += [T.PrincipalAxes(axis, frames=1), T.Sort()]
    if choices.coordinates:
        steps += [T.Strays("drop" if is_scaled and not choices.every_point and choices.kind != "scenes" else "mark")]
    steps += [T.LogScale()] if choices.log == "heavy" else []
    steps += [T.WithinCategory()]
    steps += [T.Count()] if "input" in choices.count else []
    steps += (
        [T.UnitSphere(choices.has_size, choices.has_position, up=up if choices.heights else None)] if is_scaled else []
    )
    steps += [T.RarePoints(min(choices.points, largest))] if choices.rare_points == "keep" else []

    # Thinning a molecule would take away its atoms' neighbours. A shape must be seen at a density that training saw.
    view = max(choices.points, choices.view)
    view = view if choices.kind == "molecules" else min(view, largest)
    steps += [T.Sample(view)] if choices.neighbours and not per_point else []
    if choices.orientation in ("axes", "upright") and choices.kind != "scenes":
        # A net that pools needs each point in only one of the frames, so they share the points out.
        share = max(math.ceil(view / T.PrincipalAxes.frames), choices.points)
        steps += [T.PrincipalAxes(axis, points=share)]
    if choices.neighbours:
        radius: Any = "density" if not choices.every_point else "absolute" if choices.has_size else "relative"
        described = None if per_point or choices.every_point else SAMPLES_OF_A_VIEW * choices.points
        is_invariant = choices.orientation == "none"
        steps += [T.Neighbourhoods(choices.neighbours, view, radius, is_invariant, dtype=dtype, points=described)]
    steps += [T.Distance()] if choices.orientation == "axes" and is_scaled else []
    steps += (
        [T.HideCoordinates(radial=choices.kind == "molecules" and is_scaled)] if choices.orientation == "none" else []
    )
    steps += [T.Standardize(dtype=dtype)]
    steps += [] if per_point else [T.Sample(min(choices.points, largest))]
    return T.Compose(steps, choices.coordinates)


def choices_of(pipeline: T.Compose, points: int) -> Choices:
    """What a pipeline of the user's lets the net depend on, as far as its built-in steps show."""
    sphere, axes, near = (pipeline.find(T.UnitSphere), pipeline.find(T.PrincipalAxes), pipeline.find(T.Neighbourhoods))
    return Choices(
        kind="own",
        normalize="shape" + "+size" * sphere.size + "+position" * sphere.position if sphere else "none",
        orientation="keep" if not axes else "upright" if axes.up else "axes",
        rare_points="keep" if pipeline.find(T.RarePoints) else "sample" if pipeline.find(T.Strays) else "whole",
        points=points,
        neighbours=() if not near else (near.k,) if isinstance(near.k, int) else tuple(near.k),
        coordinates=len(pipeline.spatial),
        count="input" if pipeline.find(T.Count) else "none",
        zeros="missing" if pipeline.find(T.MissingReturns) else "keep",
        log="heavy" if pipeline.find(T.LogScale) else "none",
    )


def name_of(function: Any) -> str:
    """What a model file calls a net, a step or an augmentation."""
    function = getattr(function, "func", function)
    return function if isinstance(function, str) else getattr(function, "__name__", type(function).__name__)


def as_augmentations(setting: Any) -> list[Any]:
    """The names in their order, and then the user's own functions, from a list or from a string with commas."""
    if setting is None or isinstance(setting, bool):
        setting = "none" if setting is False else "auto"
    items = [name.strip() for name in setting.split(",")] if isinstance(setting, str) else setting
    items = [items] if callable(items) or isinstance(items, T.Transform) else list(items)
    own = [item for item in items if callable(item) or isinstance(item, T.Transform)]
    if unknown := [item for item in items if item not in (*own, *AUGMENTATIONS, "auto", "none")]:
        raise MinstatsError(
            f"unknown augmentation {unknown[0]!r}: choose none, auto, any of {', '.join(AUGMENTATIONS)}, or a function "
            "(cloud, rng) -> cloud. To go on training with such a function, pass it to minstats.load in `augment`"
        )
    return [name for name in ("auto", *AUGMENTATIONS) if name in items] + own


def safe_augmentations(setting: Any, choices: Choices, sums: bool = False) -> list[Any]:
    """The augmentations, with "auto" replaced by those that cannot change a label. `sums`: whether the net has any."""
    items = as_augmentations(setting)
    names = {item for item in items if isinstance(item, str)}
    if "auto" in names and not choices.every_point and choices.kind != "own":
        names |= {"resample"} if choices.kind == "scenes" else {"resample", "jitter"}  # In a survey, centimetres tell.
        # These change how the points are shared out, which for a distribution or for zeros may be the label.
        if choices.neighbours and choices.normalize != "none" and choices.zeros != "keep":
            names |= {"uneven"} if choices.kind == "scenes" else {"clutter", "uneven"}
    if "auto" in names and (choices.kind, choices.orientation) == ("scenes", "upright"):
        names.add("rotate")  # A square tile has no axes of its own. No mirror, since handedness may matter.
    if choices.coordinates < 2 and (geometric := sorted(names & GEOMETRIC)):
        raise MinstatsError(f"{geometric[0]} needs the coordinates x and y, and these sets have none")
    if "clutter" in names and choices.normalize == "none":
        raise MinstatsError("clutter is put into a cloud's unit sphere, so it needs a normalize other than none")
    names -= {"jitter"} if not choices.coordinates else set()
    names -= {"resample"} if sums else set()
    return [name for name in AUGMENTATIONS if name in names] + [item for item in items if not isinstance(item, str)]


def build_augmentations(items: list[Any], up: str, per_point: bool) -> list[T.Transform]:
    steps = (AUGMENTATIONS[item](up) if isinstance(item, str) else item for item in items)
    return [step if isinstance(step, T.Transform) else EachCloud(step, per_point) for step in steps]


def up_axis(setting: str | None, choices: Choices) -> str:
    return setting or ("y" if choices.coordinates == 2 else "z")
