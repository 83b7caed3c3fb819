"""Calls of NumPy's functions on the arrays of `programs.SHAPES`, in every form that their arguments may take.

Each strategy draws the text of an expression, so that a failure prints the line to try.
"""

import numpy as np
from hypothesis import strategies as st

from tests.core.programs import SHAPES

OPERANDS = SHAPES | {"s[0, 1, 2]": (), "s.T": (4, 3, 2), "s[:, :1]": (2, 1, 4), "a[::-1, 1:]": (3, 3)}
BROADCASTING = ["a", "v", "s", "column", "s[0, 1, 2]", "s[:, :1]"]
operands = st.sampled_from(list(OPERANDS))
with_axes = operands.filter(OPERANDS.get)


def one_of(draw, *choices):
    return draw(st.sampled_from(choices))


def whole_number(draw, number):
    return one_of(draw, f"{number}", f"np.int64({number})")


def an_axis(draw, ndim):
    return whole_number(draw, draw(st.integers(-ndim, ndim - 1)))


def either_sign(draw, axes, ndim):
    return [axis - ndim * draw(st.booleans()) for axis in axes]


def some_axes(draw, ndim):
    chosen = draw(st.lists(st.integers(0, ndim - 1), unique=True))
    return one_of(draw, "None", an_axis(draw, ndim), str(tuple(either_sign(draw, chosen, ndim))))


def a_sequence(draw, numbers):
    return one_of(draw, str(list(numbers)), str(tuple(numbers)), f"np.array({list(numbers)}, int)")


def a_constant(draw, shape):
    values = np.random.default_rng(draw(st.integers(0, 9))).uniform(0.5, 1.5, shape).round(2).tolist()
    forms = [str(values), f"xp.asarray({values})", f"xp.asarray({values}, 'float32')"]
    if not shape:
        forms += ["2", f"np.float32({values})", f"np.float64({values})"]
    return one_of(draw, *forms)


def something_that_broadcasts(draw):
    return one_of(draw, *BROADCASTING, *(a_constant(draw, shape) for shape in [(), (), (4,), (3, 1)]))


def call(draw, name, x, *arguments, **keywords):
    """As a function or a method, with the last few of the (name, value) arguments by keyword."""
    by_position = draw(st.integers(0, len(arguments)))
    written = [value for _, value in arguments[:by_position]]
    written += [f"{key}={value}" for key, value in (*arguments[by_position:], *keywords.items())]
    if hasattr(np.ndarray, name) and draw(st.booleans()):
        return f"{x}.{name}({', '.join(written)})"
    return f"xp.{name}({', '.join([x, *written])})"


@st.composite
def elementwise(draw):
    x = draw(operands)
    name = one_of(draw, "abs", "absolute", "negative", "exp", "tanh", "sin", "cos", "square")
    positive = f"(abs({x}) + 0.5)"
    exponent = one_of(draw, "0", "1", "3", "-2", "0.5", "np.float32(0.25)", a_constant(draw, OPERANDS[x][-1:]))
    powers = [f"{positive} ** {exponent}", f"xp.{one_of(draw, 'pow', 'power')}({positive}, {exponent})"]
    return one_of(draw, f"xp.{name}({x})", f"xp.{one_of(draw, 'sqrt', 'log')}({positive})", *powers)


@st.composite
def arithmetic(draw):
    a, b = draw(st.permutations([one_of(draw, *BROADCASTING), something_that_broadcasts(draw)]))
    if "s[0, 1, 2]" in (a, b) and "[" in (a[0], b[0]):
        return f"xp.multiply({a}, {b})"  # Python reads a list times a number in its own way.
    name = one_of(draw, "add", "subtract", "multiply", "divide", "true_divide", "maximum", "minimum")
    return one_of(draw, f"xp.{name}({a}, {b})", f"{a} {one_of(draw, *'+-*/')} {b}")


@st.composite
def choosing(draw):
    x, other = one_of(draw, *BROADCASTING), something_that_broadcasts(draw)
    condition = one_of(draw, "a > 0", f"{other} < v + 0.1", "[True, False, False, True]", "True")
    low, high = (one_of(draw, "None", bound, something_that_broadcasts(draw) + " - 1") for bound in ("-inf", "inf"))
    low, high = (bound.replace("] - 1", "]") if bound.startswith("[") else bound for bound in (low, high))
    if low == high == "None":
        low = "0"
    wheres = f"xp.where({condition}, {x}, {other})", f"xp.where({condition}, {other}, {x})"
    return one_of(draw, *wheres, f"xp.clip({x}, {low}, {high})", f"{x}.clip(min={low}, max={high})")


@st.composite
def reductions(draw):
    x = draw(with_axes)
    name = one_of(draw, "sum", "mean", "max", "min", "amax", "amin", "var", "std")
    axis = ("axis", some_axes(draw, len(OPERANDS[x])))
    options = draw(st.fixed_dictionaries({}, optional={"keepdims": st.booleans()}))
    if name in ("var", "std"):
        options["ddof"] = one_of(draw, "0", "0.5", "np.int64(0)")
    return call(draw, name, x, axis, **options)


@st.composite
def norms(draw):
    x = draw(with_axes)
    ndim = len(OPERANDS[x])
    order, axis = one_of(draw, "None", "1", "2", "3", "0.5", "inf"), an_axis(draw, ndim)
    if draw(st.booleans()):
        order, axis = "None", "None"
    elif ndim > 1 and draw(st.booleans()):
        order, axis = one_of(draw, "None", "'fro'"), one_of(draw, "(0, 1)", "(-1, 0)")
    return call(draw, "linalg.norm", x, ("ord", order), ("axis", axis), ("keepdims", str(draw(st.booleans()))))


@st.composite
def reshaping(draw):
    x = draw(operands)
    shape = OPERANDS[x]
    ndim, order = len(shape), draw(st.permutations(range(len(shape))))
    permuted = [shape[axis] for axis in order]
    stretched = [2] * draw(st.integers(0, 1)) + [3 if size == 1 else size for size in shape]
    ones = [axis for axis, size in enumerate(shape) if size == 1]
    axes = a_sequence(draw, either_sign(draw, order, ndim))
    forms = [
        f"{x}.reshape({a_sequence(draw, permuted)})",
        f"xp.reshape({x}, {whole_number(draw, -1)})",
        f"{x}.reshape(1, -1)",
        f"{x}.flatten()",
        f"{x}.astype({one_of(draw, 'float', 'np.float64', 'a.dtype')})",
        f"{x}.transpose({axes})",
        f"xp.{one_of(draw, 'transpose', 'permute_dims')}({x}, axes={axes})",
        call(draw, one_of(draw, "ravel", "copy", "squeeze", "transpose"), x),
        call(draw, "squeeze", x, ("axis", str(tuple(either_sign(draw, ones, ndim))))),
        call(draw, "expand_dims", x, ("axis", one_of(draw, an_axis(draw, ndim + 1), "(0, -1)", "[-1, 0]"))),
        call(draw, "broadcast_to", x, ("shape", a_sequence(draw, stretched))),
    ]
    if ndim:
        forms.append(f"xp.swapaxes({x}, axis1={an_axis(draw, ndim)}, axis2={an_axis(draw, ndim)})")
    return one_of(draw, *forms)


@st.composite
def picking(draw):
    x = draw(with_axes)
    shape = OPERANDS[x]
    axis = draw(st.integers(-len(shape), len(shape) - 1))
    size = shape[axis]
    places = draw(st.lists(st.integers(-size, size - 1), max_size=3))
    counts = draw(st.lists(st.integers(0, 2), min_size=size, max_size=size))
    mask = [count > 0 for count in counts]
    index = one_of(draw, str(places), f"xp.asarray({places}, int)", str(mask), f"xp.asarray({mask})", "::-2", "None")
    index = one_of(draw, index, whole_number(draw, draw(st.integers(-size, size - 1))))
    chosen = f"xp.argsort({x}, {axis}){one_of(draw, '', ' // 2', '[:1]')}"
    return one_of(
        draw,
        f"{x}[{':, ' * (axis % len(shape))}{index}]",
        f"sum(row * row for row in {x})",
        call(draw, "repeat", x, ("repeats", one_of(draw, "2", a_sequence(draw, counts))), ("axis", str(axis))),
        call(draw, "repeat", x, ("repeats", whole_number(draw, 2))),
        f"xp.take_along_axis({x}, {chosen}, {one_of(draw, '', 'axis=')}{axis})",
        f"xp.take_along_axis({x}, xp.asarray({places}, int), axis=None)",
    )


@st.composite
def joining(draw):
    x = draw(with_axes)
    shape = OPERANDS[x]
    pair = ", ".join(draw(st.permutations([x, one_of(draw, f"{x} * 2", a_constant(draw, shape))])))
    arrays, ndim = one_of(draw, f"[{pair}]", f"({pair})"), len(shape)
    if ndim > 1 and draw(st.booleans()):
        arrays, ndim = x, ndim - 1
    if draw(st.booleans()):
        return call(draw, "stack", arrays, ("axis", an_axis(draw, ndim + 1)))
    axis = one_of(draw, an_axis(draw, ndim), "None")
    return call(draw, one_of(draw, "concatenate", "concat"), arrays, *one_of(draw, [], [("axis", axis)]))


@st.composite
def products(draw):
    left = one_of(draw, "a", "v", "s", "s[:, :1]", a_constant(draw, (4,)), a_constant(draw, (2, 4)))
    right = one_of(draw, "v", "a.T", "s.swapaxes(1, 2)", "s[:, None].swapaxes(2, 3)")
    if left in OPERANDS:
        right = one_of(draw, right, a_constant(draw, (4,)), a_constant(draw, (4, 2)))
    by_a_number = f"xp.dot({draw(operands)}, {a_constant(draw, ())})"
    return one_of(draw, f"{left} @ {right}", f"xp.matmul({left}, {right})", f"xp.dot({left}, {right})", by_a_number)


@st.composite
def einsums(draw):
    terms = [
        ("a", "jk"), ("v", "k"), ("s", "ijk"), ("column", "jk"), ("column", "jL"), ("s.T", "kji"), ("s[:, :1]", "ijk"),
        ("a", "mk"), ("s", "...k"), ("a", "...k"), ("v", "...k"), ("s[0, 1, 2]", ""), ("a.T", "k..."),
    ]  # fmt: skip
    chosen = draw(st.lists(st.sampled_from(terms), min_size=1, max_size=3))
    if draw(st.booleans()):
        chosen.append((a_constant(draw, (4,)), "k"))
    arrays, inputs = zip(*chosen, strict=True)
    subscripts = one_of(draw, ",", ", ").join(inputs)
    if draw(st.booleans()):
        letters = sorted(set(filter(str.isalpha, subscripts)))
        output = [letter for letter in letters if draw(st.booleans())] + ["..."] * ("..." in subscripts)
        subscripts += "->" + "".join(draw(st.permutations(output)))
    return f"xp.einsum({subscripts!r}, {', '.join(arrays)}{one_of(draw, '', ', optimize=True')})"


CALLS = {
    kind.__name__: kind()
    for kind in (elementwise, arithmetic, choosing, reductions, norms, reshaping, picking, joining, products, einsums)
}
