import numpy as np
import pytest
from hypothesis import given, settings

import minstats as ms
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
        (lambda: ms.Sets.of([np.ones((2, 3))]).to("torch"), "unknown backend"),
    ],
)
def test_bad_input_is_refused(make, message):
    with pytest.raises(ms.MinstatsError, match=message):
        make()
