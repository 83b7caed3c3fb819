"""Today's steps that do what the fixed preprocessing of formats 1 and 2 did."""

from typing import Literal

import numpy as np

from minstats import transforms as T
from minstats.core.backend import Array
from minstats.estimators.choosing.choices import Choices
from minstats.estimators.files.container import Record

OLD_TAIL = 6  # Standard scores beyond this were compressed.
OLD_STRAYS: Record = {
    "fewest": 16,
    "percentile": 95,
    "factor": 3,
    "gap": 0.15,
    "spacing": 5,
    "sparse": 0,
    "far": 30,
    "far_percentile": 75,
}


def pipeline_of_format_2(
    old: Record,
    choices: Choices,
    per_point: bool,
    channels: tuple[str, ...] | None,
    categories: Array | None,
    dtype: str,
) -> T.Compose:
    """Return the fitted pipeline for the `old` record of a model's preprocessing."""
    point_scaling = as_scaling(old["point_scaling"])
    set_scaling = as_scaling(old["set_scaling"])
    neighbour_scaling = as_scaling(old["neighbour_scaling"])
    cover = not old["one_sample"]

    steps = cleaning_steps(old, choices)
    if old.get("logged"):
        steps.append(T.LogScale(channels=list(map(tuple, old["logged"]))))
    if "input" in choices.count:
        steps.append(T.Count())
    if choices.normalize != "none":
        steps.append(T.UnitSphere("size" in choices.normalize, choices.has_position, limit=2))
    if choices.rare_points == "keep":
        steps.append(T.RarePoints(old["sample_size"], 128, 64, OLD_TAIL, scaling=point_scaling))
    if choices.neighbours and not per_point:
        steps.append(T.Sample(old["view_size"], cover))
    # Unlike today, clouds were standardised before their neighbourhoods were described.
    steps.append(T.Standardize(OLD_TAIL, dtype, scaling=point_scaling, set_scaling=set_scaling))
    if choices.neighbours:
        steps.append(neighbourhoods_step(old, choices, point_scaling, set_scaling, neighbour_scaling, dtype))
        if choices.orientation == "none":
            steps.append(T.HideCoordinates())
    if not per_point:
        steps.append(T.Sample(old["sample_size"], cover))

    spatial = old["spatial"]
    given_channels = point_scaling.shape[1]
    category_list = [] if categories is None else categories.tolist()
    return T.Compose(
        steps,
        len(spatial),
        names=channels or tuple(f"channel {c}" for c in range(given_channels)),
        spatial=spatial,
        categories=category_list,
        channels=given_channels + neighbour_scaling.shape[1] + set_scaling.shape[1] + len(category_list),
    )


def as_scaling(stored: list[list[float]]) -> Array:
    """Return a row of means over a row of deviations. There may be no columns."""
    return np.array(stored, float).reshape(2, -1)


def cleaning_steps(old: Record, choices: Choices) -> list[T.Transform]:
    """Return the steps that sort a cloud, and that drop or mark its missing returns and its strays."""
    keeps_all = old.get("keep_strays", False)
    steps: list[T.Transform] = [T.Sort()]
    if choices.zeros == "missing":
        steps.append(T.MissingReturns("mark" if keeps_all else "drop", ratio=4, sample=4096))
    if old["spatial"]:
        keeps_strays = keeps_all or choices.every_point or choices.normalize == "none"
        steps.append(T.Strays("mark" if keeps_strays else "drop", **OLD_STRAYS))
    return steps


def neighbourhoods_step(
    old: Record, choices: Choices, point_scaling: Array, set_scaling: Array, neighbour_scaling: Array, dtype: str
) -> T.Neighbourhoods:
    """Return the step that describes the neighbourhoods of clouds that are already standardised."""
    # Standardising stretched each axis by a factor of its own. This scaling undoes that, to make distances true again.
    spatial = old["spatial"]
    deviations = point_scaling[1, spatial]
    unit = np.linalg.norm(deviations) if choices.normalize == "none" else 1
    input_scaling = np.zeros_like(point_scaling)
    input_scaling[1] = 1
    input_scaling[1, spatial] = unit / deviations

    has_size = "size" in choices.normalize
    radius: Literal["density", "absolute", "relative"] = "density"
    if choices.every_point:
        radius = "absolute" if has_size else "relative"
    return T.Neighbourhoods(
        choices.neighbours,
        old["view_size"],
        radius,
        choices.orientation == "none",
        weight=0.25,
        means=16,
        covariances=4,
        epsilon=1e-4,
        tail=OLD_TAIL,
        dtype=dtype,
        input_scaling=input_scaling,
        scaling=neighbour_scaling,
        size_scaling=set_scaling[:, :1] if has_size else np.array([[0.0], [1.0]]),
    )
