"""On arrays that are large enough for the replacements, ordinary array code gives what the textbook engine gives."""

import gc

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import minstats as ms
from minstats.core.replacements import using

ROWS = (5, 911, 30)  # More numbers than one block has, and rows that make no whole number of slabs.
PICKS = np.random.default_rng(0).integers(-911, 911, size=(5, 300, 4))  # With repeats, and from the end too.
SETS = np.arange(5)[:, None, None]


def through(layer, x, **parameters):
    """A layer's output in training, with these arrays as its parameters."""
    layer = layer.astype(x.dtype)
    vars(layer).update(parameters)
    return layer(x, training=True)


def linear(x, weight, bias=None):
    return through(ms.Linear(*weight.shape, rng=np.random.default_rng(0)), x, weight=weight, bias=bias)


def layer_norm(x, scale, shift):
    return through(ms.LayerNorm(len(scale)), x, scale=scale, shift=shift)


def batch_norm(x, scale, shift):
    return through(ms.BatchNorm(len(scale)), x, scale=scale, shift=shift)


# A function, and the shapes of its arguments.
PROGRAMS = {
    "same shapes": (lambda a, b: (a + b) * (a - b) / (2 + b**2), [ROWS, ROWS]),
    "numbers": (lambda a: (1 - a) * 0.5 / np.float32(3) + 2 / (a * a + 1), [ROWS]),
    "a row and a column": (lambda x, row, column: (x - row) * column, [ROWS, (30,), (911, 1)]),
    "all pairs": (lambda a, b: ((a[:, :, None] - b[:, None]) ** 2).sum(axis=-1), [(2, 150, 3), (2, 170, 3)]),
    "a mask": (lambda x: x * (x > 0) + x * np.arange(30, dtype="int8"), [ROWS]),
    "transposed operands": (lambda a, b: a.T * b.T + a.T, [ROWS, ROWS]),
    "sigmoid": (lambda x: ms.sigmoid(20 * x), [ROWS]),
    **{
        f"{name} along {axis}": (lambda x, name=name, axis=axis: getattr(x, name)(axis), [ROWS])
        for name in ("sum", "max", "min")
        for axis in (0, 1, -1, (0, 2), (1, 2), None)
    },
    "mean of a slice": (lambda x: x[:, ::2, 3:20].mean(axis=1, keepdims=True), [ROWS]),
    "max of long rows": (lambda x: x.max(axis=1, keepdims=True), [(700, 200)]),
    "max with ties": (lambda x: ms.relu(x - 1).max(axis=1) + x.clip(0, 0.1).min(axis=1), [(300, 8, 60)]),
    "linear": (linear, [ROWS, (30, 20), (20,)]),
    "linear without a bias": (linear, [ROWS, (30, 1)]),
    "linear from one channel": (linear, [(5000, 1), (1, 40), (40,)]),
    "wide linear": (linear, [(700, 200), (200, 100), (100,)]),
    "linear and a sum": (lambda x, weight: linear(x[..., 5:], weight).sum(axis=1), [ROWS, (25, 40)]),
    "rows times a matrix": (lambda a, b: a @ b, [ROWS, (30, 7)]),
    "rows times a vector": (lambda a, b: a @ b, [ROWS, (30,)]),
    "stacks of matrices": (lambda a, b: a @ b.swapaxes(1, 2), [ROWS, (5, 40, 30)]),
    "a stack that is broadcast": (lambda a, b: a @ b, [ROWS, (1, 30, 4)]),
    "rows of each set": (lambda x: x[SETS, PICKS], [ROWS]),
    "the same rows of all sets": (lambda x: x[:, PICKS[0]], [ROWS]),
    "single numbers": (lambda x: x[SETS, PICKS, PICKS % 30], [ROWS]),
    "arrays around a slice": (lambda x: x[PICKS % 5, 1:4, PICKS % 30], [ROWS]),
    "softmax of short rows": (ms.softmax, [ROWS]),
    "softmax with a mask": (lambda x: ms.softmax(np.where(np.arange(200) < 150, 9 * x, -np.inf)), [(700, 200)]),
    "layer norm": (layer_norm, [ROWS, (30,), (30,)]),
    "batch norm": (batch_norm, [ROWS, (30,), (30,)]),
    "norms and a sum": (lambda x, a, b: (batch_norm(x, a, b) + layer_norm(x, a, b)).sum(axis=1), [ROWS, (30,), (30,)]),
}
each_program = pytest.mark.parametrize("name", PROGRAMS)


def value_and_gradients(name, dtype, engine="explicit"):
    function, shapes = PROGRAMS[name]
    rng = np.random.default_rng(0)
    arrays = {str(i): rng.standard_normal(shape, "float32").astype(dtype) for i, shape in enumerate(shapes)}

    def loss_of(arrays):
        y = function(*arrays.values())
        return (y * rng.standard_normal(y.shape, "float32")).sum(), y

    (_, value), gradients = ms.value_and_grad(loss_of, engine)(arrays)
    return [value, *gradients.values()]


@each_program
@pytest.mark.parametrize(("dtype", "rounding"), [("float64", 1e-13), ("float32", 2e-5)])
def test_values_and_gradients_are_the_textbooks(name, dtype, rounding):
    """The textbook works in float64 on the same numbers, since in float32 its long sums round more than ours."""
    found, expected = value_and_gradients(name, dtype), value_and_gradients(name, "float64", "textbook")
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(a, b.astype(dtype), rtol=0, atol=rounding * abs(b).max(), strict=True)


@each_program
def test_the_number_of_threads_changes_no_bit(name):
    results = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            results.append([array.tobytes() for array in value_and_gradients(name, "float32")])
    assert results[0] == results[1]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_sigmoid_and_its_slope_keep_their_digits_in_both_tails(dtype):
    x = np.r_[-np.inf, -1e30, np.linspace(-80, 80, 101), 1e30, np.inf].astype(dtype)
    found, expected = (
        ms.value_and_grad(lambda x: (ms.sigmoid(x).sum(), ms.sigmoid(x)), engine)(x)
        for engine in ("explicit", "textbook")
    )
    np.testing.assert_allclose(found[0][1], expected[0][1], rtol=1e-6)
    np.testing.assert_allclose(found[1], expected[1], rtol=1e-6)


@pytest.mark.parametrize("shape", [(50, 10, 20), (50, 100, 1), (500, 10, 1), (5, 10, 200)])
@pytest.mark.parametrize("name", ["sum", "max", "min"])
def test_a_nan_reaches_only_its_own_result(name, shape):
    x = np.random.default_rng(0).normal(size=shape)
    x[2, 3, 0] = np.nan
    (_, found), _ = ms.value_and_grad(lambda x: (x.sum(), getattr(x, name)(axis=1)))(x)
    np.testing.assert_allclose(found, getattr(x, name)(axis=1), atol=1e-12)


def test_an_index_out_of_range_is_still_an_error():
    with pytest.raises(IndexError):
        ms.value_and_grad(lambda x: x[SETS, PICKS + 1].sum())(np.ones((5, 900, 30)))


def clouds():
    rng = np.random.default_rng(0)
    scattered = rng.normal(size=(200, 3))
    return {
        "scattered": scattered,
        "grid": rng.integers(5, size=(200, 3)) / 8,
        "one place": np.ones((20, 3)),
        "far from its first point": np.vstack([[-1e9, 0, 0], scattered]),
        "tiny": scattered * 1e-30,
        "many channels": rng.normal(size=(100, 64)),
        "fewer points than neighbours": scattered[:5],
    }


@pytest.mark.parametrize("name", clouds())
def test_the_searches_choose_the_textbooks_points(name):
    cloud = clouds()[name]

    def chosen():
        among = ms.nearest_neighbours(cloud[::3] * 1.5, 8, among=cloud)
        return ms.nearest_neighbours(cloud, 8), among, ms.farthest_points(cloud, 30)

    with using({}):
        expected = chosen()
    for a, b in zip(chosen(), expected, strict=True):
        np.testing.assert_array_equal(a, b)


@pytest.mark.parametrize("was_enabled", [True, False])
def test_the_garbage_collector_is_left_as_it_was_found(was_enabled):
    if not was_enabled:
        gc.disable()
    try:
        with pytest.raises(ZeroDivisionError):
            ms.value_and_grad(lambda x: 1 // 0)(np.ones(1))
        assert gc.isenabled() == was_enabled
    finally:
        gc.enable()
