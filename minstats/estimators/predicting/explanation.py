"""Integrated gradients (Sundararajan et al., 2017): each value's share in a model's answer.

As a set grows from one of average points, which is 0 once standardised, to x, the answer f changes by

    f(x) - f(0) = sum_i x_i * integral from 0 to 1 of df/dx_i (a x) da,

and term i is the share of value i. A max credits one point, however many are nearly as good. So where the net has
learned to judge a set by a sample, each step of the integral deals the points anew into small samples.
"""

import copy
import math
from collections.abc import Iterator
from dataclasses import replace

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
from minstats.estimators.baseline.summaries import cast_like
from minstats.estimators.inputs.examples import Examples, sizes_of
from minstats.estimators.model import Model
from minstats.estimators.predicting.inference import Predictor, sets_of_points
from minstats.estimators.predicting.runner import collect
from minstats.estimators.settings import Settings
from minstats.estimators.tasks.segmentation import by_cloud
from minstats.transforms.augmentations import FEWEST_POINTS
from minstats.transforms.sampling import chunks

# The integral is a sum over steps. A small set gets more of them, since each costs little.
POINTS_OF_ALL_STEPS = 8_000
FEWEST_INTEGRAL_STEPS = 8
MOST_INTEGRAL_STEPS = 64
MOST_DEALT_SAMPLES = 4  # Training resamples down to a quarter.


def attributions(predictor: Predictor, data: Examples, weights: Array) -> list[Array]:
    """Return the share of every value, as an (n, C) array for each set.

    The answer f is the model's output times `weights`, which have a row for each set or, for a segmenter, each point.
    """
    if predictor.model.task.per_point:
        weights = by_cloud(weights, data)
    results = []
    for i, cloud in enumerate(data.clouds):
        shares = np.zeros(cloud.shape)
        for rows in _tiles(cloud, predictor.pipeline.spatial, data.tiles[i]):
            tile = data.take([i]).with_clouds([cloud[rows]])
            tile_weights = weights[i][rows]  # Only a segmenter has tiles. Any other model's row is taken whole.
            shares[rows] = _of_set(predictor, tile, tile_weights)
        results.append(shares)
    return results


def _tiles(cloud: Array, spatial: list[int], side: float) -> list[Array | slice]:
    """Return the rows of each tile of a scene. Any other cloud has a `side` of 0, and is one tile."""
    if not side:
        return [slice(None)]
    x, y = cloud[:, spatial[:2]].T
    return [rows for _, rows in Grid.over(x, y, side).cells(x, y)]


def _of_set(predictor: Predictor, one: Examples, weights: Array) -> Array:
    """Return the shares of the values of one set."""
    model = predictor.model
    (cloud,) = one.clouds
    prepared = next(model.pipeline.once.in_chunks(one.clouds, one.categories))
    point_sources = _sources_of_point_inputs(model.pipeline, prepared)
    set_sources = _sources_of_set_inputs(model.pipeline, prepared)
    scaled_inputs = len(set_sources)  # Later shared inputs, such as the count, come from no value of a point.

    shares = np.zeros(cloud.shape)
    visits = np.zeros(len(cloud))
    sample_count = 0
    for x, a in _steps_of_integral(model, prepared, len(cloud)):
        own_weights = weights[x.rows] if model.task.per_point else weights[None]
        gradient = _gradient(predictor, _shrunk(x, a, scaled_inputs), own_weights)
        terms = (gradient.points * x.points).T @ point_sources
        if scaled_inputs and x.shared is not None:  # A set's points share equally in what is known only of the set.
            of_sets = (gradient.shared * x.shared)[:, :scaled_inputs] @ set_sources
            for_each_point = of_sets.T / x.sizes  # (channels, sets)
            terms += x.at_points(for_each_point).T
        np.add.at(shares, x.rows, terms)
        visits += np.bincount(x.rows, minlength=len(cloud))
        sample_count += len(x)

    if model.task.per_point:  # A point's answer is the mean over the samples that have it.
        return shares / visits.clip(1)[:, None]
    return shares / sample_count


def _steps_of_integral(model: Model, prepared: T.Clouds, points: int) -> Iterator[tuple[T.Clouds, Array]]:
    """Yield batches of the net's input, with the factor `a` of each sample. Every point comes up at every step."""
    rng = np.random.default_rng(0)
    steps = int(np.clip(POINTS_OF_ALL_STEPS / points, FEWEST_INTEGRAL_STEPS, MOST_INTEGRAL_STEPS))
    later_steps = [with_every_point(step) for step in model.pipeline.repeated.steps]
    to_samples = model.pipeline.with_steps([*later_steps, T.Sample(model.choices.points)])
    for samples in to_samples.variants(prepared):
        size = int(samples.sizes[0])
        parts = _parts_to_deal(model, size)
        sizes_of_passes = np.full(len(samples) * steps, size)  # Each sample passes through the net once at each step.
        for passes in chunks(sizes_of_passes, channels=len(samples.points)):
            sample, step = np.divmod(passes, steps)
            midpoints = (step + 0.5) / steps
            yield _dealt(samples.select(sample), size, parts, rng), np.repeat(midpoints, parts)


def _parts_to_deal(model: Model, size: int) -> int:
    """Return how many parts to make of a sample of this size. None is much smaller than the samples of training."""
    if "resample" not in model.augment or model.task.per_point:
        return 1
    smallest = max(model.choices.points / MOST_DEALT_SAMPLES, FEWEST_POINTS)
    return min(math.ceil(size / smallest), MOST_DEALT_SAMPLES)


def _dealt(x: T.Clouds, size: int, parts: int, rng: np.random.Generator) -> T.Clouds:
    """Deal the points of each set, which has `size` of them, at random into so many sets of nearly equal size."""
    if parts == 1:
        return x
    columns_by_set = np.arange(len(x) * size).reshape(-1, size)
    shuffled = rng.permuted(columns_by_set, axis=1).ravel()
    part_sizes = np.diff(np.arange(parts + 1) * size // parts)
    return x.take(shuffled, np.arange(len(x)).repeat(parts), np.tile(part_sizes, len(x)))


def _shrunk(x: T.Clouds, a: Array, scaled_inputs: int) -> Sets:
    """Multiply each set by its factor in `a`. Of its shared inputs, only the first `scaled_inputs` change."""
    shared = x.shared
    if shared is not None:
        is_scaled = np.arange(shared.shape[1]) < scaled_inputs
        shared = np.where(is_scaled, a[:, None], 1) * shared
    return x.holding(x.points * x.at_points(a), shared)


def with_every_point(step: T.Transform) -> T.Transform:
    """Return the step as an explanation runs it: in one frame, and leaving no point out."""
    if isinstance(step, T.PrincipalAxes):
        return replace(step, frames=1, points=None)
    if isinstance(step, T.Neighbourhoods):
        return replace(step, points=None)
    return step


def _shape_source(x: T.Clouds) -> Array:
    """Return each channel's share in an input that describes the shape. The coordinates share it equally."""
    shares = np.zeros(len(x.names))
    shares[x.spatial] = 1 / max(len(x.spatial), 1)
    return shares


def _sources_of_set_inputs(pipeline: T.Compose, x: T.Clouds) -> Array:
    """Return each channel's share in the size and in the position that the net is told, as (inputs, channels)."""
    channels = len(x.names)
    sphere = pipeline.find(T.UnitSphere)  # Its flags say whether the net is told the size and the position.
    sources = []
    if sphere and sphere.size:
        sources.append(_shape_source(x))
    if sphere and sphere.position:
        sources.extend(np.eye(channels)[x.spatial])
    return np.reshape(sources, (-1, channels))


def _sources_of_point_inputs(pipeline: T.Compose, x: T.Clouds) -> Array:
    """Return each of the cloud's channels' share in each of the net's inputs at a point, as (inputs, channels)."""
    own = np.eye(len(x.names))
    if axes := pipeline.find(T.PrincipalAxes):  # A turned axis is a mixture of those that turn.
        turning = [channel for name, channel in zip("xyz", x.spatial, strict=False) if name != axes.up]
        own[turning] = own[turning].mean(axis=0)

    # An input that a step adds is put down to the shape or, where there is none, to all channels alike.
    usual_source = _shape_source(x) if x.spatial else own.mean(axis=0)
    prepared_inputs = len(x.points)
    added_inputs = pipeline.channels - x.channels
    sources = np.tile(usual_source, (prepared_inputs + added_inputs, 1))
    sources[: len(own)] = own
    if neighbourhoods := pipeline.find(T.Neighbourhoods):  # This step knows where its inputs come from.
        known = neighbourhoods.sources(x)
        sources[prepared_inputs : prepared_inputs + len(known)] = known
    return sources


def _gradient(predictor: Predictor, x: Sets, weights: Array) -> Sets:
    """Return df/dx for each of these sets. `weights` has a row for each point, or one for all the sets."""
    model = predictor.model
    settings = predictor.settings
    blend = model.blend

    def answer(x: Sets) -> Array:
        output = predictor.net(x)
        if model.task.per_point:
            output = output.broadcast().points.T
        total = (1 - blend.weight) * (output * cast_like(x, weights)).sum()
        if blend.weight:
            total = total + blend.weight * _baseline_tangent(model, x, weights)
        return total / blend.temperature

    _, gradient = value_and_grad(answer, settings.engine)(x.astype(settings.dtype).to(settings.backend))
    on_host: Sets = gradient.to("numpy")
    return on_host


def _baseline_tangent(model: Model, x: Sets, weights: Array) -> Array:
    """Return a number that has the gradient of the baseline's answer at x.

    Only the baseline's summary can be traced. So its regression is replaced by a linear function with the same slopes.
    """
    baseline = model.baselines[0]
    if isinstance(baseline, Baseline):
        features = baseline.summary(x)
        regression = baseline.ridge
    else:
        features = baseline.summary(x, model.pipeline)
        regression = baseline.kernel
    slopes = regression.gradient(to_numpy(untraced(features)), weights)
    return (features * cast_like(x, slopes)).sum()


def last_features(model: Model, settings: Settings, data: Examples) -> Array:
    """Return what the net's last layer sees of each set. For a segmenter, that is the mean over the set's points."""
    stream = Predictor(replace(model, net=without_head(model.net)), settings).outputs(data)
    if not model.task.per_point:
        return collect(stream, len(data))[:, 0]
    sums: Array = 0  # It becomes (features, sets), once the first outputs show how many features there are.
    for rows, outputs in stream:
        sets = sets_of_points(data, rows)
        features = outputs[:, 0].T
        sums += np.array([np.bincount(sets, feature, len(data)) for feature in features])
    return (sums / sizes_of(data.clouds)).T


def without_head(net: Module) -> Module:
    """Return the net up to its last layer."""
    if isinstance(net, Sequential) and len(net.layers) > 1:
        return Sequential(*net.layers[:-1])
    if not hasattr(net, "head"):
        raise MinstatsError("to leave out its last layer, the net must be a Sequential or have that layer as `head`")
    body = copy.copy(net)
    vars(body)["head"] = Sequential()
    return body
