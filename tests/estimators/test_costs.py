"""Wide tables cost what their numbers do, and a prediction does no work twice."""

import threading
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

import minstats as ms
from minstats import transforms as T
from minstats.estimators.baseline import simple_model as baseline
from minstats.training import batches
from minstats.transforms import sampling
from minstats.transforms.sampling import CHUNK, SAMPLE_NUMBERS, USUAL_CHANNELS, affordable_points, chunks


@pytest.mark.parametrize("channels", [1, 32, 100, 2000])
def test_chunks_and_samples_are_bounded_in_numbers(channels):
    sizes = np.random.default_rng(0).integers(1, 3000, 200)
    parts = chunks(sizes, channels)
    assert np.concatenate(parts).tolist() == list(range(200))
    assert max(sizes[part[:-1]].sum() for part in parts) * channels < CHUNK * USUAL_CHANNELS
    numbers = np.minimum(sizes, affordable_points(sizes, channels, 4096)).sum() * channels
    assert min(sizes.sum() * channels, SAMPLE_NUMBERS * 3 // 4) <= numbers <= SAMPLE_NUMBERS


def test_a_wide_table_needs_a_few_times_its_own_memory(monkeypatch):
    """The fixed budgets are cut down with the table, so that the test is quick."""
    monkeypatch.setattr(sampling, "SAMPLE_NUMBERS", SAMPLE_NUMBERS // 8)
    monkeypatch.setattr(batches, "VIEW_POINTS", batches.VIEW_POINTS // 8)
    monkeypatch.setattr(baseline, "ENOUGH_BASELINE_SAMPLES", 200)
    clouds = np.random.default_rng(0).standard_normal((100, 200, 400), np.float32)
    tracemalloc.start()
    try:
        with threadpool_limits(1):
            ms.SetClassifier(epochs=1, width=8).fit(clouds, np.arange(100) % 2, channels=[f"m{c}" for c in range(400)])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * clouds.nbytes


def test_a_model_file_does_not_grow_as_categories_times_measurements(tmp_path):
    rng, labels = np.random.default_rng(0), np.arange(40) % 2
    means = rng.normal(0, 3, (100, 100))
    kinds = rng.integers(100, size=(40, 60))
    frames = [pd.DataFrame(rng.normal(means[own])).add_prefix("m").assign(kind=[f"k{i}" for i in own]) for own in kinds]
    model = ms.SetClassifier(epochs=1, width=8).fit(frames, labels)
    assert len(model.pipeline_.find(T.WithinCategory).levels) == 100
    model.save(tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 1e6


@pytest.mark.parametrize("size", [20, 50, 77, 128])
def test_the_frames_of_a_prediction_share_out_all_the_points(size):
    cloud = np.random.default_rng(0).exponential([1, 2, 3], (size, 3))
    axes = T.PrincipalAxes(points=32)
    pipeline = T.Compose([T.Sort(), axes, T.Neighbourhoods(4)]).fit([cloud])
    frames = list(pipeline.variants(pipeline.pack([cloud])))
    assert [len(x.rows) for x in frames] == [min(size, 32)] * 4
    assert set(np.concatenate([x.rows for x in frames])) == set(range(size))

    # A point's neighbours are still found among all the points.
    whole = pipeline.with_steps([T.Sort(), replace(axes, points=None), pipeline.steps[-1]])
    for x, every_point in zip(frames, whole.variants(pipeline.pack([cloud])), strict=True):
        assert np.allclose(x.points, every_point.points[:, every_point.rows.argsort()[x.rows]], atol=1e-5)


def test_a_users_step_runs_on_one_thread():
    seen = []

    class Watching(T.Transform):
        def apply(self, x, rng=None):
            seen.append(threading.get_ident())
            return T.Sort().apply(x)

    clouds = np.random.default_rng(0).normal(size=(8, CHUNK, 3))
    pipeline = T.Compose([Watching()]).fit(clouds[:1])
    with threadpool_limits(3):
        assert len(list(pipeline.in_chunks(clouds))) == 8
    assert set(seen) == {threading.get_ident()}


@pytest.mark.parametrize(("rare_points", "described"), [("sample", 64), ("whole", 256)])
def test_a_shape_is_judged_by_four_samples_unless_every_point_matters(rare_points, described):
    clouds = np.random.default_rng(0).uniform(size=(8, 256, 3))
    model = ms.SetClassifier(epochs=1, width=2, kind="shapes", orientation="keep", points=16, rare_points=rare_points)
    pipeline = model.fit(clouds, np.arange(8) % 2).pipeline_
    rows = np.concatenate([x.rows for x in pipeline.variants(pipeline.pack(clouds[:1]))])
    assert len(rows) == len(set(rows)) == described
    assert model.explain(clouds[:1])[0].any(axis=1).all()
