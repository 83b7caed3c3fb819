"""Converting the files of older formats as they are opened.

Formats 1 and 2 stored choices and scales, and left the rest to the code. The numbers here are that code's.
"""

import hashlib
import math
from dataclasses import replace
from typing import Any

import numpy as np

from minstats import transforms as T
from minstats.core.backend import Array
from minstats.core.sets import Sets
from minstats.core.statsconv import StatsConv
from minstats.data.columns.schema import Schema
from minstats.estimators.baseline.blend import Blend
from minstats.estimators.baseline.stored import KernelRidge, LinearBaseline, MeanMinMax
from minstats.estimators.choosing.choices import OPTIONS, Choices
from minstats.estimators.files.structure import load_weights
from minstats.estimators.fitting.fit import new_model
from minstats.estimators.fitting.schedule import Schedule
from minstats.estimators.fitting.split import hold_out, shuffled_groups
from minstats.estimators.inputs.examples import Examples
from minstats.estimators.model import LargeClouds, Model
from minstats.estimators.predicting.familiarity import Familiarity
from minstats.estimators.settings import Settings
from minstats.estimators.tasks.classification import Classification
from minstats.estimators.tasks.regression import Regression
from minstats.estimators.tasks.scenes import Tiling
from minstats.estimators.tasks.segmentation import Segmentation
from minstats.estimators.tasks.task import Task
from minstats.transforms.cleaning import sorted_order
from minstats.transforms.clouds import channels_named
from minstats.transforms.sampling import thin
from minstats.transforms.standard_scores import standardize

Record = dict[str, Any]
Tensors = dict[str, Array]
FIRST_WITH_PARTS = 3  # From this format on, a file holds each part of a model by its class and fields.
TAIL = 6
STRAYS: Record = {
    "fewest": 16,
    "percentile": 95,
    "factor": 3,
    "gap": 0.15,
    "spacing": 5,
    "sparse": 0,
    "far": 30,
    "far_percentile": 75,
}
FORMAT_1_CHOICES = {"count": "none", "rare_points": "sample", "zeros": "keep", "log": "none", "orientation": "keep"}
HINT = (
    "; if the files are the same, that version learned unlabelled points as a class and kept columns such as ids, "
    "so pass `ignore_label=None`, or name its columns in `features`"
)


def without_dropped_fields(record: Record) -> Record:
    """Format 3 noticed turned clouds with a classifier, which held the moments of training clouds."""
    if familiarity := record["parts"]["familiarity"]:
        familiarity["fields"].pop("turned", None)
        familiarity["fields"].pop("sure", None)
    return record


def convert_model(version: int, record: Record, tensors: Tensors) -> tuple[Record, Tensors, Record]:
    """The record and the tensors as they are today, and the model's parts."""
    if version == 1:
        record, tensors = _from_format_1(record, tensors)
    old, fitted = record["preprocessing"], {name[:-1]: value for name, value in record["fitted"].items()}
    arrays: Record = {name[:-1]: np.array(a["values"], a["dtype"]) for name, a in record["arrays"].items()}
    categories, channels = arrays.pop("categories", None), fitted["channels"] and tuple(fitted["channels"])
    task = {kind.name: kind for kind in (Classification, Regression, Segmentation)}[record["task"]](**arrays)
    choices = _choices(old["choices"], len(old["spatial"]), bool(record["tiling"]))

    baselines: list[Any] = []
    if "kernel/scaling" in tensors:  # exp(-mean((a - b)^2))
        scaling, references = tensors["kernel/scaling"], tensors["kernel/references"]
        width = math.sqrt(references.shape[1])
        kernel = KernelRidge(scaling * [[1], [width]], references / width, tensors["kernel/coefficients"], power=2)
        baselines.append(MeanMinMax(kernel))
    blend = Blend(0.75 if baselines else 0)
    baselines += [LinearBaseline(tensors["baseline"])] if "baseline" in tensors else []
    deviations, tiling = np.multiply(old["spread"], old["point_scaling"][1]), record["tiling"]
    parts = {
        "task": task,
        "choices": choices,
        "pipeline": _pipeline(old, choices, task.per_point, channels, categories, record["settings"]["dtype"]),
        "channels": channels,
        "categories": categories,
        "up": fitted["up"],
        "augment": tuple(fitted["augment"]),
        "familiarity": Familiarity(tensors["limits"], deviations, old["sample_size"], close=0.4),
        "tiling": tiling
        and Tiling(tiling["side"], tiling["widest"], tiling["points"], tiling["is_sure"], 1.5, 2, 3, 0.01),
        "large_clouds": LargeClouds(sample=1 << 14, piece=1 << 16, whole=1 << 18),
        "baselines": baselines,
        "blend": blend,
        "fingerprints": tensors["fingerprints"],
        "schema": _schema(fitted["metadata"], channels),
    }
    return record | fitted, tensors, parts


def _schema(metadata: Any, channels: Any) -> Schema | None:
    """From the notes that `minstats train` kept in the metadata. It always wrote `unused` and `label_names`."""
    match metadata:
        case {"unused": list(), "label_names": dict()}:
            names = ("medians", "unused", "columns", "set_column", "label_column", "sheet", "covariates", "targets")
            notes = {name: metadata[name] for name in (*names, "label_names") if name in metadata}
            notes |= {name: tuple(note) for name, note in notes.items() if isinstance(note, list)}
            return Schema(channels or (), **notes)
    return None


def _choices(old: Record, coordinates: int, has_tiles: bool) -> Choices:
    kind = "scenes" if has_tiles else "shapes" if coordinates else "table"
    return replace(Choices(kind=kind, coordinates=coordinates, **old), neighbours=tuple(old["neighbours"]))


def _pipeline(old: Record, choices: Choices, per_point: bool, channels: Any, categories: Any, dtype: str) -> T.Compose:
    """Its clouds were standardised before their neighbourhoods were described."""
    scaling, set_scaling, described = (
        np.array(old[name], float).reshape(2, -1) for name in ("point_scaling", "set_scaling", "neighbour_scaling")
    )
    spatial, is_scaled, cover = old["spatial"], choices.normalize != "none", not old["one_sample"]
    has_size, keeps_all = "size" in choices.normalize, old.get("keep_strays", False)
    steps: list[T.Transform] = [T.Sort()]
    steps += [T.MissingReturns("mark" if keeps_all else "drop", 4, 4096)] if choices.zeros == "missing" else []
    if spatial:
        steps += [T.Strays("drop" if is_scaled and not (choices.every_point or keeps_all) else "mark", **STRAYS)]
    steps += [T.LogScale(channels=list(map(tuple, old["logged"])))] if old.get("logged") else []
    steps += [T.Count()] if "input" in choices.count else []
    steps += [T.UnitSphere(has_size, choices.has_position, limit=2)] if is_scaled else []
    if choices.rare_points == "keep":
        steps += [T.RarePoints(old["sample_size"], 128, 64, TAIL, scaling=scaling)]
    steps += [T.Sample(old["view_size"], cover)] if choices.neighbours and not per_point else []
    steps += [T.Standardize(TAIL, dtype, scaling=scaling, set_scaling=set_scaling)]
    if choices.neighbours:
        units = np.array([np.zeros(scaling.shape[1]), np.ones(scaling.shape[1])])
        units[1, spatial] = (1 if is_scaled else np.linalg.norm(scaling[1, spatial])) / scaling[1, spatial]
        radius: Any = "density" if not choices.every_point else "absolute" if has_size else "relative"
        numbers: Record = {"weight": 0.25, "means": 16, "covariances": 4, "epsilon": 1e-4, "tail": TAIL, "dtype": dtype}
        numbers |= {"input_scaling": units, "scaling": described}
        numbers |= {"size_scaling": set_scaling[:, :1] if has_size else np.array([[0.0], [1.0]])}
        steps += [
            T.Neighbourhoods(choices.neighbours, old["view_size"], radius, choices.orientation == "none", **numbers)
        ]
        steps += [T.HideCoordinates()] if choices.orientation == "none" else []
    steps += [] if per_point else [T.Sample(old["sample_size"], cover)]
    kinds = [] if categories is None else categories.tolist()
    return T.Compose(
        steps,
        len(spatial),
        names=channels or tuple(f"channel {c}" for c in range(scaling.shape[1])),
        spatial=spatial,
        categories=kinds,
        channels=scaling.shape[1] + described.shape[1] + set_scaling.shape[1] + len(kinds),
    )


def probe_of_net(model: Model) -> Array:
    """Their probe ran the net alone."""
    scales: Any = model.pipeline.find(T.Standardize)
    shared = scales.set_scaling.shape[1] + len(model.pipeline.categories)
    own = model.pipeline.channels - shared
    cloud = np.sin(np.arange(24.0 * own) ** 2).reshape(24, own)
    output = model.net.astype("float64")(Sets.of([cloud], shared=np.ones((1, shared)) if shared else None))
    return output.clouds()[0][0] if isinstance(output, Sets) else output[0]


def _format_1_choices(mode: str, points: int) -> Record:
    """Format 1 chose only the normalisation."""
    return FORMAT_1_CHOICES | {"normalize": mode, "points": points, "neighbours": ()}


def _from_format_1(record: Record, weights: Tensors) -> tuple[Record, Tensors]:
    old, points = dict(record["preprocessing"]), record["settings"]["points"]
    choices, limits = _format_1_choices(old.pop("mode"), points), np.array(old.pop("limits"), float)
    if "target_scaling_" in record["arrays"]:
        record["arrays"]["target_scaling_"]["values"] += [0, 0]
    # The limits were on the radius, the means and the ranges. A deviation is at most the radius, or half the range.
    size, means, ranges = np.split(limits, [1, 1 + len(old["spread"])], axis=1)
    unlimited = [[-np.inf], [np.inf]]
    limits = np.hstack([unlimited, size - [[math.log(3)], [0]], unlimited, means, ranges * [[0], [0.5]]])
    old |= {"choices": choices, "sample_size": points, "one_sample": True, "neighbour_scaling": [[], []]}
    record |= {"net": _arguments(record["net"], weights), "tiling": None, "preprocessing": old}
    record["settings"]["ignore_label"] = None
    tensors = {f"net/{name}": array for name, array in weights.items()}
    return record, tensors | {"limits": limits, "fingerprints": np.zeros(0, np.int64)}


def convert_checkpoint(version: int, record: Record, tensors: Tensors, run: Any) -> Record:
    """With its `identity` in today's terms. What were its defaults agree with today's, and the run keeps them."""
    now, then = run.identity, record["identity"]
    record["schedule"] = then["optimizer"], then["batch_size"], then["epochs"]
    identity = now | then
    for name, default in (("optimizer", "adam"), ("batch_size", 32), ("points", 512 if version == 1 else None)):
        if then[name] == default and now[name] == getattr(Settings(), name):
            identity[name] = now[name]
    if isinstance(then["augment"], list):  # Its names were in another order, and format 1 wrote "auto" out.
        names = set(now["augment"])
        if set(then["augment"]) in (names, names - {"auto"} | {"resample", "jitter"} if "auto" in names else names):
            identity["augment"] = now["augment"]
    if version == 1:
        record |= _format_1_run(then, tensors, run)
        identity["data"] = record["choices"] and now["data"]
    return record | {"identity": identity}


def model_of_checkpoint(record: Record, tensors: Tensors, settings: Settings, task: Task, data: Examples) -> Model:
    """Today's pipeline for its choices gives nearly the same channels, so its weights go on from there."""
    training = data.take(np.delete(np.arange(len(data)), record["held_out"]))
    choices = _choices(record["choices"], len(_spatial(data)), settings.kind == "scenes")
    model = new_model(settings, task, training, choices)
    model.net = load_weights(model.net, {name[4:]: a for name, a in tensors.items() if name.startswith("net/")})
    for layer in model.net.modules().values():
        if isinstance(layer, StatsConv):
            layer.roots = False  # Its weights were trained on raw moments.
    model.history, model.held_out = record["history"], record["held_out"]
    (optimizer, batch_size, epochs), steps = record["schedule"], record["steps"] // len(record["history"])
    usual = min(14_000 // steps, max(steps, 25), 40) if choices.neighbours else min(9000 // steps, 25)
    model.schedule = Schedule(optimizer, batch_size, epochs or max(usual, 3))
    return model


def _spatial(data: Examples) -> list[int]:
    return channels_named(data.channels, "xyz") if data.channels else list(range(data.clouds[0].shape[1]))[:3]


def _format_1_run(then: Record, tensors: Tensors, run: Any) -> Record:
    """Format 1 held neither the split nor the normalisation, but a hash of the preprocessed examples.

    The normalisation is the one that gives that hash again, and a net of the stored shape.
    """
    settings, task, data = run.settings, run.task, run.data
    share = 0 if run.validation else min(settings.holdout, 2500 / len(data))
    held = hold_out(task.strata(data), shuffled_groups(data.groups, settings.seed), share)
    training, d, found = data.take(~held), len(_spatial(data)), None
    shapes = {name[4:]: a.shape for name, a in tensors.items() if name.startswith("net/")}
    for mode in OPTIONS["normalize"] if d else ["none"]:
        shared = (
            ("size" in mode) + d * ("position" in mode) + (0 if data.categories is None else len(data.known_categories))
        )
        net = settings.build_net(task.nets, data.clouds[0].shape[1] + shared, task.outputs)
        is_alike = {name: a.shape for name, a in net.state().items()} == shapes
        if is_alike and _format_1_hash(training, task, mode, then["points"], settings.dtype) == then["data"]:
            found = _format_1_choices(mode, then["points"])
            break
    return {"hint": HINT, "choices": found, "held_out": np.flatnonzero(held).tolist()}


def _format_1_hash(data: Examples, task: Task, mode: str, points: int, dtype: str) -> str:
    """The hash depends on every bit, so this is format 1's arithmetic, step for step."""
    spatial, poses = _spatial(data), []
    for cloud in data.clouds:
        order = body = sorted_order(cloud.T)
        xyz = cloud.T[spatial].take(order, axis=1).astype(float)
        centre = np.sort(xyz)[:, len(order) // 2].copy()
        xyz -= centre[:, None]
        for _ in range(2):
            distances = np.sqrt(np.einsum("cn,cn->n", xyz, xyz))
            if (
                len(body) >= 16
                and not (inside := distances <= T.Strays(**STRAYS).end(np.sort(distances)[None])[0]).all()
            ):
                body, xyz = body[inside], xyz[:, inside]
            offset = xyz.sum(axis=1) / len(body)
            xyz -= offset[:, None]
            centre += offset
        poses.append((order, body, centre, math.sqrt(np.einsum("cn,cn->n", xyz, xyz).max())))
    sees_strays = mode == "none" or (
        task.per_point and np.mean([len(body) < len(order) for order, body, *_ in poses]) > 0.25
    )

    def normalized(i: int, rows: Array) -> Array:
        values, (*_, centre, radius) = data.clouds[i][rows].astype(float), poses[i]
        if mode != "none":
            values[:, spatial] = ((values[:, spatial] - centre) / (radius or 1)).clip(-2, 2)
        return values

    samples = [normalized(i, thin(poses[i][not sees_strays], 256)) for i in thin(np.arange(len(data)), 2000)]
    scaling = []
    for c, column in enumerate(np.concatenate(samples).T):
        clipped = column.clip(*np.quantile(column, [0.005, 0.995]))
        scale = next((s for s in (clipped.std(), column.std()) if s > 1e-13 * abs(clipped.mean()) + 1e-300), 1.0)
        scaling.append((clipped.mean(), 1 if mode != "none" and c in spatial and scale < 1e-12 else scale))
    rows = [thin(pose[not (sees_strays or task.per_point)], max(4 * points, 4096)) for pose in poses]
    values = np.vstack([standardize(normalized(i, own).T, np.array(scaling).T, TAIL).T for i, own in enumerate(rows)])
    targets = task.targets(data)
    if task.per_point:
        targets = np.concatenate([codes[own] for codes, own in zip(targets, rows, strict=True)])
    arrays = values.astype(dtype), np.array(list(map(len, rows))), targets
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


def _arguments(part: Any, weights: dict[str, Array]) -> Any:
    """Format 1 held each layer's attributes. These are the constructor arguments that they came from."""
    if not isinstance(part, dict):
        return part
    if "layer" not in part:
        ((kind, value),) = part.items()
        if kind in ("list", "tuple"):
            return [_arguments(child, weights) for child in value]
        return weights[value].shape if kind == "array" else value

    old = {name: _arguments(value, weights) for name, value in part["with"].items()}
    match part["layer"]:
        case "Linear":
            new = {"inputs": old["weight"][0], "outputs": old["weight"][1], "bias": old["bias"] is not None}
        case "BatchNorm":
            new = {"channels": old["scale"][0], "momentum": old["momentum"], "activation": old["activation"]}
        case "ReLU":
            new = {}
        case "SplitLinear":
            outputs = old["per_point"]["outputs"] + old["per_set"]["outputs"]
            new = {"inputs": old["per_point"]["inputs"], "outputs": outputs}
        case "StatsConv":
            new = {name: old[name] for name in ("combine", "statistics", "activation")} | {
                "inputs": old["per_set"]["inputs"],
                "outputs": old["per_set"]["outputs"] + (old["per_point"]["outputs"] if old["combine"] == "cat" else 0),
                "norm": old["norm"] is not None,
                "activate_points": old["point_activation"] != "identity",
            }
        case "UNet":
            first = old["encoder"][0]["layers"][0]
            new = {name: first[name] for name in ("combine", "statistics")} | {
                "channels": first["inputs"],
                "outputs": old["head"]["outputs"],
                "width": old["head"]["inputs"],
                "levels": len(old["encoder"]),
            }
        case _:  # The other layers' attributes were their arguments.
            new = old
    return {"layer": part["layer"], **new}
