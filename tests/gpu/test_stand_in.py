"""The stand-in is as strict as the other tests take it to be."""

import numpy as np
import pytest

from tests.gpu.stand_in import counts

# The real package refuses these before it turns to the device, so it can be asked with no GPU.
REFUSED_BY_BOTH = [
    ("np.asarray(x)", TypeError),
    ("x @ host", TypeError),
    ("host @ x", TypeError),
    ("cupy.ascontiguousarray(host)", TypeError),
    ("cupy.add(x, x, where=True)", TypeError),
    ("x.sum(where=True)", TypeError),
    ("x.take(0, mode='clip')", TypeError),
    ("x.T.sort()", NotImplementedError),
    ("range(x[0, 0])", TypeError),
    ("hash(x)", TypeError),
    ("cupy.vecdot", AttributeError),
    ("cupy.errstate", AttributeError),
]
REFUSED = [
    ("x + host", TypeError),
    ("host * x", TypeError),
    ("x + [1, 2]", TypeError),
    ("x.__setitem__(..., host)", TypeError),
    ("cupy.concatenate([x, host])", TypeError),
    ("cupy.exp(x, out=host)", TypeError),
    ("np.vecdot(x, x)", TypeError),
    ("np.maximum.reduce(x)", TypeError),
    ("cupy.asarray(['a'])", ValueError),
    ("cupy.random.default_rng(0).permutation", AttributeError),
]


def evaluate(expression, cupy, x):
    return eval(expression, {"np": np, "cupy": cupy, "x": x, "host": np.ones((2, 2))})


@pytest.mark.parametrize(("expression", "error"), REFUSED_BY_BOTH + REFUSED)
def test_the_stand_in_refuses(cupy, expression, error):
    with pytest.raises(error):
        evaluate(expression, cupy, cupy.ones((2, 2)))


@pytest.mark.parametrize(("expression", "error"), REFUSED_BY_BOTH)
def test_the_real_package_refuses(real_cupy, expression, error):
    cuda = real_cupy.cuda
    never_touched = cuda.MemoryPointer(cuda.UnownedMemory(4096, 32, None, device_id=0), 0)
    with pytest.raises(error):
        evaluate(expression, real_cupy, real_cupy.ndarray((2, 2), float, never_touched))


@pytest.mark.parametrize(
    ("expression", "cost"),
    [
        ("x.T[0, ::2].reshape(-1, 1)", {}),
        ("x.T.reshape(-1)", {"launches": 1}),
        ("(x * x + 1).sum()", {"launches": 3}),
        ("cupy.asarray(host)", {"uploads": 1}),
        ("x.get(), float(x[0, 0]), x[0, 0].item(), bool(x[0, 0])", {"reads": 4}),
        ("x[x > 0]", {"launches": 2, "reads": 1}),
    ],
)
def test_the_stand_in_counts(cupy, expression, cost):
    x = cupy.ones((2, 2))
    counts.clear()
    evaluate(expression, cupy, x)
    assert counts == cost
