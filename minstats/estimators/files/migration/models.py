"""Reading the model files of formats 2 and 3. A file of format 1 is first converted to format 2."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from minstats import transforms as T
from minstats.core.backend import Array
from minstats.core.sets import Sets
from minstats.data.columns.schema import Schema
from minstats.estimators.baseline.blend import Blend
from minstats.estimators.baseline.stored import KernelRidge, LinearBaseline, MeanMinMax
from minstats.estimators.choosing.choices import Choices
from minstats.estimators.files.container import Record, Tensors
from minstats.estimators.files.migration.pipelines import pipeline_of_format_2
from minstats.estimators.model import LargeClouds, Model
from minstats.estimators.predicting.familiarity import Familiarity
from minstats.estimators.tasks.classification import Classification
from minstats.estimators.tasks.regression import Regression
from minstats.estimators.tasks.scenes import Tiling
from minstats.estimators.tasks.segmentation import Segmentation

OLD_TASKS = {"classify": Classification, "regress": Regression, "segment": Segmentation}
OLD_KERNEL_WEIGHT = 0.75  # Format 2 gave its kernel this weight in every blend.
OLD_PROBE_POINTS = 24
SCHEMA_NOTES = (
    *("medians", "unused", "columns", "set_column", "label_column"),
    *("sheet", "covariates", "targets", "label_names"),
)


def drop_outdated_fields(record: Record) -> None:
    """Format 3 noticed turned clouds with a classifier, which held the moments of training clouds."""
    if familiarity := record["parts"]["familiarity"]:
        familiarity["fields"].pop("turned", None)
        familiarity["fields"].pop("sure", None)


def from_format_2(record: Record, tensors: Tensors) -> tuple[Record, Record]:
    """Return the record with today's entries, and the fields of the `Model` that it describes."""
    preprocessing = record["preprocessing"]
    # Format 2 named these as the estimator's attributes, with a trailing underscore.
    fitted = {name[:-1]: value for name, value in record["fitted"].items()}
    arrays: Record = {name[:-1]: np.array(array["values"], array["dtype"]) for name, array in record["arrays"].items()}

    categories = arrays.pop("categories", None)
    task = OLD_TASKS[record["task"]](**arrays)
    channels = tuple(fitted["channels"]) if fitted["channels"] else None
    tiling = tiling_of(record["tiling"])
    choices = converted_choices(preprocessing["choices"], len(preprocessing["spatial"]), tiling is not None)
    dtype = record["settings"]["dtype"]
    deviations = np.multiply(preprocessing["spread"], preprocessing["point_scaling"][1])
    baselines, blend = baselines_of(tensors)
    parts = {
        "task": task,
        "choices": choices,
        "pipeline": pipeline_of_format_2(preprocessing, choices, task.per_point, channels, categories, dtype),
        "channels": channels,
        "categories": categories,
        "up": fitted["up"],
        "augment": tuple(fitted["augment"]),
        "familiarity": Familiarity(tensors["limits"], deviations, preprocessing["sample_size"], close=0.4),
        "tiling": tiling,
        "large_clouds": LargeClouds(sample=1 << 14, piece=1 << 16, whole=1 << 18),
        "baselines": baselines,
        "blend": blend,
        "fingerprints": tensors["fingerprints"],
        "schema": schema_of(fitted["metadata"], channels),
    }
    return record | fitted, parts


def converted_choices(old: Record, coordinates: int, has_tiles: bool) -> Choices:
    """The old formats had no kinds of set, so the kind is told from the tiles and the coordinates."""
    if has_tiles:
        kind = "scenes"
    elif coordinates:
        kind = "shapes"
    else:
        kind = "table"
    choices = Choices(kind=kind, coordinates=coordinates, **old)
    return replace(choices, neighbours=tuple(choices.neighbours))


def tiling_of(old: Record | None) -> Tiling | None:
    if not old:
        return None
    return Tiling(
        old["side"], old["widest"], old["points"], old["is_sure"], wider=1.5, denser=2, sparser=3, trimmed=0.01
    )


def baselines_of(tensors: Tensors) -> tuple[list[Any], Blend]:
    """Format 2 blended the net with a kernel, if it had one, and reported the scores of a linear baseline."""
    baselines: list[Any] = []
    kernel_weight: float = 0
    if "kernel/scaling" in tensors:
        # Its kernel was exp(-mean((a - b)^2)). Dividing n features by sqrt(n) turns that mean into a sum.
        references = tensors["kernel/references"]
        width = math.sqrt(references.shape[1])
        scaling = tensors["kernel/scaling"] * [[1], [width]]
        baselines.append(MeanMinMax(KernelRidge(scaling, references / width, tensors["kernel/coefficients"], power=2)))
        kernel_weight = OLD_KERNEL_WEIGHT
    if "baseline" in tensors:
        baselines.append(LinearBaseline(tensors["baseline"]))
    return baselines, Blend(kernel_weight)


def schema_of(metadata: Any, channels: tuple[str, ...] | None) -> Schema | None:
    """Read the notes that `minstats train` kept in the metadata. It always wrote `unused` and `label_names`."""
    match metadata:
        case {"unused": list(), "label_names": dict()}:
            notes: Record = {}
            for name, note in metadata.items():
                if name in SCHEMA_NOTES:
                    notes[name] = tuple(note) if isinstance(note, list) else note
            return Schema(channels or (), **notes)
    return None


def probe_of_net(model: Model) -> Array:
    """Return the answer by which formats 1 and 2 knew a model: that of the net alone, for one fixed input."""
    pipeline = model.pipeline
    standardize = pipeline.find(T.Standardize)
    assert standardize
    set_channels = standardize.set_scaling.shape[1] + len(pipeline.categories)
    point_channels = pipeline.channels - set_channels
    places = np.arange(OLD_PROBE_POINTS * point_channels, dtype=float)
    cloud = np.sin(places**2).reshape(OLD_PROBE_POINTS, point_channels)
    shared = np.ones((1, set_channels)) if set_channels else None
    output = model.net.astype("float64")(Sets.of([cloud], shared=shared))
    if isinstance(output, Sets):  # Of a segmenter, only the first point's output was kept.
        output = output.clouds()[0]
    return output[0]
