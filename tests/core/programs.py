"""Array programs as a user would write them, for any engine and backend: listed ones, and random ones."""

import numpy as np
from hypothesis import strategies as st

import minstats as ms

SHAPES = {"a": (3, 4), "v": (4,), "s": (2, 3, 4), "column": (3, 1)}

# Each is an expression in the arrays of SHAPES, and xp.
EXPRESSIONS = [
    *(f"xp.{name}(s{options})" for name in ("max", "min", "var", "std", "sum", "mean") for options in ("", ", 1")),
    *(
        f"s.{name}({options})"
        for name in ("max", "min", "var", "std", "sum", "mean")
        for options in ("", "-1", "axis=(0, -1)", "axis=1, keepdims=True", "keepdims=True")
    ),
    "s.var(axis=0, ddof=1)", "xp.std(a, ddof=1)", "column.std(axis=1)", "v[0].max()",
    "xp.sqrt(abs(a))", "xp.exp(a)", "xp.log(a * a + 1)", "xp.tanh(a)", "xp.abs(a)", "xp.absolute(-a)",
    "xp.maximum(a, v)", "xp.maximum(0, a)", "xp.minimum(column, s)", "xp.minimum(a, 0.5)", "xp.maximum(a, a)",
    "xp.clip(a, -0.5, 1)", "xp.clip(a, None, v)", "a.clip(0)", "a.clip(max=0)", "s.clip(column, 1)", "a.clip(1, -1)",
    "xp.clip(xp.ones(4, a.dtype) / 4, column, None)",
    "xp.where(a > 0, s, column)", "xp.where(a <= v, 0, v)", "xp.where(s >= 0, v[0], 2.0)", "xp.where(a, v, column)",
    "xp.stack([a, a * v])", "xp.stack((a, xp.ones((3, 4), a.dtype)), axis=-1)", "xp.stack([a, -a], 1)",
    "xp.stack([v[0], v.sum()])", "xp.stack([a, a], axis=-3)",
    "xp.concatenate([a, column], axis=1)", "xp.concatenate((a, v[None]))", "xp.concatenate([a, column], -1)",
    "ms.concatenate([a, column], axis=1)", "ms.concatenate([a, column], 1)", "ms.concatenate(a, column, axis=1)",
    "s.transpose()", "s.transpose(1, 2, 0)", "s.transpose((-1, 0, 1))", "xp.transpose(s, axes=[0, -1, -2])", "s.T",
    "v.transpose(0)", "s.swapaxes(-1, 0)", "s.reshape(-1, 4)", "s.reshape((6, 4))", "s.reshape(-1)",
    "a * (a > 0) + (a == v) - (0 != a) * (v < a)", "a[a > 0]", "a[[True, False, True]]", "a[:, [0, 0, 3]]",
    "v[a.argmax(axis=1)]", "v[xp.argmin(a, axis=1)]", "v[xp.argsort(a, axis=1)]", "v[v.argsort()]",
    "a * a.astype('int64').astype(a.dtype)", "a * xp.ones_like(a) + xp.zeros_like(v)", "a.reshape(xp.shape(a)[::-1])",
    "(a * a + 1) ** xp.arange(4, dtype=a.dtype)", "v ** xp.ones((3, 1), a.dtype)", "(s - v) / (column * column + 1)",
    "xp.sin(a) * xp.cos(v)", "xp.square(a)", "xp.pow(a, 2)", "xp.true_divide(a, 2)", "(a * a) ** 0.5", "xp.amax(a, 0)",
    "xp.amin(a)", "xp.linalg.norm(s, axis=-1)", "xp.linalg.norm(a, 1, 0)", "xp.einsum('ijk,jk->ki', s, a)",
    "xp.einsum('...k->...', s)", "xp.dot(s, a.T)", "xp.expand_dims(a, 1)", "xp.squeeze(column)", "s.T.ravel()",
    "xp.copy(a.T)", "a.flatten()", "xp.repeat(a, 2, -1)", "xp.broadcast_to(column, (2, 3, 4))", "xp.concat(s)",
    "xp.take_along_axis(a, xp.argsort(a, 1), 1)", "xp.permute_dims(s, (1, 0, 2))", "a * (np.float32(0.25) < a)",
    "a * xp.sign(a) * xp.isfinite(a) * ~xp.isnan(a)",
    "s @ v", "a.T @ s", "ms.LayerNorm(4).astype(s.dtype).map(xp.asarray)(s)",
]  # fmt: skip


def arrays_for(seed, tied=False, dtype="float64"):
    """Halves from -1 to 1 put values in ties and on kinks. Normal draws do not."""
    rng = np.random.default_rng(seed)
    draw = (lambda size: rng.integers(-2, 3, size) / 2) if tied else (lambda size: rng.normal(size=size))
    return {name: draw(shape).astype(dtype) for name, shape in SHAPES.items()}


def evaluate(expression, arrays):
    return eval(expression, {"ms": ms, "np": np, "inf": np.inf, "xp": ms.namespace(arrays["a"]), **arrays})


def weighted_sum(y):
    """Unequal weights, so that a gradient which lands on the wrong entry shows."""
    weights = np.cos(1 + np.arange(y.size)).astype(y.dtype).reshape(y.shape)
    return (y * ms.namespace(y).asarray(weights)).sum()


def reused_constant(xp, x, y, axis):
    constant = xp.ones(x.shape)
    result = x * constant
    constant *= -3
    return result + x / constant


def reused_index(xp, x, y, axis):
    index = xp.zeros(2, int)
    result = x[index]
    index += len(x) - 1
    return result - 2 * x[index]


def in_place(xp, x, y, axis):
    result = alias = x * 1
    result *= xp.tanh(x)
    result += y.mean()
    return alias


def fitted(y, x):
    """y, less what would stop it from broadcasting against x."""
    clashes = [-i for i in range(1, min(x.ndim, y.ndim) + 1) if x.shape[-i] not in (1, y.shape[-i])]
    return y.mean(axis=tuple(clashes), keepdims=True) if clashes else y


# Each makes an array from two earlier ones, which broadcast, and an axis of the first.
STEPS = {
    name: eval(f"lambda xp, x, y, axis: {name}")
    for name in [
        "x + y", "x - y", "x * y", "x / (1 + y * y)", "-x", "x ** 2", "x[..., None] @ x[..., None, :1]",
        "x.max(axis)", "xp.min(x, axis, keepdims=True)", "x.var(axis)", "xp.std(x, axis)", "x.sum(axis)", "x.mean()",
        "xp.sqrt(x * x + 0.5)", "xp.exp(xp.tanh(x))", "xp.log(abs(x) + 0.5)", "abs(x)", "ms.relu(x)", "ms.softmax(x)",
        "xp.maximum(x, y)", "xp.minimum(x, y)", "xp.maximum(x, 0)", "x.clip(-0.5, 0.5)", "xp.clip(x, y, None)",
        "xp.where(x > 0.1, x, y)", "xp.where(y < 0.1, 1.0, x)", "x * (y >= 0.1)",
        "xp.stack([x, x * y.max()], axis)", "xp.concatenate([x, x.min(axis, keepdims=True)], axis)",
        "x.T", "x.transpose(*range(1 - x.ndim, 0), 0) if x.ndim > 1 else x", "x.swapaxes(axis, 0)", "x.reshape(-1)",
        "xp.sin(x) * xp.cos(y)", "xp.square(x)", "xp.linalg.norm(x, axis=axis)", "xp.repeat(x, 2, axis)[:3]",
        "x.copy()",
        "xp.einsum('...,...->...', x, y)", "xp.dot(x, x.reshape(-1)[: x.shape[-1]])",
        "xp.expand_dims(x, axis).squeeze()",
        "xp.take_along_axis(x, x.argsort(axis), axis)", "xp.broadcast_to(x, (2, *x.shape))[-1]",
        "x[::-1]", "x[..., :2]", "x[None]", "x[[0, 0, -1]]", "x.reshape(-1)[x.reshape(-1).argsort()[:3]]",
    ]
} | {step.__name__: step for step in (reused_constant, reused_index, in_place)}  # fmt: skip

choices = st.integers(0, 11)
programs = st.lists(st.tuples(st.sampled_from(list(STEPS)), choices, choices, choices), min_size=2, max_size=8)


def run(arrays, program):
    """The weighted sum of every array that the program makes."""
    xp, values = ms.namespace(arrays["a"]), list(arrays.values())
    for name, i, j, axis in program:
        x, y = (values[-1 - k % len(values)] for k in (i, j))
        x = x if x.ndim else x.reshape(1)
        values.append(STEPS[name](xp, x, fitted(y, x), axis % (2 * x.ndim) - x.ndim))
    return sum(weighted_sum(xp.tanh(y / 4)) for y in values[len(arrays) :])
