"""Integrated gradients (Sundararajan et al., 2017): each value's share in a model's answer.

As a set grows from one of average points, which is 0 once standardised, to x, the answer f changes by

    f(x) - f(0) = sum_i x_i * integral from 0 to 1 of df/dx_i (a x) da,

and term i is the share of value i. A max credits one point, however many are nearly as good. So where the net has
learned to judge a set by a sample, each step of the integral deals the points anew into small samples.
"""

import copy
import math
from dataclasses import replace
from typing import Any

import numpy as np

from minstats import transforms as T
from minstats.core.backend import Array, to_numpy
from minstats.core.gradients import value_and_grad
from minstats.core.layers import Sequential
from minstats.core.module import Module
from minstats.core.op import untraced
from minstats.core.sets import Sets
from minstats.data.tiles import Grid
from minstats.errors import MinstatsError
from minstats.estimators.baseline.simple_model import Baseline
from minstats.estimators.inputs.examples import Examples
from minstats.estimators.model import Model
from minstats.estimators.predicting.inference import Predictor, collect
from minstats.estimators.settings import Settings
from minstats.estimators.tasks.segmentation import by_cloud
from minstats.transforms.augmentations import FEWEST_POINTS
from minstats.transforms.clouds import positions
from minstats.transforms.sampling import chunks

FEWEST_STEPS, MOST_STEPS, POINTS = 8, 64, 8_000  # Between these limits, a set's steps have about that many points.
SAMPLES = 4  # Training resamples down to a quarter.


def attributions(predictor: Predictor, data: Examples, weights: Array) -> list[Array]:
    """An (n, C) array for each set. f is the output times the set's `weights`, or for a segmenter each point's."""
    results, weights = [], by_cloud(weights, data) if predictor.model.task.per_point else weights
    for i, cloud in enumerate(data.clouds):
        results.append(np.zeros(cloud.shape))
        tiles: Any = [(None, slice(None))]
        if data.tiles[i]:
            x, y = (cloud[:, axis] for axis in predictor.pipeline.spatial[:2])
            tiles = Grid.over(x, y, data.tiles[i]).cells(x, y)
        for _, rows in tiles:
            results[i][rows] = _of_set(predictor, data.take([i]).with_clouds([cloud[rows]]), weights[i][rows])
    return results


def _of_set(predictor: Predictor, one: Examples, weights: Array) -> Array:
    model, (cloud,), rng = predictor.model, one.clouds, np.random.default_rng(0)
    pipeline, per_point = model.pipeline, model.task.per_point
    prepared = next(pipeline.once.in_chunks(one.clouds, one.categories))
    steps = int(np.clip(POINTS / len(cloud), FEWEST_STEPS, MOST_STEPS))
    of_points, of_set = _sources(pipeline, prepared)
    later = [with_every_point(step) for step in pipeline.repeated.steps]

    shares, visits, count = np.zeros(cloud.shape), np.zeros(len(cloud)), 0
    for samples in pipeline.with_steps([*later, T.Sample(model.choices.points)]).variants(prepared):
        size = int(samples.sizes[0])
        is_dealt = "resample" in model.augment and not per_point
        parts = min(math.ceil(size / max(model.choices.points / SAMPLES, FEWEST_POINTS)), SAMPLES) if is_dealt else 1
        for path in chunks(np.full(len(samples) * steps, size), len(samples.points)):
            x, a = samples.select(path // steps), np.repeat((path % steps + 0.5) / steps, parts)
            if parts > 1:
                columns = np.repeat(x.starts, size) + rng.permuted(positions(x.sizes).reshape(-1, size), axis=1).ravel()
                sizes = np.tile(np.diff(np.arange(parts + 1) * size // parts), len(x))
                x = x.take(columns, np.arange(len(x)).repeat(parts), sizes)
            moving = np.arange(0 if x.shared is None else x.shared.shape[1]) < len(of_set)
            shared = None if x.shared is None else np.where(moving, a[:, None], 1) * x.shared
            on_path = x.holding(x.points * x.at_points(a), shared)
            gradient = _gradient(predictor, on_path, weights[x.rows] if per_point else weights[None])
            own = (gradient.points * x.points).T @ of_points
            if len(of_set):
                own += x.at_points(((gradient.shared * x.shared)[:, moving] @ of_set / x.sizes[:, None]).T).T
            np.add.at(shares, x.rows, own)
            visits += np.bincount(x.rows, minlength=len(cloud))
            count += len(x)
    # A set's answer is the mean over its samples, and a point's is that of the samples that have it.
    return shares / (visits.clip(1)[:, None] if per_point else count)


def with_every_point(step: T.Transform) -> T.Transform:
    """Return the step as an explanation runs it: in one frame, and leaving no point out."""
    if isinstance(step, T.PrincipalAxes):
        return replace(step, frames=1, points=None)
    if isinstance(step, T.Neighbourhoods):
        return replace(step, points=None)
    return step


def _sources(pipeline: T.Compose, x: T.Clouds) -> tuple[Array, Array]:
    """For each input of the net, per point and per set, each channel's share in it. The count comes from none."""
    own, sphere, near = np.eye(len(x.names)), pipeline.find(T.UnitSphere), pipeline.find(T.Neighbourhoods)
    shape = own[x.spatial].sum(axis=0) / max(len(x.spatial), 1)
    of_set = [shape] * sphere.size + list(own[x.spatial]) * sphere.position if sphere else []
    if axes := pipeline.find(T.PrincipalAxes):  # A turned axis is a mixture of those that turn.
        free = [channel for name, channel in zip("xyz", x.spatial, strict=False) if name != axes.up]
        own[free] = own[free].mean(axis=0)
    # What any other step adds, before the neighbourhoods or after them, is put down to the shape.
    of_points = np.tile(shape if x.spatial else own.mean(axis=0), (pipeline.channels - x.channels + len(x.points), 1))
    of_points[: len(own)] = own
    if near:
        sources = near.sources(x)
        of_points[len(x.points) : len(x.points) + len(sources)] = sources
    return of_points, np.array(of_set).reshape(-1, len(own))


def _gradient(predictor: Predictor, x: Sets, weights: Array) -> Any:
    """df/dx of each of these sets. `weights` has a row for each point, or one for all the sets."""
    model, settings = predictor.model, predictor.settings

    def answer(x: Sets) -> Array:
        def on_device(values: Array) -> Array:
            return x.layout.xp.asarray(values.astype(x.dtype))

        output, share = predictor.net(x), model.blend.weight
        total = (1 - share) * (
            (output.broadcast().points.T if model.task.per_point else output) * on_device(weights)
        ).sum()
        if share:
            baseline = model.baselines[0]
            if isinstance(baseline, Baseline):
                features, regression = baseline.summary(x), baseline.ridge
            else:
                features, regression = baseline.summary(x, model.pipeline), baseline.kernel
            slopes = regression.gradient(to_numpy(untraced(features)), weights)
            total = total + share * (features * on_device(slopes)).sum()
        return total / model.blend.temperature

    return value_and_grad(answer, settings.engine)(x.astype(settings.dtype).to(settings.backend))[1].to("numpy")


def last_features(model: Model, settings: Settings, data: Examples) -> Array:
    """What the net's last layer sees of each set. For a segmenter, the mean over its points."""
    stream = Predictor(replace(model, net=without_head(model.net)), settings).outputs(data)
    if not model.task.per_point:
        return collect(stream, len(data))[:, 0]
    sizes, sums = np.array(list(map(len, data.clouds))), np.zeros(1)
    for rows, features in stream:
        sets = np.searchsorted(sizes.cumsum(), rows, "right")
        sums = sums + np.array([np.bincount(sets, feature, len(data)) for feature in features[:, 0].T])
    return np.transpose(sums / sizes)


def without_head(net: Module) -> Module:
    """The net up to its last layer."""
    if isinstance(net, Sequential) and len(net.layers) > 1:
        return Sequential(*net.layers[:-1])
    if not hasattr(net, "head"):
        raise MinstatsError("to leave out its last layer, the net must be a Sequential or have that layer as `head`")
    body = copy.copy(net)
    vars(body)["head"] = Sequential()
    return body
