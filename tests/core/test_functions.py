"""Ordinary array code has NumPy's value and one gradient, on all three engines."""

import re
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import minstats as ms
from minstats.core import dispatch
from tests.core.programs import EXPRESSIONS, arrays_for, evaluate, programs, run, weighted_sum

ENGINES = ["explicit", "textbook", "autograd"]
each_engine = pytest.mark.parametrize("engine", ENGINES)


def flat(arrays):
    return np.concatenate([array.ravel() for array in arrays.values()])


def agreed_gradient(loss, arrays, tolerance=1e-11):
    results = [ms.value_and_grad(loss, engine)(arrays) for engine in ENGINES]
    for value, gradients in results:
        assert value.dtype == arrays["a"].dtype
        assert np.isfinite(flat(gradients)).all()
        np.testing.assert_allclose(value, loss(arrays), rtol=tolerance, atol=tolerance)
        np.testing.assert_allclose(flat(gradients), flat(results[-1][1]), rtol=tolerance, atol=tolerance)
    return results[0][1]


def assert_matches_finite_differences(loss, arrays, gradients):
    """Along a few random directions, which is as telling as entry by entry, and quicker."""
    for seed in (100, 101, 102):
        direction = arrays_for(seed)
        up, down = (loss({name: x + h * direction[name] for name, x in arrays.items()}) for h in (1e-6, -1e-6))
        assert flat(gradients) @ flat(direction) == pytest.approx((up - down) / 2e-6, rel=1e-6, abs=1e-7)


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_each_function(expression):
    def loss(arrays):
        return weighted_sum(evaluate(expression, arrays))

    assert_matches_finite_differences(loss, arrays_for(0), agreed_gradient(loss, arrays_for(0)))
    agreed_gradient(loss, arrays_for(0, tied=True))
    agreed_gradient(loss, arrays_for(0, dtype="float32"), tolerance=1e-5)


def test_the_expressions_reach_the_whole_table(monkeypatch):
    reached, names = set(), set(dispatch.FUNCTIONS)

    def noting(name, function, *arguments, **options):
        reached.add(name)
        return function(*arguments, **options)

    for name in names:
        monkeypatch.setitem(dispatch.FUNCTIONS, name, partial(noting, name, dispatch.FUNCTIONS[name]))
    ms.value_and_grad(lambda arrays: sum(evaluate(each, arrays).sum() for each in EXPRESSIONS))(arrays_for(0))
    assert names - reached == {"abs", "pow", "true_divide", "concat", "permute_dims"}  # CuPy's own names for five.


@settings(max_examples=200)
@given(programs, st.integers(0, 99))
def test_random_programs(program, seed):
    loss, arrays = partial(run, program=program), arrays_for(seed)
    assert_matches_finite_differences(loss, arrays, agreed_gradient(loss, arrays))
    agreed_gradient(loss, arrays_for(seed, tied=True))


@each_engine
@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("x.max()", [0, 0, 0.5, 0.5]),
        ("(-x).min()", [0, 0, -0.5, -0.5]),
        ("xp.maximum(x, 0)", [0, 0.5, 1, 1]),
        ("xp.minimum(x[2], x[3])", [0, 0, 0.5, 0.5]),
        ("x.clip(-1, 4)", [0, 1, 0, 0]),
        ("abs(x)", [-1, 0, 1, 1]),
        ("xp.sqrt(x[1:])", [0, 0, 0.25, 0.25]),
        ("x[2:].std()", [0, 0, 0, 0]),
        ("xp.stack([x[2], x[3], x[3]]).clip(0).std()", [0, 0, 0, 0]),
    ],
)
def test_ties_and_kinks(expression, expected, engine):
    def loss(x):
        return eval(expression, {"x": x, "xp": ms.namespace(x)}).sum()

    assert ms.value_and_grad(loss, engine)(np.array([-1.0, 0, 4, 4]))[1].tolist() == expected


@each_engine
def test_comparisons_and_ranks_are_plain_arrays(engine):
    def loss(x):
        assert {type(y) for y in (x > 0, 0 <= x, x == x, x != 1, x.argmax(0), np.argsort(x))} == {np.ndarray}  # noqa: SIM300
        return x.sum()

    ms.value_and_grad(loss, engine)(np.ones((2, 2)))


REFUSED = [
    "xp.tan(x)", "xp.median(x)", "xp.linalg.norm(x[None], 2)", "np.emath.sqrt(x)", "xp.tile(x, 2)", "x.cumsum()",
    "x.sqrt()", "x % 2",
    "np.asarray(x)", "np.array([x, x])", "np.add.reduce(x)", "x.astype(complex)",
    "np.exp(x, where=True)", "x.sum(where=True)", "x.max(0, None, True)", "x.var(dtype=float)", "x * [x[0], 1, 2]",
    "x if x[0] else -x", "x ** x", "2 ** x", "x * float(x[0])",
    "x * int(x[0])", "abs(x * 1j)", "x * np.ma.array([1, 2, 3], mask=[0, 1, 0])",
]  # fmt: skip


@each_engine
@pytest.mark.parametrize("expression", REFUSED)
def test_what_would_lose_the_gradient_is_refused_with_the_way_out(expression, engine):
    with pytest.raises((TypeError, AttributeError), match=re.escape("wrap it in minstats.Op")):
        ms.value_and_grad(lambda x: eval(expression, {"x": x, "np": np, "xp": ms.namespace(x)}), engine)(np.ones(3))


@each_engine
@pytest.mark.parametrize(
    ("expression", "advice"),
    [
        ("np.add(x, 1, out=np.empty(3))", "write a = a + x"),
        ("np.ones(3).__iadd__(x)", "write a = a + x"),
        ("(x * 1).__setitem__(0, 1)", "choose them with where"),
        ("np.einsum('ii', x[:, None] * x)", "pick it by indexing"),
        ("ms.Op(lambda x: (x, x))(x)", "write an op for each"),
    ],
)
def test_what_an_op_could_not_do_either_gets_other_advice(expression, advice, engine):
    with pytest.raises((TypeError, ms.MinstatsError), match=re.escape(advice)):
        ms.value_and_grad(lambda x: eval(expression, {"x": x, "np": np, "ms": ms}), engine)(np.ones(3))


def with_a_reused_constant(xp, s, v):
    constant = np.ones(4)
    result = s * constant
    constant[:] = 5
    return result + v * constant


@each_engine
@pytest.mark.parametrize(
    "definition",
    [
        lambda xp, s, v: xp.where(s > 0, s, v),
        lambda xp, s, v: xp.where(s > 0, v[0], 1.0),
        lambda xp, s, v: xp.repeat(s * v, 2, axis=-2),
        lambda xp, s, v: (s * v).repeat(2, -1),
        lambda xp, s, v: xp.tile(s * v, 2),
        lambda xp, s, v: xp.tile(s * v, (2, 3)),
        lambda xp, s, v: (s * v).transpose((0, -1, 1)),
        lambda xp, s, v: (s * v)[[False, True]],
        with_a_reused_constant,
    ],
)
def test_where_autograd_is_wrong_an_op_of_your_own_is_right(definition, engine):
    op = ms.Op(lambda s, v: definition(ms.namespace(s), s, v))

    def loss(arrays):
        return weighted_sum(op(arrays["s"], arrays["v"]))

    assert_matches_finite_differences(loss, arrays_for(0), ms.value_and_grad(loss, engine)(arrays_for(0))[1])
