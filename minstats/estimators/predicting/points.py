"""Running a segmenter on every point, in bounded memory.

A small cloud is seen whole. A large one is labelled in parts, and a scene in overlapping tiles.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from minstats import transforms as T
from minstats.core.backend import Array
from minstats.errors import MinstatsError
from minstats.estimators.inputs.examples import Examples, sizes_of
from minstats.estimators.predicting.runner import Outputs, Runner, Stream, collect
from minstats.estimators.tasks.scenes import blended
from minstats.transforms.sampling import random_parts


def outputs_of_points(runner: Runner, data: Examples) -> Stream:
    """Yield the outputs of all the points, whose rows count on from one cloud to the next."""
    starts = np.cumsum([0, *sizes_of(data.clouds)])
    untiled = np.flatnonzero(data.tiles == 0)
    if len(untiled):
        for sets, rows, outputs in _of_clouds(runner, data.take(untiled)):
            yield starts[untiled[sets]] + rows, outputs

    models = 1 + len(runner.baselines) + len(runner.stored_baselines)
    for i in np.flatnonzero(data.tiles):
        x, y = (data.clouds[i][:, axis] for axis in runner.pipeline.spatial[:2])
        of_tiles = partial(_of_tiles, runner, data.take([i]))
        for rows, outputs in blended(x, y, data.tiles[i], of_tiles):
            yield starts[i] + rows, outputs.reshape(len(rows), models, -1)


def _of_tiles(runner: Runner, scene: Examples, rows_by_tile: list[Array]) -> list[Array]:
    """Return the outputs of each of these tiles of one scene, with those of all the models side by side."""
    (cloud,) = scene.clouds
    tiles = scene.take([0] * len(rows_by_tile)).with_clouds([cloud[rows] for rows in rows_by_tile])
    *boundaries, count = tiles.counts.cumsum()
    outputs = collect(outputs_of_points(runner, tiles), count)
    return np.split(outputs.reshape(count, -1), boundaries)


def _of_clouds(runner: Runner, data: Examples) -> Iterator[tuple[Array, Array, Array]]:
    """Yield, for some points at a time, the cloud that each is in, its row there, and its outputs."""
    once = runner.pipeline.once.without(T.RarePoints)
    for x in once.keeping_outliers().in_chunks(data.clouds, data.categories):
        given_sizes = [len(data.clouds[i]) for i in x.source]
        if (x.sizes != given_sizes).any():
            raise MinstatsError("a segmenter labels every point, so a step of your own must not drop any")

        # A cloud is taken in parts if it is large, or if the statistics must not see some of its points.
        is_whole = x.sizes <= _sample_size(runner)  # The loop clears this for a cloud whose outliers are dropped.
        has_outliers = x.count(x.inlier) < x.sizes
        for i in np.flatnonzero(~is_whole | has_outliers):
            cloud = x if len(x) == 1 else x.select(np.array([i]))  # A large cloud comes alone, and is not copied.
            seen_rows = cloud.rows
            if has_outliers[i]:  # Cleaning it as in training shows whether its outliers are dropped.
                given = data.take(cloud.source)
                seen_rows = next(once.in_chunks(given.clouds, given.categories)).rows
                if len(seen_rows) < len(cloud.rows):
                    is_whole[i] = False
            if not is_whole[i]:
                for rows, outputs in _in_parts(runner, cloud, seen_rows):
                    yield x.source[i], rows, outputs

        if is_whole.any():
            whole = x.select(np.flatnonzero(is_whole))
            frames = _frames(runner, whole)
            outputs = _mean_over_frames(runner, [runner.outputs_on] * len(frames), frames)
            yield whole.source[whole.layout.owner], whole.rows, outputs


def _in_parts(runner: Runner, cloud: T.Clouds, seen_rows: Array) -> Stream:
    """Yield the outputs on random parts of the rows that the statistics see of one cloud, and then on its outliers."""
    limits = runner.model.large_clouds
    is_seen = np.isin(cloud.rows, seen_rows, kind="table")
    frames = _frames(runner, cloud)
    if runner.is_built_in:  # Points interact only through the statistics, so with those held, any part will do.
        functions = [runner.with_statistics_of(_sample(runner, frame.where(is_seen))) for frame in frames]
        part_size = limits.piece
    else:
        functions = [runner.outputs_on] * len(frames)
        part_size = runner.points or limits.whole

    def outputs_at(columns: Array) -> Array:
        only_set = np.array([0])
        sizes = np.array([len(columns)])
        part_by_frame = [frame.take(columns, only_set, sizes) for frame in frames]
        return _mean_over_frames(runner, functions, part_by_frame)

    parts = random_parts(np.flatnonzero(is_seen), part_size)
    for columns in parts:
        yield cloud.rows[columns], outputs_at(columns)
    for outliers in random_parts(np.flatnonzero(~is_seen), part_size):
        in_company = outputs_at(np.concatenate([outliers, parts[0]]))  # Alone, they would not look like the cloud.
        yield cloud.rows[outliers], in_company[: len(outliers)]


def _sample_size(runner: Runner) -> int:
    """Return the most points of a cloud that the statistics see."""
    return runner.points or runner.model.large_clouds.sample


def _sample(runner: Runner, frame: T.Clouds) -> T.Clouds:
    """Return the net's input for the sample that gives a large cloud its statistics."""
    size = _sample_size(runner)
    if rare_points := runner.pipeline.find(T.RarePoints):
        frame = replace(rare_points, points=size).apply(frame)
    return _net_input(runner, T.Sample(size).apply(frame))


def _frames(runner: Runner, x: T.Clouds) -> list[T.Clouds]:
    """Return the clouds, with all their points, in each frame of their principal axes, or else as they are."""
    axes = runner.pipeline.repeated.find(T.PrincipalAxes)
    if not axes:
        return [x]
    return list(replace(axes, points=None).variants(x))


def _net_input(runner: Runner, frame: T.Clouds) -> T.Clouds:
    return runner.pipeline.repeated.without(T.Sample, T.PrincipalAxes).apply(frame)


def _mean_over_frames(runner: Runner, functions: list[Outputs], frames: list[T.Clouds]) -> Array:
    """Return the mean of the outputs, with a function for each frame. A stored baseline knows only the first frame."""
    inputs = [_net_input(runner, frame) for frame in frames]
    mean = np.mean([outputs_on(x) for outputs_on, x in zip(functions, inputs, strict=True)], axis=0)
    stored = [baseline(frames[0], runner.pipeline, inputs[0])[:, None] for baseline in runner.stored_baselines]
    return np.hstack([mean, *stored], dtype=runner.settings.dtype)
