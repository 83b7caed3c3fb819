"""Every op: its fast and textbook forms against its definition, and its gradient against finite differences."""

import importlib
import pkgutil

import numpy as np
import pytest
import scipy.special

import minstats as ms
from minstats import core, fast
from minstats.core.activations import ACTIVATIONS
from minstats.core.layout import Layout
from minstats.core.linear import affine, pointwise
from minstats.core.losses import softmax_loss
from minstats.core.normalization import batch_norm, layer_norm, rescale
from minstats.core.replacements import FAST
from minstats.core.roots import soft_root
from minstats.core.sets import copy_to_points, joined
from minstats.core.statistic import BUILT_IN, as_statistics
from minstats.fast.global_branch import rectified_branch
from minstats.fast.norms import FUSED
from minstats.fast.one_pass import built_in
from minstats.fast.products import linear_on_sets
from minstats.fast.wide_layer import output_moments, pooled_relu
from tests.confirming import confirm_gradients

ENGINES = ["explicit", "textbook", "autograd"]
LAYOUT = Layout([1, 2, 2, 4])  # Nine points.
STATISTICS = as_statistics([*ms.NINE, "sum", "moment9", "quantile0.25"])
LABELS = np.arange(9) % 3


def ignore(mean, variance):
    pass


# An op, the shapes of its inputs, and its settings.
CASES = [
    *((op, [(3, 9)], {}) for op in ACTIVATIONS.values()),
    (joined, [(2, 3), (1, 3), (4, 3)], {}),
    (joined, [(2, 3, 1), (2, 3, 4)], {"axis": -1}),
    (copy_to_points, [(4, 3)], {"layout": LAYOUT}),
    (affine, [(2, 4, 3), (3, 5), (5,)], {}),
    (pointwise, [(3, 9), (3, 5), (4, 5)], {"layout": LAYOUT}),
    *((op, [(3, 9), (3, 5), (4, 5)], {"layout": LAYOUT}) for op in (output_moments, pooled_relu)),
    (linear_on_sets, [(3, 9), (4, 2), (5, 4), (4,)], {"layout": LAYOUT}),
    (rectified_branch, [(4, 3, 2), (2, 5), (5,), (3,)], {}),
    (built_in, [(3, 9), (4, 2)], {"layout": LAYOUT, "chosen": tuple(s for s in STATISTICS if s.name != "sum")}),
    (built_in, [(3, 9), (4, 0)], {"layout": LAYOUT, "chosen": STATISTICS}),
    *((statistic, [(6, 3)], {}) for statistic in STATISTICS),
    *((op, [(3, 9), (3,), (3,)], {"track": ignore}) for op in (batch_norm, FUSED[ms.relu, batch_norm])),
    *((op, [(3, 9), (3,), (3,)], {}) for op in (rescale, FUSED[ms.relu, rescale])),
    (layer_norm, [(2, 3, 5), (5,), (5,)], {}),
    (ms.exp, [(3, 9)], {}),
    (ms.log, [(3, 9)], {}),
    *((softmax_loss, [(3, 9)], {"labels": LABELS, "smoothing": smoothing}) for smoothing in (0.0, 0.2)),
    (ms.softmax, [(4, 3)], {}),
    (ms.softmax, [(4, 3)], {"axis": 0}),
    (ms.sort, [(5, 3)], {}),
    (soft_root, [(2, 3, 4)], {"k": np.array([[1], [2], [4]], "float32")}),
]
each_op = pytest.mark.parametrize(("op", "shapes", "settings"), CASES, ids=[case[0].name for case in CASES])


def random_case(op, shapes, settings, dtype=np.float64):
    rng = np.random.default_rng(0)
    inputs = {f"input {i}": rng.normal(size=shape).astype(dtype) for i, shape in enumerate(shapes)}
    inputs = {name: abs(x) + 0.1 if op is ms.log else x for name, x in inputs.items()}
    upstream = np.asarray(rng.normal(size=np.shape(op(*inputs.values(), **settings))), dtype)
    return inputs, lambda inputs: (op(*inputs.values(), **settings) * upstream).sum()


def forms_of(op):
    """The hand-derived ones: the textbook's, and any fast replacement."""
    return {op.explicit_form, FAST.get(op.explicit_form, op.explicit_form)}


def test_no_op_is_missing_here():
    found = [
        m.name for package in (core, fast) for m in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    ]
    ops = {x for name in found for x in vars(importlib.import_module(name)).values() if isinstance(x, ms.Op)}
    assert ops | set(FUSED.values()) == {op for op, *_ in CASES if not isinstance(op, BUILT_IN)}


@each_op
def test_explicit_value_is_the_definition(op, shapes, settings):
    inputs, _ = random_case(op, shapes, settings)
    expected = op.definition(*inputs.values(), **settings)
    for form in forms_of(op):
        np.testing.assert_allclose(form(*inputs.values(), **settings)[0], expected, rtol=1e-12, atol=1e-14)


@each_op
def test_every_entry_of_the_gradient_matches_finite_differences(op, shapes, settings):
    inputs, loss = random_case(op, shapes, settings)
    explicit, textbook, traced = (ms.value_and_grad(loss, engine)(inputs)[1] for engine in ENGINES)
    for name, x in inputs.items():
        steps = 1e-6 * np.eye(x.size).reshape(x.size, *x.shape)
        slopes = [(loss(inputs | {name: x + step}) - loss(inputs | {name: x - step})) / 2e-6 for step in steps]
        np.testing.assert_allclose(explicit[name].ravel(), slopes, rtol=1e-6, atol=1e-7)
        np.testing.assert_allclose(explicit[name], traced[name], rtol=1e-11, atol=1e-12)
        np.testing.assert_allclose(textbook[name], traced[name], rtol=1e-11, atol=1e-12)


@each_op
@pytest.mark.parametrize("engine", ENGINES)
def test_float32_stays_float32_and_inputs_are_left_alone(op, shapes, settings, engine):
    inputs, loss = random_case(op, shapes, settings, np.float32)
    for x in inputs.values():
        x.flags.writeable = False
    value, gradients = ms.value_and_grad(loss, engine)(inputs)
    _, precise = ms.value_and_grad(loss, engine)({name: x.astype(float) for name, x in inputs.items()})
    assert value.dtype == op(*inputs.values(), **settings).dtype == np.float32
    for name, gradient in gradients.items():
        assert gradient.dtype == np.float32
        np.testing.assert_allclose(gradient, precise[name], atol=1e-5 * np.abs(precise[name]).max(initial=0))


@each_op
def test_a_backward_keeps_the_dtype_and_never_writes_to_its_upstream(op, shapes, settings):
    inputs, _ = random_case(op, shapes, settings, np.float32)
    for form in forms_of(op):
        value, backward = form(*inputs.values(), **settings)
        upstream = np.ones_like(value)
        upstream.flags.writeable = False
        result = backward(upstream)
        for x, gradient in zip(inputs.values(), result if isinstance(result, tuple) else [result], strict=True):
            assert (gradient.dtype, gradient.shape) == (x.dtype, x.shape)


@pytest.mark.parametrize("name", [*ms.NINE, "sum", "quantile0.25"])
def test_each_statistic_alone_on_hard_sets(name):
    confirm_gradients(name, examples=12)


def test_all_statistics_together_on_hard_sets():
    confirm_gradients([*ms.NINE, "sum", "quantile0.25"], examples=25)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("relu", lambda x: np.maximum(x, 0)),
        ("leaky_relu", lambda x: np.where(x > 0, x, 0.01 * x)),
        ("tanh", np.tanh),
        ("sigmoid", scipy.special.expit),
    ],
)
def test_activation_values(name, expected):
    x = np.array([-1000, -2, -0.5, 0, 0.5, 2, 1000])
    np.testing.assert_allclose(ACTIVATIONS[name](x), expected(x), atol=1e-15)


def test_gelu_approximates_x_times_the_normal_cdf():
    x = np.linspace(-6, 6, 241)
    np.testing.assert_allclose(ms.gelu(x), x * scipy.special.ndtr(x), atol=5e-4)


@pytest.mark.parametrize("engine", ENGINES)
def test_relu_has_slope_zero_at_zero(engine):
    _, gradient = ms.value_and_grad(lambda x: ms.relu(x).sum(), engine)(np.array([-1.0, 0.0, 1.0]))
    assert gradient.tolist() == [0, 0, 1]


@pytest.mark.parametrize("engine", ENGINES)
def test_an_op_needs_only_its_definition(engine):
    @ms.Op
    def scaled_sine(x, constant, y, *, power):
        return ms.namespace(x).sin(x) * constant * y**power

    x, y = np.array([0.3, 1.0]), np.array([2.0, -1.0])
    loss = ms.value_and_grad(lambda a: scaled_sine(a["x"], np.full(2, 5.0), a["y"], power=2).sum(), engine)
    _, gradients = loss({"x": x, "y": y})
    np.testing.assert_allclose(gradients["x"], 5 * np.cos(x) * y * y)
    np.testing.assert_allclose(gradients["y"], 10 * np.sin(x) * y)
