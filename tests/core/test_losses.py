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


@each_engine
def test_cross_entropy_takes_scores_for_each_point_of_each_set(engine):
    rng = np.random.default_rng(0)
    scores, labels = rng.normal(size=(2, 5, 3)), rng.integers(3, size=(2, 5))
    loss, gradient = ms.value_and_grad(ms.cross_entropy, engine)(scores, labels)
    assert loss == pytest.approx(-(np.eye(3)[labels] * scipy.special.log_softmax(scores, axis=2)).sum() / 10)
    np.testing.assert_allclose(gradient * 10, scipy.special.softmax(scores, axis=2) - np.eye(3)[labels], atol=1e-14)
    with pytest.raises(ms.MinstatsError, match=r"labels shaped \(2, 5\)"):
        ms.cross_entropy(scores, labels.T)


@each_engine
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("target", [0, 0.25, True])
@pytest.mark.parametrize("score", [-1e30, -1000, -30, -1, 0, 2, 30, 1000])
def test_binary_cross_entropy_matches_scipy_at_any_size(score, target, dtype, engine):
    scores = np.full((2, 3), score, dtype)
    loss, gradient = ms.value_and_grad(ms.binary_cross_entropy, engine)(scores, np.full((2, 3), target))
    expected = -target * scipy.special.log_expit(score) - (1 - target) * scipy.special.log_expit(-score)
    assert loss.dtype == dtype
    np.testing.assert_allclose(loss, expected, rtol=1e-6)
    np.testing.assert_allclose(gradient * 6, scipy.special.expit(score) - target, atol=3 * np.finfo(dtype).eps)


def test_binary_cross_entropy_takes_sets_and_checks_its_targets():
    x = ms.Sets.of([np.zeros((2, 1)), np.zeros((1, 1))])
    assert ms.binary_cross_entropy(x, [[0, 1], [1]]) == pytest.approx(np.log(2))
    for targets, message in [([-1, 1, 1], "between 0 and 1"), ([0, 1, np.nan], "between"), ([0, 1], "shaped")]:
        with pytest.raises(ms.MinstatsError, match=message):
            ms.binary_cross_entropy(x, np.array(targets))


@pytest.mark.parametrize("engine", ["explicit", "textbook", "autograd"])
def test_a_certain_and_right_answer_costs_nothing(engine):
    loss, gradient = ms.value_and_grad(ms.binary_cross_entropy, engine)(np.array([-np.inf, np.inf, 0]), [0, 1, 1])
    np.testing.assert_allclose([loss, *gradient], [np.log(2) / 3, 0, 0, -0.5 / 3])


@pytest.mark.parametrize("engine", ["explicit", "textbook", "autograd"])
@pytest.mark.parametrize("form", [lambda x: x, lambda x: ms.Sets.of([x[:1], x[1:]])])
@pytest.mark.parametrize(
    ("loss", "to_targets"),
    [(ms.mean_squared_error, lambda z, t: 2 * (t - z)), (ms.binary_cross_entropy, lambda z, t: -z)],
)
def test_traced_targets_get_a_gradient(loss, to_targets, form, engine):
    z, t = np.random.default_rng(0).random((2, 3, 2))
    value, gradient = ms.value_and_grad(lambda t: loss(form(z), form(t)), engine)(t)
    assert value == pytest.approx(loss(z, t))
    np.testing.assert_allclose(gradient, to_targets(z, t) / t.size)


def test_targets_are_not_rounded_to_an_output_of_whole_numbers():
    assert ms.mean_squared_error(np.array([1, 2]), [1.5, 2.5]) == 0.25


@pytest.mark.parametrize("smoothing", [10, -0.1, np.nan])
def test_smoothing_is_a_share(smoothing):
    with pytest.raises(ms.MinstatsError, match="from 0 to 1"):
        ms.cross_entropy(np.zeros((1, 2)), [0], smoothing)
