"""The tape's own arithmetic against autograd, and `value_and_grad`."""

import numpy as np
import pytest

import minstats as ms
from minstats.core.contractions import matrix_product
from minstats.core.gradients import ENGINES
from minstats.core.replacements import FAST

each_engine = pytest.mark.parametrize("engine", ["explicit", "textbook", "autograd"])
M = np.arange(1, 13, dtype=np.float32).reshape(3, 4)

# Of a (3, 4) matrix a, a vector v of 4, and a (2, 4, 3) stack s.
ARITHMETIC = {
    "add": lambda a, v, s: a + v + 2 + (1 + a) + (M + a),
    "subtract": lambda a, v, s: (a - v) * (2 - a) * (M - v),
    "multiply": lambda a, v, s: 3 * a * v * a[:, :1] * (M * a),
    "divide": lambda a, v, s: a / v + 2 / a + M / v + a / 3,
    "negate and abs": lambda a, v, s: abs(-a + 1),
    "power": lambda a, v, s: a**3 + a**-0.5 + v**0 + v**1,
    "matrix products": lambda a, v, s: (a @ a.T) @ M + M @ a.T @ a,
    "vector products": lambda a, v, s: (a @ v) * (v @ a.T) * (v @ v) + M @ v,
    "stacked products": lambda a, v, s: (s @ a).sum(axis=1) + (a @ s).sum() + (v @ s) @ a,
    "slices": lambda a, v, s: a[1:, ::2] * a[0, 1] + s[..., None, -1][:, :2, 0],
    "repeated indices": lambda a, v, s: a[[0, 0, 2]] * v[np.array([1, 1, 1, 3])],
    "index pairs": lambda a, v, s: a[np.array([0, 0, 1]), np.array([2, 2, 3])],
    "mask": lambda a, v, s: a[M > 5],
    "iteration": lambda a, v, s: sum(row * row for row in a),
    "shapes": lambda a, v, s: s.swapaxes(0, 2).reshape(6, -1) * v + a.reshape((2, 6)).T[:, :1],
    "sum": lambda a, v, s: s.sum(axis=(0, -1)) * a.sum(axis=-1, keepdims=True) + v.sum(),
    "mean": lambda a, v, s: s.mean(axis=(0, 2)) * a.mean(axis=1, keepdims=True) + v.mean(),
    "used twice": lambda a, v, s: (a + a) * (a + v),
    "order statistics": lambda a, v, s: ms.median(a) * ms.quantile(a, 0.3) * ms.root(v),
}


@pytest.mark.parametrize("name", ARITHMETIC)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("engine", ["explicit", "textbook"])
def test_arithmetic_matches_autograd(name, dtype, engine):
    rng, function = np.random.default_rng(0), ARITHMETIC[name]
    shapes = {"a": (3, 4), "v": (4,), "s": (2, 4, 3)}
    arrays = {key: rng.uniform(0.5, 1.5, shape).astype(dtype) for key, shape in shapes.items()}
    upstream = rng.normal(size=function(**arrays).shape).astype(dtype)

    def loss(arrays):
        return (function(**arrays) * upstream).sum()

    (value, gradients), (_, expected) = (ms.value_and_grad(loss, e)(arrays) for e in (engine, "autograd"))
    tolerance = 100 * np.finfo(dtype).eps
    assert value.dtype == dtype
    np.testing.assert_allclose(value, loss(arrays), rtol=tolerance)
    for key, gradient in gradients.items():
        assert (gradient.dtype, gradient.shape) == (dtype, shapes[key])
        np.testing.assert_allclose(gradient, expected[key], atol=tolerance * np.abs(expected[key]).max())


@pytest.mark.filterwarnings("ignore:Output seems independent")
@each_engine
def test_what_has_no_effect_gets_zeros(engine):
    arrays = {"used": np.array([3.0]), "unused": np.ones((2, 2))}
    _, gradients = ms.value_and_grad(lambda a: (a["used"] * ms.untraced(a["used"])).sum(), engine)(arrays)
    assert gradients["used"].tolist() == [3]
    assert gradients["unused"].tolist() == [[0, 0], [0, 0]]
    with pytest.warns(UserWarning, match="no use of|independent"):
        assert ms.value_and_grad(lambda x: np.float64(1), engine)(np.ones(2))[1].tolist() == [0, 0]


@each_engine
def test_gradients_own_their_memory(engine):
    _, gradients = ms.value_and_grad(lambda a: (a["x"] + a["y"]).sum(), engine)({"x": np.ones(2), "y": np.ones(2)})
    gradients["x"] *= 5
    assert gradients["y"].tolist() == [1, 1]


def test_a_long_chain_needs_no_recursion():
    def chain(x):
        for _ in range(3000):
            x = x + 1
        return x.sum()

    assert ms.value_and_grad(chain)(np.zeros(1))[1].tolist() == [1]


@each_engine
def test_bad_calls_are_refused(engine):
    with pytest.raises(ms.MinstatsError, match="one number"):
        ms.value_and_grad(lambda x: x * 2, engine)(np.ones(3))
    with pytest.raises(ms.MinstatsError, match="float32 or float64"):
        ms.value_and_grad(lambda x: x.sum(), engine)(np.arange(3))
    with pytest.raises(ms.MinstatsError, match="unknown engine"):
        ms.value_and_grad(sum, engine.upper())


def test_a_primitive_may_be_replaced_on_the_default_engine_alone(monkeypatch):
    monkeypatch.setitem(FAST, matrix_product, lambda a, b: (a @ b, np.zeros_like, None))
    found = [ms.value_and_grad(lambda x: (x @ np.eye(1)).sum(), e)(np.ones((1, 1)))[1].item() for e in ENGINES]
    assert dict(zip(ENGINES, found, strict=True)) == {"explicit": 0, "textbook": 1, "autograd": 1}


@each_engine
def test_a_traced_value_is_of_no_use_after_its_call(engine):
    kept = []
    ms.value_and_grad(lambda x: kept.append(x) or x.sum(), engine)(np.ones(2))
    assert ms.untraced(kept[0]).tolist() == [1, 1]
    with pytest.raises(ms.MinstatsError, match="after its own had ended"):
        kept[0] * 2
