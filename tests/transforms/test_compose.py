"""What a pipeline is given: its steps, data frames, channel names and categories."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import minstats as ms
from minstats import transforms as T
from minstats.data.columns.channels import canonical
from minstats.estimators.choosing.pipelines import AUGMENTATIONS

CLOUDS = np.random.default_rng(0).normal(size=(4, 30, 4)) * [1, 2, 3, 50]
NAMES = ["x", "y", "z", "heat"]


def frames(order, kind=pd.DataFrame):
    columns = [dict(zip(NAMES, cloud.T, strict=True)) | {"other": np.zeros(30)} for cloud in CLOUDS]
    return [kind({name: own[name.lower()] for name in order}) for own in columns]


def new_pipeline():
    return T.Compose([T.UnitSphere(), T.Standardize()])


@pytest.mark.parametrize("name", AUGMENTATIONS)
def test_an_augmentation_among_the_steps_is_sent_to_augment(name):
    with pytest.raises(ms.MinstatsError, match=r"is an augmentation.*augment=\["):
        T.Compose([T.UnitSphere(), T.Compose([AUGMENTATIONS[name]("z")])]).fit(CLOUDS)


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frames_are_matched_by_name_in_fitting_in_calling_and_in_batches(kind):
    expected = new_pipeline().fit(CLOUDS)(CLOUDS).points
    mixed = frames(NAMES, kind)[:2] + frames(["heat", "other", "Z", "X", "Y"], kind)[2:]
    for pipeline in (
        new_pipeline().fit(mixed),
        new_pipeline().fit(mixed[::-1], NAMES),
        new_pipeline().fit(CLOUDS, NAMES),
    ):
        np.testing.assert_allclose(pipeline(mixed).points, expected, atol=1e-6)
        found, wanted = (next(iter(ms.Batches(clouds, np.arange(4), pipeline)))[0] for clouds in (mixed, CLOUDS))
        np.testing.assert_array_equal(found.points, wanted.points)


def test_a_frames_coordinates_are_x_y_and_z_or_else_its_first_columns():
    assert new_pipeline().fit(frames(["heat", "x", "y", "z"])).spatial == [1, 2, 3]
    assert new_pipeline().fit([pd.DataFrame(cloud, columns=list("abcd")) for cloud in CLOUDS]).spatial == [0, 1, 2]


def test_without_names_on_one_side_frames_go_by_position():
    named, unnamed = new_pipeline().fit(CLOUDS, NAMES), new_pipeline().fit(CLOUDS)
    np.testing.assert_array_equal(named([pd.DataFrame(cloud) for cloud in CLOUDS]).points, named(CLOUDS).points)
    np.testing.assert_array_equal(unnamed(frames(NAMES)).points, unnamed(CLOUDS).points)


def test_a_frame_that_lacks_a_channel_is_refused():
    with pytest.raises(ms.MinstatsError, match="set 0: needs one column heat"):
        new_pipeline().fit(CLOUDS, NAMES)(frames(["x", "y", "z", "other"]))


@pytest.mark.parametrize("spelling", ["n{}", "N{}", "normal_{}", "Normal {}", "scalar_N{}", "normal_{} (m)"])
def test_normals_turn_with_the_cloud_under_every_name_that_files_give_them(spelling):
    names = [*"xyz", *map(spelling.format, "xyz")]
    assert canonical(names)[3:] == ["nx", "ny", "nz"]
    half = CLOUDS[0, :, :3]
    cloud = np.tile(np.vstack([half, -half]), 2)  # About its centre, each normal equals its point.
    x = T.Compose().fit([cloud], names)([pd.DataFrame(cloud, columns=names)])
    turned = T.RandomRotate().apply(x, np.random.default_rng(0)).clouds()[0]
    assert not np.allclose(turned, cloud)
    np.testing.assert_allclose(turned[:, 3:], turned[:, :3], atol=1e-12)


def test_known_categories_get_a_channel_though_no_cloud_has_them():
    pipeline = T.Compose().fit(CLOUDS, categories=list("aacc"), known_categories=["b"])
    assert pipeline(CLOUDS[:1], ["b"]).shared.tolist() == [[0, 1, 0]]


def test_fitting_again_equals_fitting_afresh():
    def every_step_that_learns():
        steps = [T.MissingReturns(), T.Strays(), T.LogScale(), T.WithinCategory(), T.Count(), T.UnitSphere(size=True)]
        return T.Compose([*steps, T.RarePoints(16), T.PrincipalAxes(), T.Neighbourhoods(4), T.Standardize()])

    rng = np.random.default_rng(1)
    kinds = np.eye(2)[rng.integers(2, size=(4, 200))]
    heavy_tailed = np.exp(3 * rng.normal(size=(4, 200, 1)) + 9 * kinds[..., :1])
    other = np.concatenate([rng.normal(size=(4, 200, 3)), heavy_tailed, kinds], axis=-1)
    used = every_step_that_learns().fit(other, [*NAMES, "kind=a", "kind=b"], list("aabb"))
    for categories in (list("ccdd"), None):
        fresh = every_step_that_learns().fit(CLOUDS, NAMES, categories)
        used.fit(CLOUDS, NAMES, categories)
        assert (used.categories, used.channels) == (fresh.categories, fresh.channels)
        np.testing.assert_equal(used(CLOUDS, categories).clouds(), fresh(CLOUDS, categories).clouds())
