"""How each function of mystats is tried, and its hints. Reading on spoils them.

A trial takes a package, a drawn set x (n, 3) and a random generator. It returns what it gave the function, and what it
saw, both by name. The student's package must show the same as the reference.
"""

import copy
import itertools

import numpy as np

from tutorials.loading import function_of

TASKS = {}  # In the course's order: a trial, and a hint for each thing that it sees.


class Misshapen(Exception):
    """What came back does not have the form that was asked for."""


def task(name, **hints):
    def register(trial):
        TASKS[name] = trial, hints
        return trial

    return register


def called(function, *arguments, **settings):
    """Call it on copies, which it must leave as they are."""
    copies = copy.deepcopy(arguments)
    result = function(*copies, **settings)
    if not all(np.array_equal(a, b) for a, b in zip(arguments, copies, strict=True) if isinstance(a, np.ndarray)):
        raise Misshapen("it changed an array that it was given, which others still need: write a = a + b, not a += b")
    return result


def with_backward(result, rng, names=None):
    """The value and the gradients, for a random upstream gradient: ones would hide mistakes."""
    if not (isinstance(result, tuple) and len(result) == 2 and callable(result[1])):
        raise Misshapen("it should return `value, backward`, where backward is a function")
    g = np.asarray(rng.uniform(0.5, 2, np.shape(result[0])).round(1) * rng.choice([-1, 1], np.shape(result[0])))
    gradients = called(result[1], g)
    if names and not (isinstance(gradients, tuple | list) and len(gradients) == len(names)):
        raise Misshapen(
            f"backward should return a tuple, with a gradient for each of {', '.join(names)}"
            + ": (dx,)" * (len(names) == 1)
        )
    found = dict(zip(names, gradients, strict=True)) if names else {"x": gradients}
    return {"g": g}, {"value": result[0]} | {f"gradient at {name}": each for name, each in found.items()}


def near(x):
    """The drawn set without its offset, where that would only test the rounding."""
    return x - x.mean().round(-2)


def batch(x):
    return np.stack([near(x), 1 - 2 * near(x)[::-1]])


def numbers(rng, *shape):
    return rng.normal(size=shape).round(2)


def statistic(name, settings=lambda x, rng: {}, **hints):
    def trial(my, x, rng):
        x = batch(x) if rng.random() < 0.5 else near(x)
        given = {"x": x} | settings(x, rng)
        upstream, seen = with_backward(called(getattr(my, name), *given.values()), rng)
        return given | upstream, seen

    task(name, **hints)(trial)


def op(name, arrays, settings=lambda given, rng: {}, **hints):
    def trial(my, x, rng):
        given = arrays(x, rng)
        chosen = settings(given, rng)
        upstream, seen = with_backward(called(function_of(my, name), *given.values(), **chosen), rng, list(given))
        return given | chosen | upstream, seen

    task(name, **hints)(trial)


def layer(name, parameters, hint, has_mode=True):
    def trial(my, x, rng):
        p = {
            key: abs(numbers(rng, *a.shape)) + 0.5 if "running" in key else numbers(rng, *a.shape) / 2
            for key, a in parameters(my, rng).items()
        }
        x, mode = np.tanh(batch(x)).round(2), [bool(rng.integers(2))] * has_mode
        plain = getattr(my, name)(copy.deepcopy(p), x.copy(), *mode)
        if not isinstance(plain, np.ndarray):
            raise Misshapen("it should return its output alone: the tape finds the gradient")
        labels = rng.integers(plain.shape[-1], size=plain.shape[:-1])
        _, gradients = my.value_and_grad(lambda p: my.cross_entropy(getattr(my, name)(p, x, *mode), labels=labels), p)
        seen = {"value": plain} | {f"gradient at {key}": g for key, g in gradients.items()}
        shown = {"p": "random"} if len(p) > 8 else {f"p[{key!r}]": array for key, array in p.items()}
        return {"x": x} | shown | dict.fromkeys(["training"] * has_mode, mode and mode[0]), seen

    task(name, value=hint, gradient="Use only ops, since the tape sees nothing else.")(trial)


AXIS = "The points are axis -2, in one set and in a batch alike. g[..., None, :] gives g an axis for them."
statistic("mean", value=AXIS, gradient=f"Every point gets g / n, so the result has the shape of x. {AXIS}")
statistic(
    "moment",
    lambda x, rng: {"k": int(rng.integers(2, 7))},
    value="Centre each channel of each set first (keepdims=True helps), and divide the sum by n.",
    gradient="Multiply by g, and remember the path through the mean: subtract the mean of c^(k-1).",
)
statistic(
    "ranked",
    lambda x, rng: {"rank": int(rng.integers(x.shape[-2]))},
    value="Sort a copy along axis -2, and take [..., rank, :].",
    gradient="Find all the points that equal the value, channel by channel, and divide g by their number.",
)
statistic(
    "median",
    value="For an even n there are two middle values.",
    gradient="Each of the two middle values gets half of g, even if they are the same one.",
)


def product(a, b, *, factor=1):
    return factor * a * b, lambda g: (g * factor * b, g * factor * a)


def total(a):
    return a.sum(), lambda g: (g * np.ones_like(a),)


@task(
    "record",
    value="Pass the settings on, and take .value of the inputs that are Nodes.",
    plain="If no input is a Node, return the value itself, and record nothing.",
    tape="Append (inputs, output, backward), with the inputs as they came, to the tape of any Node among them.",
)
def record(my, x, rng):
    tape, plain = [], my.record(product, (x, x), {"factor": 2})
    inputs = (x + 1, my.Node(x, tape))[:: rng.choice([-1, 1])]
    output = my.record(product, inputs, {"factor": 3})
    if not isinstance(output, my.Node):
        raise Misshapen("with a Node among the inputs, in any place, it should return a Node")
    (*own,), node, backward = tape[0] if len(tape) == 1 else ((), None, None)
    is_noted = output.tape is tape and node is output and list(map(id, own)) == list(map(id, inputs))
    is_noted = is_noted and np.array_equal(backward(x)[0], 3 * x * getattr(inputs[1], "value", inputs[1]))
    return {"x": x}, {
        "value": output.value,
        "plain result": isinstance(plain, np.ndarray) and plain,
        "tape is right": is_noted,
    }


def program(my, a, b):
    """sum((a + b + 3 a b) (a + b)), with a step that leads nowhere. A sum hands one array to both of its inputs."""
    times = my.op(product)
    times(a, a)
    thrice, both = times(times(a, b), np.float64(3)), my.add(a, b)
    return my.op(total)(times(my.add(both, thrice), both))


@task(
    "play_back",
    gradient="Go from the last step to the first. A value that is used twice gets the sum of both gradients, as a new "
    "array: += would change one that another node shares.",
)
def play_back(my, x, rng):
    tape, y = [], numbers(rng, *x.shape)
    a, b = my.Node(x.copy(), tape), my.Node(y.copy(), tape)
    my.play_back(program(my, a, b))
    return {"loss": "sum((a + b + 3 a b) (a + b))", "a": x, "b": y}, {
        "gradient at a": a.gradient,
        "gradient at b": b.gradient,
    }


@task(
    "value_and_grad",
    value="Return loss.value, not the Node.",
    gradient="Make a new tape in each call, and call play_back. A gradient that is still None becomes zeros.",
)
def value_and_grad(my, x, rng):
    p = {"a": x.copy(), "b": numbers(rng, *x.shape), "unused": np.ones(2)}
    my.value_and_grad(lambda p: program(my, p["a"], p["b"]), p)
    loss, gradients = my.value_and_grad(lambda p: program(my, p["a"], p["b"]), p)
    if not isinstance(p["a"], np.ndarray):
        raise Misshapen("it should leave `parameters` as it is, and put the Nodes in a new dict")
    return {"loss": "sum((a + b + 3 a b) (a + b))"} | p, {"value": loss} | {
        f"gradient at {name}": gradients[name] for name in p
    }


def some_rows(x, rng):
    return batch(x) if rng.random() < 0.5 else near(x)


op(
    "linear",
    lambda x, rng: {"x": some_rows(x, rng), "W": numbers(rng, 3, 2), "b": numbers(rng, 2)},
    value="x @ W + b.",
    gradient="For dW and db, first reshape x and g to two axes, with reshape(-1, ...). They are sums, not means.",
)
op("relu", lambda x, rng: {"x": near(x)}, value="np.maximum(x, 0).", gradient="Pass g on only where x > 0.")
op("add", lambda x, rng: {"a": x, "b": x * x}, value="a + b.", gradient="Each input gets g as it is.")
op(
    "cross_entropy",
    lambda x, rng: {"z": some_rows(x, rng) * rng.choice([1, 1000]) + 1000 * rng.integers(2, size=(len(x), 1))},
    lambda given, rng: {"labels": rng.integers(3, size=given["z"].shape[:-1])},
    value="Take the mean over all rows. Subtract each row's own max, and find log p as z - log(sum(exp(z))).",
    gradient="Take 1 from p at the true class, divide by the number of rows, which is labels.size, and multiply by g.",
)


@task(
    "initialise",
    shape="It has a row for each input.",
    mean="Half of the weights should be negative.",
    variance="The variance is 2 / inputs, so the standard deviation is its root.",
    same="Draw from the `rng` that you are given.",
)
def initialise(my, x, rng):
    inputs, outputs, seed = 10 * len(x) + 40, 900, rng.integers(99)
    W, again, other = (np.asarray(my.initialise(np.random.default_rng(s), inputs, outputs)) for s in (seed, seed, 99))
    return {"inputs": inputs, "outputs": outputs}, {
        "shape": W.shape,
        "mean is near 0": abs(W.mean()) < 0.05 * W.std(),
        "variance times inputs": 2 if abs(W.var() * inputs - 2) < 0.2 else W.var() * inputs,
        "same weights only for the same seed": np.array_equal(W, again) and not np.array_equal(W, other),
    }


def optimiser(name, settings, hint):
    def trial(my, x, rng):
        p, state, seen = {"a": near(x), "b": numbers(rng, 2)}, {}, {}
        chosen = settings(rng)
        given = {key: array.copy() for key, array in p.items()} | {"rates": [0.1, 0.5, 0.2]} | chosen
        for t, rate in enumerate(given["rates"], 1):
            gradients = {key: numbers(rng, *array.shape) * 10.0 ** rng.integers(-3, 2) for key, array in p.items()}
            given |= {f"gradient {t} of {key}": g.copy() for key, g in gradients.items()}
            getattr(my, name)(p, gradients, state, rate, *chosen.values())
            seen |= {f"parameter {key} after step {t}": np.array(array) for key, array in p.items()}
        return given, seen

    task(name, parameter=hint)(trial)


optimiser(
    "sgd_step",
    lambda rng: {"momentum": rng.choice([0.9, 0.5])},
    "Keep each parameter's v in `state`, without the rate in it, and store the new parameter in `parameters`.",
)


@task(
    "train",
    losses="Take a new batch for each rate, pass True for `training`, and make `state` only once, before the loop.",
    parameter="Pass the same `state` to every step, each with its own rate, and change the dict that you were given.",
)
def train(my, x, rng):
    def net(p, x, training):
        return my.linear(x if training else 0 * x, p["W"], p["b"])

    p, rates = {"W": numbers(rng, 3, 2), "b": numbers(rng, 2)}, [0.1, 0.3, 0.2]
    data = ((near(x) + k, rng.integers(2, size=len(x))) for k in itertools.islice(itertools.count(), 50))
    losses = my.train(net, p, data, my.sgd_step, rates)
    return {"net": "one linear layer", "rates": rates}, {"losses": losses, "parameter W": p["W"]}


op(
    "nine_statistics",
    lambda x, rng: {"x": batch(x)},
    value="Stack the mean, moments 2 to 6, the max, the min and the median along axis 1, in that order.",
    gradient="Give statistic i its own part, g[:, i], and add up the nine results.",
)
op(
    "mix",
    lambda x, rng: {"rows": numbers(rng, min(len(x), 3), 9, 2), "w": numbers(rng, 9)},
    value="Multiply row i of every set by w[i], and sum over axis 1.",
    gradient="Row i gets w[i] times g. w[i] gets g times row i, summed over both the sets and the channels.",
)
op(
    "beside",
    lambda x, rng: {"points": batch(x), "per_set": numbers(rng, 2, 2)},
    value="Repeat each set's row for all its points, and concatenate along the channels, the points' own first.",
    gradient="Cut g in two along the channels. A value that was copied to n points gets the sum of their gradients.",
)
layer(
    "global_branch",
    lambda my, rng: my.new_global(rng, 3, 4),
    "The order is nine_statistics, linear, relu, mix.",
    has_mode=False,
)
layer(
    "statsconv",
    lambda my, rng: my.new_statsconv(rng, 3, 4, 1),
    "Both branches take x itself. The point branch has a relu and comes first; pass `training` on.",
)


@task(
    "batch_norm",
    value="In training use the batch's own mean and variance, over every axis but the last. 1e-5 is under the root.",
    gradient="In training, m and s depend on x too, which gives dx its two further terms. Otherwise they do not.",
    running="In training, and only then, change it in place: running += 0.1 * (new - running).",
)
def batch_norm(my, x, rng):
    given = {"x": some_rows(x, rng), "scale": numbers(rng, 3), "shift": numbers(rng, 3)}
    running, training = abs(numbers(rng, 2, 3)) + 0.5, bool(rng.integers(2))
    after, function = running.copy(), function_of(my, "batch_norm")
    result = called(lambda *arrays: function(*arrays, after, training=training), *given.values())
    upstream, seen = with_backward(result, rng, [*given, "running"])
    return given | {"running": running, "training": training} | upstream, seen | {"running afterwards": after}


layer(
    "residual_block",
    lambda my, rng: my.named({"conv": my.new_statsconv(rng, 3, 4, 1), "dense": my.new_dense(rng, 4, 3, 1)}),
    "Add x to the output of dense with the op `add`, and take the relu last.",
)
optimiser(
    "adam_step", lambda rng: {}, "Keep m, v and the count t in `state`. t goes up once a step, not once a parameter."
)
IN_TURN = "Go through the docstring's parts in turn, each with its own part of p. The last has no relu."
layer("classifier", lambda my, rng: my.new_classifier(rng, 3, 2, width=4), IN_TURN)
layer("segmenter", lambda my, rng: my.new_segmenter(rng, 3, 2, width=4), IN_TURN)
