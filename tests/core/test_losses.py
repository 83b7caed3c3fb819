import numpy as np
import pytest
import scipy.special

import minstats as ms

each_engine = pytest.mark.parametrize("engine", ["explicit", "textbook", "autograd"])


@each_engine
@pytest.mark.parametrize("smoothing", [0.0, 0.1])
@pytest.mark.parametrize(("rows", "size"), [(1, 1), (5, 1), (5, 1e4), (40_000, 1)])
def test_cross_entropy_matches_scipy(engine, smoothing, rows, size):
    rng = np.random.default_rng(0)
    scores, labels = size * rng.normal(size=(rows, 4)), rng.integers(4, size=rows)
    target = (1 - smoothing) * np.eye(4)[labels] + smoothing / 4
    loss, gradient = ms.value_and_grad(ms.cross_entropy, engine)(scores, labels, smoothing)
    np.testing.assert_allclose(loss, -(target * scipy.special.log_softmax(scores, axis=1)).sum() / rows)
    np.testing.assert_allclose(gradient * rows, scipy.special.softmax(scores, axis=1) - target, atol=1e-14)
    np.testing.assert_allclose(ms.softmax(scores), scipy.special.softmax(scores, axis=1), atol=1e-15)


@each_engine
def test_mean_squared_error_on_paper(engine):
    loss, gradient = ms.value_and_grad(ms.mean_squared_error, engine)(np.array([[1.0], [4.0]]), [0, 1])
    assert loss == 5
    assert gradient.tolist() == [[1], [3]]


@each_engine
def test_on_sets_every_point_counts_alike(engine):
    rng = np.random.default_rng(0)
    clouds = [rng.normal(size=(n, 3)) for n in (1, 6)]
    for loss, targets in [
        (ms.cross_entropy, [rng.integers(3, size=len(x)) for x in clouds]),
        (ms.mean_squared_error, [rng.normal(size=x.shape) for x in clouds]),
    ]:
        value, gradient = ms.value_and_grad(loss, engine)(ms.Sets.of(clouds), targets)
        expected, by_rows = ms.value_and_grad(loss, engine)(np.concatenate(clouds), np.concatenate(targets))
        np.testing.assert_allclose(value, expected)
        np.testing.assert_allclose(gradient.points.T, by_rows)


@pytest.mark.parametrize(
    ("loss", "output", "targets", "message"),
    [
        (ms.cross_entropy, np.zeros((2, 3)), [0, 3], "0 to 2"),
        (ms.cross_entropy, np.zeros((2, 3)), [-1, 0], "0 to 2"),
        (ms.cross_entropy, np.zeros((2, 3)), [0.0, 1.0], "whole-number"),
        (ms.cross_entropy, np.zeros((2, 3)), [0], "needs 2"),
        (ms.cross_entropy, ms.Sets.of([np.zeros((1, 2)), np.zeros((2, 2))]), [[0, 0], [0]], "each of its points"),
        (ms.mean_squared_error, np.zeros((3, 3)), np.zeros(3), "cannot be compared"),
        (ms.mean_squared_error, np.zeros((3, 2)), np.zeros((2, 3)), "cannot be compared"),
    ],
)
def test_targets_that_do_not_fit_are_refused(loss, output, targets, message):
    with pytest.raises(ms.MinstatsError, match=message):
        loss(output, targets)
