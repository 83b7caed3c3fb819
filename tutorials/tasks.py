"""How each function of mystats is tried.

A trial takes a package, a drawn set x (n, 3) and a random generator. It returns what it gave the function, and what it
saw, both by name. The student's package must show the same as the reference. Every array is of the same type as x.
"""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from .loading import function_of

Array = NDArray[Any]
Named = dict[str, Any]
Trial = Callable[[ModuleType, Array, Generator], tuple[Named, Named]]
Settings = Callable[[Array, Generator], Named]  # Draws a function's settings, given its first array.

TASKS: dict[str, Trial] = {}  # From each function's name to its trial, in the course's order.
MOST_PARAMETERS_SHOWN = 8
ONLY_OPS = (
    "Your code works on arrays, but for the gradient it gets Nodes, which only an op can take. Use `linear`, `add` and "
    "`relu` in place of @, + and NumPy's functions."
)


class Misshapen(Exception):
    """What came back does not have the form that was asked for."""


def task(trial: Trial) -> Trial:
    TASKS[trial.__name__] = trial
    return trial


def called(function: Callable[..., Any], *arguments: Any, **settings: Any) -> Any:
    """Call it on copies, which it must leave as they are."""
    copies = copy.deepcopy(arguments)
    result = function(*copies, **settings)
    if result is None:
        name = "`backward`" if function.__name__ == "backward" else "it"
        raise Misshapen(f"{name} returned nothing. Give its result back with `return`")
    for before, after in zip(arguments, copies, strict=True):
        if isinstance(before, np.ndarray) and not np.array_equal(before, after):
            raise Misshapen("it changed an array that it was given, which others still need. Make a new array instead")
    return result


@contextmanager
def hinting(kind: type[Exception], hint: str) -> Iterator[None]:
    """Give a hint with this kind of error, which at this step of a trial has just one likely cause."""
    try:
        yield
    except kind as error:
        error.add_note(hint)
        raise


def with_backward(result: Any, x: Array, rng: Generator, names: list[str] | None = None) -> tuple[Named, Named]:
    """Give the value and the gradients for a random upstream gradient, since ones would hide mistakes.

    An op has a gradient for each of the `names`. A statistic has no names, and returns its one gradient bare.
    """
    if not (isinstance(result, tuple) and len(result) == 2 and callable(result[1])):
        raise Misshapen("it should return `value, backward`, where backward is a function")
    value, backward = result
    sizes = rng.uniform(0.5, 2, np.shape(value)).round(1)
    signs = rng.choice([-1, 1], np.shape(value))
    g = np.asarray(sizes * signs, x.dtype)

    gradients = called(backward, g)
    if names is None:
        names, gradients = ["x"], [gradients]
    elif not isinstance(gradients, tuple | list) or len(gradients) != len(names):
        problem = f"backward should return a tuple, with a gradient for each of {', '.join(names)}"
        if len(names) == 1:
            problem += ". A tuple of one needs a comma: (dx,)"
        raise Misshapen(problem)
    return {"g": g}, {"value": value} | gradients_by_name(dict(zip(names, gradients, strict=True)))


def gradients_by_name(gradients: Named) -> Named:
    return {f"gradient at {name}": gradient for name, gradient in gradients.items()}


def near(x: Array) -> Array:
    """Give the drawn set without its offset, where that would only test the rounding."""
    moved: Array = x - x.mean().round(-2)
    return moved


def batch(x: Array) -> Array:
    return np.stack([near(x), 1 - 2 * near(x)[::-1]])


def set_or_batch(x: Array, rng: Generator) -> Array:
    return batch(x) if rng.random() < 0.5 else near(x)


def numbers(x: Array, rng: Generator, *shape: int) -> Array:
    return rng.normal(size=shape).round(2).astype(x.dtype)


def no_settings(x: Array, rng: Generator) -> Named:
    return {}


def statistic(name: str, settings: Settings = no_settings) -> None:
    def trial(my: ModuleType, x: Array, rng: Generator) -> tuple[Named, Named]:
        x = set_or_batch(x, rng)
        given = {"x": x} | settings(x, rng)
        result = called(getattr(my, name), *given.values())
        shape = (*x.shape[:-2], x.shape[-1])
        if isinstance(result, tuple) and len(result) == 2 and np.shape(result[0]) != shape:  # Backward would only fail.
            raise Misshapen(f"its value is shaped {np.shape(result[0])}, and should be {shape}")
        upstream, seen = with_backward(result, x, rng)
        return given | upstream, seen

    TASKS[name] = trial


def op(name: str, arrays: Callable[[Array, Generator], Named], settings: Settings = no_settings) -> None:
    def trial(my: ModuleType, x: Array, rng: Generator) -> tuple[Named, Named]:
        given = {key: array.astype(x.dtype) for key, array in arrays(x, rng).items()}
        first, *others = given.values()
        chosen = settings(first, rng)
        result = called(function_of(my, name), first, *others, **chosen)
        upstream, seen = with_backward(result, x, rng, list(given))
        return given | chosen | upstream, seen

    TASKS[name] = trial


def layer(name: str, new_params: Callable[[ModuleType, Generator], Named], has_mode: bool = True) -> None:
    def trial(my: ModuleType, x: Array, rng: Generator) -> tuple[Named, Named]:
        params = {key: parameter(key, array.shape, x, rng) for key, array in new_params(my, rng).items()}
        x = np.tanh(batch(x)).round(2)  # High moments of large values would only test the rounding.
        training = bool(rng.integers(2))
        mode = {"training": training} if has_mode else {}
        net = getattr(my, name)

        with hinting(
            KeyError, 'The names in `params` are whole, such as "a.W". part(params, "a") picks out a layer\'s.'
        ):
            output = net(copy.deepcopy(params), x.copy(), *mode.values())
        if not isinstance(output, np.ndarray):
            raise Misshapen("it should return its output alone, since the tape finds the gradient")
        labels = rng.integers(output.shape[-1], size=output.shape[:-1])

        def loss_of(nodes: Named) -> Any:
            return my.cross_entropy(net(nodes, x, *mode.values()), labels=labels)

        with hinting(Exception, ONLY_OPS):
            _, gradients = my.value_and_grad(loss_of, params)
        shown: Named = {f"params[{key!r}]": array for key, array in params.items()}
        if len(shown) > MOST_PARAMETERS_SHOWN:
            shown = {"params": "random"}
        return {"x": x} | shown | mode, {"value": output} | gradients_by_name(gradients)

    TASKS[name] = trial


def parameter(name: str, shape: tuple[int, ...], x: Array, rng: Generator) -> Array:
    """Draw a parameter afresh, since a zero at the start would hide mistakes. A running variance must be positive."""
    drawn = numbers(x, rng, *shape)
    return abs(drawn) + 0.5 if "running" in name else drawn / 2


def optimiser(name: str, settings: Settings = no_settings) -> None:
    def trial(my: ModuleType, x: Array, rng: Generator) -> tuple[Named, Named]:
        params = {"W": near(x), "b": numbers(x, rng, 2)}
        chosen = settings(x, rng)
        rates = [0.1, 0.5, 0.2]
        given: Named = copy.deepcopy(params)
        given |= {"rates": rates} | chosen
        state: Named = {}
        seen: Named = {}
        for t, rate in enumerate(rates, 1):
            gradients = {}
            for key, array in params.items():
                gradients[key] = numbers(x, rng, *array.shape) * 10.0 ** int(rng.integers(-3, 2))
                given[f"gradient {t} of {key}"] = gradients[key].copy()
            getattr(my, name)(params, gradients, state, rate, *chosen.values())
            seen |= {f"{key} after step {t}": np.array(array) for key, array in params.items()}
        return given, seen

    TASKS[name] = trial


statistic("mean")
statistic("moment", lambda x, rng: {"k": int(rng.integers(2, 7))})
statistic("ranked", lambda x, rng: {"rank": int(rng.integers(x.shape[-2]))})
statistic("median")


def product(x1: Array, x2: Array, *, factor: float = 1) -> tuple[Array, Callable[[Array], Any]]:
    return factor * x1 * x2, lambda g: (g * factor * x2, g * factor * x1)


def total(x: Array) -> tuple[Array, Callable[[Array], Any]]:
    return x.sum(), lambda g: (g * np.ones_like(x),)


@task
def record(my: ModuleType, x: Array, rng: Generator) -> tuple[Named, Named]:
    plain = my.record(product, (x, x), {"factor": 2})
    if not isinstance(plain, np.ndarray):
        raise Misshapen("with no Node among the inputs, it should return the plain value")

    tape: list[Any] = []
    inputs = (x + 1, my.Node(x, tape))
    if rng.integers(2) == 0:
        inputs = inputs[::-1]
    output = my.record(product, inputs, {"factor": 3})
    if not isinstance(output, my.Node):
        raise Misshapen("with a Node among the inputs, in any place, it should return a Node")
    if output.tape is not tape:
        raise Misshapen("the new Node should have the very same list for its tape as the Node among the inputs")
    if len(tape) != 1 or len(tape[0]) != 3 or tape[0][1] is not output:
        raise Misshapen("it should append one step to the tape: (inputs, output, backward), with the new Node")
    recorded_inputs, _, backward = tape[0]
    if list(map(id, recorded_inputs)) != list(map(id, inputs)):
        raise Misshapen("the step on the tape should hold all the inputs as they came, both Nodes and plain arrays")
    given = {"function": "factor * x1 * x2", "x": x, "inputs": "x + 1 and a Node of x", "factor": 3}
    return given, {"value": output.value, "plain value": plain, "backward on the tape": backward(x)[0]}


PROGRAM = "sum((x1^2 + x2^2 + 3 x1 x2) (x1 + x2)), with an unused step among the others"


def program(my: ModuleType, x1: Any, x2: Any) -> Any:
    """Each input has a step to itself, and a sum hands one array to two inputs that have another gradient to come."""
    times = my.op(product)
    squares = my.add(times(x1, x1), times(x2, x2))
    times(squares, squares)
    polynomial = my.add(squares, times(times(x1, x2), 3.0))
    return my.op(total)(times(polynomial, my.add(x1, x2)))


@task
def play_back(my: ModuleType, x: Array, rng: Generator) -> tuple[Named, Named]:
    given: Named = {"loss": PROGRAM, "x1": near(x), "x2": numbers(x, rng, *x.shape)}
    tape: list[Any] = []
    x1 = my.Node(given["x1"].copy(), tape)
    x2 = my.Node(given["x2"].copy(), tape)
    my.play_back(program(my, x1, x2))
    return given, gradients_by_name({"x1": x1.gradient, "x2": x2.gradient})


@task
def value_and_grad(my: ModuleType, x: Array, rng: Generator) -> tuple[Named, Named]:
    params: Named = {"x1": near(x), "x2": numbers(x, rng, *x.shape), "unused": numbers(x, rng, 2)}
    for _ in range(2):  # The second call must not see the first one's tape.
        loss, gradients = my.value_and_grad(lambda nodes: program(my, nodes["x1"], nodes["x2"]), params)
        if not isinstance(params["x1"], np.ndarray):
            raise Misshapen("it should leave `params` as it is, and put the Nodes in a new dict")
    if isinstance(loss, my.Node):
        raise Misshapen("it should return the loss's value, and not its Node")
    seen = {"value": loss} | gradients_by_name({name: gradients[name] for name in params})
    return {"loss": PROGRAM} | params, seen


def logits(x: Array, rng: Generator) -> Named:
    """Some logits lie far apart, and some rows are far from 0. Either makes a careless exp overflow."""
    z = set_or_batch(x, rng) * rng.choice([1, 1000])
    return {"z": z + 1000 * rng.integers(2, size=(len(x), 1))}


op("linear", lambda x, rng: {"x": set_or_batch(x, rng), "W": numbers(x, rng, 3, 2), "b": numbers(x, rng, 2)})
op("relu", lambda x, rng: {"x": near(x)})
op("add", lambda x, rng: {"x1": x, "x2": x * x})
op("cross_entropy", logits, lambda z, rng: {"labels": rng.integers(3, size=z.shape[:-1])})


@task
def initialise(my: ModuleType, x: Array, rng: Generator) -> tuple[Named, Named]:
    """Any distribution of the right mean and variance will do, so the weights are judged by those alone."""
    inputs, outputs = 10 * len(x) + 40, 900

    def weights(seed: int) -> Array:
        return np.asarray(my.initialise(np.random.default_rng(seed), inputs, outputs))

    seed = int(rng.integers(99))
    W = weights(seed)
    scaled_variance = W.var() * inputs
    follows_seed = np.array_equal(W, weights(seed)) and not np.array_equal(W, weights(99))
    return {"inputs": inputs, "outputs": outputs}, {
        "shape": W.shape,
        "mean is near 0": abs(W.mean()) < 0.05 * W.std(),
        "variance times inputs": 2 if abs(scaled_variance - 2) < 0.2 else scaled_variance,
        "same weights only for the same seed": follows_seed,
    }


optimiser("sgd_step", lambda x, rng: {"momentum": float(rng.choice([0.9, 0.5]))})


@task
def train(my: ModuleType, x: Array, rng: Generator) -> tuple[Named, Named]:
    def net(params: Named, x: Array, training: bool) -> Any:
        return my.linear(x if training else 0 * x, params["W"], params["b"])

    params = {"W": numbers(x, rng, 3, 2), "b": numbers(x, rng, 2)}
    rates = np.array([0.1, 0.3, 0.2])
    batches = ((near(x) + k, rng.integers(2, size=len(x))) for k in range(50))  # They end, in case the loop does not.
    losses = my.train(net, params, batches, my.sgd_step, rates)
    return {"net": "one linear layer", "rates": rates}, {"losses": losses, "W after training": params["W"]}


op("nine_statistics", lambda x, rng: {"x": batch(x)})
op("mix", lambda x, rng: {"rows": numbers(x, rng, min(len(x), 3), 9, 2), "w": numbers(x, rng, 9)})
op("beside", lambda x, rng: {"points": batch(x), "per_set": numbers(x, rng, 2, 2)})
layer("global_branch", lambda my, rng: my.new_global(rng, 3, 4), has_mode=False)
layer("statsconv", lambda my, rng: my.new_statsconv(rng, 3, 4, 1))


@task
def batch_norm(my: ModuleType, x: Array, rng: Generator) -> tuple[Named, Named]:
    given: Named = {"x": set_or_batch(x, rng), "scale": numbers(x, rng, 3), "shift": numbers(x, rng, 3)}
    running = parameter("running", (2, 3), x, rng)
    training = bool(rng.integers(2))
    afterwards = running.copy()  # This is the one array that the op may change.
    function = function_of(my, "batch_norm")
    result = called(lambda *arrays: function(*arrays, afterwards, training=training), *given.values())
    upstream, seen = with_backward(result, x, rng, [*given, "running"])
    return given | {"running": running, "training": training} | upstream, seen | {"running afterwards": afterwards}


def new_block(my: ModuleType, rng: Generator) -> Any:
    return my.named({"conv": my.new_statsconv(rng, 3, 4, 1), "dense": my.new_dense(rng, 4, 3, 1)})


layer("residual_block", new_block)
optimiser("adam_step")
layer("classifier", lambda my, rng: my.new_classifier(rng, 3, 2, width=4))
layer("segmenter", lambda my, rng: my.new_segmenter(rng, 3, 2, width=4))


def images_and_kernel(x: Array, rng: Generator) -> Named:
    """The drawn set only decides the sizes. For a set of one or two points, the example can be worked by hand."""
    is_small = len(x) <= 2
    images, channels, outputs = (1, 1, 1) if is_small else (2, 2, 3)
    side = 2 if is_small else int(rng.integers(2, 4))
    return {
        "x": rng.integers(-3, 4, (images, side + 1, side + 2, channels)),  # Not square, to tell rows from columns.
        "W": rng.integers(-3, 4, (side, side, channels, outputs)),
        "b": rng.integers(1, 4, outputs),
    }


op("convolve", images_and_kernel)
