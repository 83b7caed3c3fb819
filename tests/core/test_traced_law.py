"""The law of traced programs.

A program's value is what plain NumPy gives on plain arrays, and its gradient agrees with finite differences. Otherwise
there is a clear error. The engines share the traced array, so they are held to NumPy here, and not to one another.
"""

from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import minstats as ms
from tests.core.calls import CALLS
from tests.core.programs import arrays_for, evaluate, weighted_sum

ENGINES = ["explicit", "textbook", "autograd"]
each_engine = pytest.mark.parametrize("engine", ENGINES)
seeds, dtypes = st.integers(0, 99), st.sampled_from(["float32", "float64"])
STEP = 1e-6


def slope(function, arrays, direction):
    """By central differences on plain float64 arrays."""
    up, down = (
        weighted_sum(function({name: x.astype(float) + h * direction[name] for name, x in arrays.items()}))
        for h in (STEP, -STEP)
    )
    return (up - down) / (2 * STEP)


def assert_obeys_the_law(function, arrays, engine):
    """`function` makes an array from a dict of arrays."""

    def loss(arrays):
        y = function(arrays)
        return weighted_sum(y), y

    expected = function(arrays)
    (_, found), gradients = ms.value_and_grad(loss, engine)(arrays)
    tolerance = 2e-4 if arrays["a"].dtype == np.float32 else 1e-6
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)
    for seed in (100, 101):
        direction = arrays_for(seed)
        terms = np.concatenate([(gradients[name] * direction[name]).ravel() for name in arrays])
        assert terms.sum() == pytest.approx(slope(function, arrays, direction), abs=tolerance * (1 + abs(terms).sum()))


@pytest.mark.parametrize("kind", CALLS)
@settings(max_examples=80)
@given(data=st.data(), seed=seeds, dtype=dtypes)
def test_every_form_of_a_call(kind, data, seed, dtype):
    expression = data.draw(CALLS[kind])
    for engine in ENGINES:
        assert_obeys_the_law(lambda arrays: evaluate(expression, arrays), arrays_for(seed, dtype=dtype), engine)


# Each makes some entries of x infinite, NaN or huge. `bad` marks them.
SPOILED = [
    "x + xp.where(bad, -inf, 0).astype(x.dtype)", "xp.where(bad, inf, x)", "xp.where(bad, -inf, x)",
    "x * xp.where(bad, inf, 1).astype(x.dtype)", "x / (~bad).astype(x.dtype)", "xp.log(abs(x) * ~bad)",
    "xp.sqrt(xp.where(bad, -1, 1).astype(x.dtype) * abs(x))", "(x * ~bad) ** -2", "x - 1e20 * bad.astype(x.dtype)",
]  # fmt: skip
ON_EACH_NUMBER = [
    "y", "y * x", "x / y", "xp.exp(-abs(y))", "xp.tanh(y)", "xp.sin(y)", "xp.square(y)", "abs(y) ** 0.5", "ms.relu(y)",
    "ms.leaky_relu(y)", "ms.sigmoid(y)", "ms.gelu(y)", "xp.maximum(y, v)", "y.clip(-1, 1)",
]  # fmt: skip
ALONG_AN_AXIS = ["y @ a.T @ a", "y - y.mean(-1, keepdims=True)", "y * y.std(0)", "ms.softmax(y)", "y - y.max(0)"]


def spoiled(first, second, mask):
    def function(arrays):
        x = arrays["a"]
        names = arrays | {"x": x, "bad": np.arange(12).reshape(3, 4) == 5}
        y = evaluate(second, names | {"y": evaluate(first, names)})
        return np.where(mask, y, 0)

    return function


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@settings(max_examples=200)
@given(st.sampled_from(SPOILED), st.sampled_from(ON_EACH_NUMBER + ALONG_AN_AXIS), seeds, dtypes)
def test_an_infinite_entry_that_the_loss_does_not_use(first, second, seed, dtype):
    """Functions of each number alone must give the gradient. The others may say that it is not finite."""
    exact = arrays_for(seed)
    exact["a"] = np.sign(exact["a"]) * (0.55 + np.tanh(exact["s"][0]) / 4)  # Off the poles at 0 and 1.
    arrays = {name: x.astype(dtype) for name, x in exact.items()}
    everything = spoiled(first, second, True)
    is_used = (abs(everything(arrays)) < 1e6) & (abs(everything(exact)) < 1e6)
    if second == "xp.sin(y)":  # No difference is small enough for the sine of a huge number.
        is_used[1, 1] = False
    for engine in ENGINES:
        try:
            assert_obeys_the_law(spoiled(first, second, is_used), arrays, engine)
        except ms.MinstatsError as error:
            assert "not finite" in str(error)
            assert second in ALONG_AN_AXIS


def softplus(x):
    return np.logaddexp(0, x)


@each_engine
@pytest.mark.parametrize(
    ("traced", "exact"),
    [
        (ms.sigmoid, lambda x: np.exp(-softplus(-x))),
        (lambda x: ms.log(ms.sigmoid(x)), lambda x: -softplus(-x)),
        (lambda x: ms.binary_cross_entropy(x, 0), softplus),
        (lambda x: ms.log(ms.softmax(np.stack([x, 0 * x]))[0]), lambda x: -softplus(-x)),
        (lambda x: ms.cross_entropy(np.stack([x, 0 * x])[None], [0]), lambda x: softplus(-x)),
    ],
)
@settings(max_examples=20)
@given(x=st.floats(-80, -5, width=32))
def test_a_far_tail_keeps_its_digits_in_float32(traced, exact, engine, x):
    value, gradient = ms.value_and_grad(traced, engine)(np.array(x, "float32"))
    assert value.dtype == np.float32
    expected = exact(x), (exact(x + STEP) - exact(x - STEP)) / (2 * STEP)
    np.testing.assert_allclose([value, gradient], expected, rtol=1e-4)


@each_engine
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("far", [np.inf, -np.inf])
@pytest.mark.parametrize(
    "median", [ms.median, lambda x: ms.sort(x)[2], lambda x: ms.statistics([x, x[:3]], "median")[0, 0]]
)
def test_an_infinite_point_does_not_move_the_median(median, far, engine):
    x = np.array([[4.0], [far], [1], [2], [3]])
    value, gradient = ms.value_and_grad(lambda x: median(x).sum(), engine)(x)
    assert value == np.median(x)
    np.testing.assert_array_equal(gradient, x == value)


@each_engine
@pytest.mark.parametrize("k", [0.5, 0.25, np.float32(0.5), [0.5, 0.25]])
def test_the_slope_of_any_root_at_zero_is_zero(k, engine):
    _, gradient = ms.value_and_grad(lambda x: (x**k).sum(), engine)(np.array([[0.0, 0], [1, 1]]))
    np.testing.assert_array_equal(gradient, [[0, 0], np.broadcast_to(k, 2)])


VIEWS = [
    "y", "y.T", "y[1:]", "y[[1, 2]]", "y.reshape(-1)", "y.T.reshape(-1)", "y.ravel()", "y.flatten()", "y.copy()",
    "y.squeeze()", "xp.expand_dims(y, 0)", "y.repeat(1, 0)", "xp.einsum('ij->ji', y)", "y.astype(y.dtype)", "y ** 1",
    "y.clip(-inf)", "y.sum(())", "xp.stack([y])", "xp.concatenate([y])", "xp.broadcast_to(y, (2, 3, 4))",
]  # fmt: skip


@each_engine
@pytest.mark.parametrize("in_an_op", [False, True])
@pytest.mark.parametrize("view", VIEWS)
def test_a_change_in_place_shows_wherever_it_does_in_numpy(view, in_an_op, engine):
    def changing(a):
        y = a * 2
        other = evaluate(view, {"a": a, "y": y})
        y *= a
        return other.sum() * y

    function = ms.Op(changing) if in_an_op else changing
    y = arrays_for(0)["a"]
    other = evaluate(view, {"a": y, "y": y})
    must_work = view == "y" or not (in_an_op or np.shares_memory(other, y))
    with suppress(*[] if must_work else [ms.MinstatsError]):
        assert_obeys_the_law(lambda arrays: function(arrays["a"]), arrays_for(0), engine)


@each_engine
def test_an_op_changes_none_of_its_callers_arrays(engine):
    @ms.Op
    def centred(x, shift):
        shift += 1
        x -= x.mean() + shift
        return x

    shift = np.zeros(4)
    assert_obeys_the_law(lambda arrays: centred(arrays["a"], shift) * arrays["a"], arrays_for(0), engine)
    assert not shift.any()


# What autograd knows and traced arrays do not, in forms for which its rules are right.
IN_AN_OP = [
    "xp.einsum('nc,mc->nm', a, a)", "xp.einsum('...k,k', s, v)", "xp.einsum(a, [0, 1], v, [1], [0])",
    "xp.cumsum(s, -1)",
    "xp.prod(s, axis=1)", "xp.arctan2(a, v)", "xp.logaddexp(column, v)", "abs(a) ** v", "xp.tensordot(s, a, 2)",
    "xp.outer(v, v)", "xp.inner(s, a)", "xp.cross(a[:, :3], a[:, 1:])", "xp.roll(s, 1, -1)", "xp.diff(s, axis=0)",
    "xp.moveaxis(s, 0, -1)", "xp.split(s, 2, -1)[1]", "xp.hstack([a, column])", "xp.array([v, v * v])", "xp.sort(v)",
    "xp.trace(a)", "xp.diag(v)", "xp.triu(a)", "xp.kron(a, column)", "xp.pad(a, 1, 'constant')", "xp.log1p(a * a)",
    "xp.linalg.norm(s, axis=-1)", "xp.linalg.inv(a @ a.T)", "xp.linalg.solve(a @ a.T, column)", "xp.hypot(a, v)",
    "xp.linalg.slogdet(a @ a.T)[1]", "xp.linalg.eigh(a @ a.T)[0]", "xp.linalg.cholesky(a @ a.T)", "xp.dot(s, v)",
    "xp.linalg.svd(a, full_matrices=False)[1]", "xp.abs(xp.fft.fft(v))", "xp.clip(v, xp.zeros((3, 1)), 1)",
    "xp.linalg.norm(s, axis=(-2, -1))", "xp.repeat(s, 2, -2)", "xp.tile(a, 2)",
]  # fmt: skip
# Its rules for these are missing, or wrong in silence.
PERHAPS_IN_AN_OP = [
    "xp.sum(a, where=xp.eye(3, 4) > 0)", "xp.mean(a, where=xp.eye(3, 4) > 0)", "xp.max(a, 0, initial=0.5)",
    "xp.cross(a[:, :3], v[:3])", "xp.diag(a)", "xp.triu(v)", "xp.diagonal(s)", "xp.roll(a, (1, 2), (0, 1))",
    "xp.einsum('ii', a[:, :3])", "xp.einsum('jk,jk->j', column, a)", "xp.kron(s, s)", "xp.kron(v, a)",
    "xp.rot90(s, 1, (1, 2))",
    "xp.linalg.norm(a, inf, -1)", "xp.linalg.norm(a, 2)", "xp.linalg.norm(a, 1, 0)", "xp.full((3, 4), v)",
    "xp.linspace(v, 2 * v, 4)", "xp.ravel(a.T, 'K')", "xp.ravel(a.T, 'A')", "xp.reshape(a, (4, 3), order='F')",
    "xp.sort(a)",
    "xp.concatenate([a, a], None)", "xp.repeat(a, [1, 2, 0], 0)", "xp.broadcast_to(v, (3, 4))", "xp.cumprod(v)",
    "xp.take_along_axis(a, xp.argsort(a), -1)", "xp.diff(v, prepend=0)", "xp.trace(s, 0, 1, 2)", "xp.gradient(v)",
    "xp.pad(v, 1, 'edge')", "xp.pad(a, 1, mode='constant', constant_values=2)", "xp.var(a, 0, None, None, 1)",
    "xp.std(a, 0, float)", "xp.clip(a, v, None)", "xp.array(v, ndmin=2)", "xp.tensordot(a, s, (-1, -1))",
    "xp.linalg.solve(s[:, :, :3], column)", "xp.linalg.det(s[:, :, :3])", "xp.linalg.pinv(a)", "a.copy()",
    "xp.linalg.norm(s, axis=-1, keepdims=True)", "xp.linalg.norm(a, None, 0, True)", "xp.outer(a, v)",
    "xp.linalg.norm(s, axis=(0, -1), keepdims=True)", "a.T.reshape(12, order='A')",
]  # fmt: skip


def as_op(expression):
    op = ms.Op(lambda *values: evaluate(expression, dict(zip(arrays_for(0), values, strict=True))))
    return lambda arrays: op(*arrays.values())


@each_engine
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("expression", IN_AN_OP + PERHAPS_IN_AN_OP)
def test_an_op_takes_what_autograd_can_differentiate(expression, engine):
    with suppress(*[ms.MinstatsError] if expression in PERHAPS_IN_AN_OP else []):
        assert_obeys_the_law(as_op(expression), arrays_for(0), engine)
