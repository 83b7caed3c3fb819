import time

import numpy as np
import pytest
from hypothesis import given, settings

import minstats as ms
from minstats.core.gradients import ENGINES
from minstats.testing import batches


@settings(max_examples=25)
@given(batches())
def test_packing_copies_the_points_and_gives_them_back(clouds):
    x = ms.Sets.of(clouds)
    assert (len(x), x.channels, x.dtype) == (len(clouds), 3, clouds[0].dtype)
    assert x.points.shape == (3, sum(x.sizes))
    for before, after in zip(clouds, x.clouds(), strict=True):
        np.testing.assert_array_equal(before, after)
        assert not np.shares_memory(before, after)


@pytest.mark.parametrize(
    ("given", "asked", "expected"),
    [("f8", None, "f8"), ("f4", None, "f4"), ("f2", None, "f4"), ("i8", None, "f4"), ("f8", "float32", "f4")],
)
def test_dtype(given, asked, expected):
    x = ms.Sets.of(np.ones((2, 3, 4), given), shared=np.ones((2, 1)), dtype=asked)
    assert x.dtype == x.shared.dtype == expected


def test_shared_channels_come_last_at_every_point():
    x = ms.Sets.of([[[1]], [[2], [3]]], shared=[[7], [8]])
    assert [cloud.tolist() for cloud in x.clouds()] == [[[1, 7]], [[2, 8], [3, 8]]]
    assert x.join(x.map(lambda a: -a)).clouds()[0].tolist() == [[1, -1, 7, -7]]


@pytest.mark.parametrize("own", [1, 2, 3])
def test_adding_sets_that_are_split_differently(own):
    table = np.array([[1.0, 2, 3], [4, 5, 6]])
    clouds = [np.tile(row, (n, 1)) for row, n in zip(table, (1, 3), strict=True)]
    a = ms.Sets.of([x[:, :2] for x in clouds], shared=table[:, 2:])
    b = ms.Sets.of([10 * x[:, :own] for x in clouds], shared=10 * table[:, own:] if own < 3 else None)
    np.testing.assert_array_equal(np.concatenate((a + b).clouds()), 11 * np.concatenate(clouds))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ms.Sets.of([]), "at least one set"),
        (lambda: ms.Sets.of([np.ones((2, 3)), np.ones((0, 3))]), "set 1 has no points"),
        (lambda: ms.Sets.of([np.ones((2, 3)), np.ones((2, 4))]), "set 1 has 4 channels"),
        (lambda: ms.Sets.of(np.ones((5, 3))), r"\(points, channels\)"),
        (lambda: ms.Sets.of([[["a"]]]), "numbers"),
        (lambda: ms.Sets.of([np.ones((2, 3))], dtype="float16"), "float32 or float64"),
        (lambda: ms.Sets.of([np.ones((2, 3))], shared=np.ones((2, 1))), "shared must be"),
        (lambda: ms.Sets.of([np.ones((2, 3))]) + ms.Sets.of(np.ones((2, 1, 3))), "different sizes"),
        (lambda: ms.Sets.of([np.ones((2, 3))]) + ms.Sets.of([np.ones((2, 1))]), "3 and 1 channels"),
        (lambda: ms.Sets.of(np.ones((0, 2, 3))), "at least one set"),
        (lambda: ms.Sets.of(np.full((1, 2, 3), "a")), "numbers"),
        (lambda: ms.Sets.of(np.ones((2, 1, 3)), mask=[[1], [0]]), "set 1 has no points"),
        (lambda: ms.Sets.of(np.ones((2, 1, 3)), mask=[[1, 1]]), "mask must be shaped"),
        (lambda: ms.Sets.of(np.ones((1, 2, 3)), mask=[[0, -np.inf]]), "true or 1"),
        (lambda: ms.Sets.of([np.ones((2, 3))], mask=[[1, 1]]), "one padded array"),
        (lambda: ms.Sets.of([np.ones((2, 3))]).to("torch"), "unknown backend"),
    ],
)
def test_bad_input_is_refused(make, message):
    with pytest.raises(ms.MinstatsError, match=message):
        make()


@settings(max_examples=25)
@given(batches())
def test_padding_follows_each_sets_points_and_comes_off_again(clouds):
    x = ms.Sets.of(clouds, shared=np.arange(len(clouds))[:, None])
    array, mask = x.padded(fill=np.nan)
    assert (array.shape, array.dtype) == ((len(x), x.sizes.max(), 4), x.dtype)
    assert np.isnan(array[~mask]).all()
    back = ms.Sets.of(array, mask=mask)
    for i, cloud in enumerate(x.clouds()):
        np.testing.assert_array_equal(array[i, : len(cloud)], cloud)
        np.testing.assert_array_equal(back.clouds()[i], cloud)


def test_an_array_is_packed_as_the_list_of_its_clouds_is():
    array = np.random.default_rng(0).normal(size=(3, 4, 2))
    x = ms.Sets.of(array)
    np.testing.assert_array_equal(x.points, ms.Sets.of(list(array)).points)
    assert x.sizes.tolist() == [4, 4, 4]
    assert not np.shares_memory(x.points, array)


@pytest.mark.parametrize("engine", ENGINES)
def test_gradients_pass_into_a_padded_array_and_the_padding_has_none(engine):
    x = ms.Sets.of([np.ones((1, 1)), np.ones((3, 1))], shared=np.ones((2, 1)))
    upstream = np.arange(12.0).reshape(2, 3, 2)
    value, gradient = ms.value_and_grad(lambda x: (x.padded()[0] * upstream).sum(), engine)(x)
    assert value == 0 + 1 + upstream[1].sum()
    assert (gradient.points.tolist(), gradient.shared.tolist()) == ([[0, 6, 8, 10]], [[1], [7 + 9 + 11]])


@pytest.mark.parametrize("engine", ENGINES)
def test_gradients_pass_out_of_a_padded_array_whatever_its_padding_holds(engine):
    array = np.array([[[np.nan], [2], [np.inf]], [[4], [np.nan], [6]]])
    mask = np.isfinite(array[..., 0])
    value, gradient = ms.value_and_grad(lambda a: ms.Pool("mean")(ms.Sets.of(a, mask=mask)).sum(), engine)(array)
    assert (value, gradient[..., 0].tolist()) == (2 + 5, [[0, 1, 0], [0.5, 0, 0.5]])


@pytest.mark.parametrize("engine", ENGINES)
def test_each_of_many_traced_clouds_gets_its_own_gradient(engine):
    clouds = {str(i): np.full((1 + i % 3, 1), float(i)) for i in range(1100)}  # Enough for groups of groups.
    weights = np.concatenate(list(clouds.values())).T
    _, gradients = ms.value_and_grad(lambda clouds: (ms.Sets.of(clouds.values()).points * weights).sum(), engine)(
        clouds
    )
    np.testing.assert_equal(gradients, clouds)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    "unpack", [lambda h: h, list, lambda h: ms.Sets.of(h).clouds()], ids=["array", "list", "clouds"]
)
def test_the_gradient_of_packing_takes_time_linear_in_the_number_of_sets(unpack, engine):
    gradient = ms.value_and_grad(lambda h: ms.Sets.of(unpack(h)).points.sum(), engine)

    def seconds(sets, repeats):
        batch, start = np.ones((sets, 64, 128), "float32"), time.process_time()
        for _ in range(repeats):
            gradient(batch)
        return time.process_time() - start

    # Both do the same work if the time is linear. If it is quadratic, the first does 32 times as much.
    few_large = min(seconds(512, 1) for _ in range(2))
    many_small = min(seconds(16, 32) for _ in range(2))
    assert few_large < 5 * many_small + 0.05  # The addition allows for a coarse clock.
