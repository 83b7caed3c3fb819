"""Common mistakes in mystats, each with its hint. Reading on spoils the tasks.

A mistake is a change to the reference: a piece of its code, and what replaces that piece. The grader gives a hint only
when the student's function goes wrong in the same way as the changed reference, number for number.
"""

import inspect
from types import ModuleType

from .loading import REFERENCE, function_of, load

WRONG_AXIS = "The points are axis -2. In a batch, axis 0 is the sets."
NO_UPSTREAM = "Your gradient is not multiplied by the upstream gradient g."
MODE = "Pass `training` on to every layer, in place of a fixed True or False."
NETS = [
    ('relu(dense(part(params, "hidden"), x, training))', 'dense(part(params, "hidden"), x, training)',
     'The layer "hidden" needs a relu after it.'),
    ('dense(part(params, "last"), x, training)', 'relu(dense(part(params, "last"), x, training))',
     "The last layer has no relu, because a logit may be negative."),
    ("training", "True", MODE),
    ("training", "False", MODE),
]  # fmt: skip

MISTAKES = {
    "mean": [
        ("x.mean(axis=-2)", "x.mean(axis=0)", WRONG_AXIS),
        ("x.shape[-2]", "len(x)", "n is x.shape[-2]. In a batch, len(x) is the number of sets."),
        ("g[..., None, :] /", "1 /", NO_UPSTREAM),
        (" / x.shape[-2]", "", "Each point moves the mean by only 1 / n, so divide g by n."),
        ("np.broadcast_to(g[..., None, :] / x.shape[-2], x.shape)", "g / x.shape[-2]",
         "Every point needs its own copy of g / n. Multiply g[..., None, :] by np.ones_like(x)."),
    ],
    "moment": [
        ("x - x.mean(axis=-2, keepdims=True)", "x", "Subtract the mean before you take the power."),
        ("axis=-2", "axis=0", WRONG_AXIS),
        ("(power - power.mean(axis=-2, keepdims=True))", "power",
         "You have left out the path through the mean. Subtract the mean of c^(k-1)."),
        ("power.mean(axis=-2, keepdims=True)", "power.mean()", "Take the mean of c^(k-1) along axis -2 only."),
        ("g[..., None, :] * ", "", NO_UPSTREAM),
    ],
    "ranked": [
        ("axis=-2)[", "axis=-1)[", "You have sorted each point's channels. Sort along the points, which are axis -2."),
        ("g / tied.sum(axis=-2, dtype=x.dtype)", "g", "Each tied point gets the whole of g. They should share it."),
        ("x == value[..., None, :]", "(x == value[..., None, :]) & ((x == value[..., None, :]).cumsum(-2) == 1)",
         "The first of the tied points gets all of g. Find every point that equals the value, and share g among them."),
    ],
    "median": [
        ("(n - 1) // 2", "n // 2", "When n is even there are two middle values, and the median is their average."),
        ("g / 2", "g", "The median is half of each middle value, so each of them gets half of g."),
    ],
    "record": [(", **settings)", ")", "Pass the settings on to the function.")],
    "play_back": [
        ("continue", "break", "A step whose output has no gradient is skipped, but the steps before it still count."),
        ("if output.gradient is None", "if False", "Skip a step if its output's gradient is still None."),
        ("pop()", "pop(0)", "Go from the last step to the first."),
        ("gradient if x.gradient is None else x.gradient + gradient", "gradient",
         "A value that is used twice gets two gradients. Add the second to the first, and do not replace it."),
        ("x.gradient + gradient", "x.gradient.__iadd__(gradient)",
         "+= changes an array that another Node shares. Write x.gradient = x.gradient + gradient."),
    ],
    "value_and_grad": [
        ("Node(array, tape)", "Node(array, [])", "Each parameter has a tape of its own. They must all share one list."),
        ("np.zeros_like(x.value) if", "None if", "A parameter that had no effect gets zeros, and not None."),
    ],
    "linear": [
        ("g.sum(axis=0)", "g.mean(axis=0)", "b is added to every row, so db is the sum of the rows, not their mean."),
        ("rows.T @ g", "g.T @ rows", "Your dW is transposed. It must have the shape of W."),
        ("(g @ W.T).reshape(x.shape)", "g @ W.T", "Give dx the shape of x again."),
    ],
    "relu": [
        ("x > 0", "x >= 0", "Where x is exactly 0, our slope is 0."),
        ("x > 0", "g > 0", "It is the sign of x that decides where the gradient passes, and not the sign of g."),
    ],
    "add": [("(g, g)", "(g / 2, g / 2)", "Each input moves the sum by as much as it moves, so each gets all of g.")],
    "cross_entropy": [
        ("z.max(axis=-1, keepdims=True)", "0", "exp overflows on large logits. Subtract each row's max first."),
        ("z.max(axis=-1, keepdims=True)", "z.max()", "Subtract from each row its own max, and not the whole array's."),
        ("z - np.log(np.exp(z).sum(axis=-1, keepdims=True))", "np.log(np.exp(z) / np.exp(z).sum(-1, keepdims=True))",
         "A tiny p rounds to 0, which has no logarithm. Compute log p as z - log(sum(exp(z)))."),
        (".sum() / labels.size", ".sum()", "The loss is the mean over the rows, and you have their sum."),
        ("one_hot) / labels.size", "one_hot)", "The loss is a mean, so divide its gradient by the number of rows too."),
        ("one_hot) / labels.size", "one_hot) / len(z)", "z may have three axes, so count the rows with labels.size."),
        ("g * (np.exp", "(np.exp", NO_UPSTREAM),
    ],
    "initialise": [
        ("np.sqrt(2 / inputs)", "2 / inputs", "rng.normal takes the standard deviation, the root of the variance."),
        ("2 / inputs", "2 / outputs", "The variance depends on the number of inputs, and not of outputs."),
        ("rng.normal", "np.random.normal", "Draw from the `rng` that you are given, so that a run can be repeated."),
    ],
    "sgd_step": [
        ("state.get(name, 0)", "0", "The velocity starts again from 0 in every step. Keep it in `state`."),
        ("momentum *", "0.9 *", "Use the argument `momentum`, which is not always 0.9."),
        ("- rate", "+ rate", "That step goes uphill. Subtract it."),
        ("params[name] = ", "", "The parameters have not changed. Store each new array in params[name]."),
    ],
    "train": [
        ("gradients, state,", "gradients, {},", "Each step gets an empty `state`. Make it once, before the loop."),
        ("losses.append(loss)", "return [loss]", "You return after the first step. Move `return` out of the loop."),
        ("x, True)", "x, False)", "Call the net with True for `training`."),
    ],
    "nine_statistics": [
        ("ranked(x, x.shape[-2] - 1), ranked(x, 0)", "ranked(x, 0), ranked(x, x.shape[-2] - 1)",
         "The max comes before the min."),
        ("g[..., j, :]", "g[..., 0, :]", "Give statistic j its own row of the upstream gradient, g[:, j]."),
    ],
    "mix": [
        ("rows, g))", "rows, g) / g.size)", "The gradient at w is a sum over the sets and channels, and not a mean."),
    ],
    "beside": [
        ("[points, copies]", "[copies, points]", "A point's own channels come first."),
        (".sum(axis=1)", ".mean(axis=1)", "A value that was copied to n points gets the sum of their n gradients."),
    ],
    "global_branch": [
        ("relu(", "(", "There is a relu between the linear layer and the mix."),
        ('mix(relu(linear(nine_statistics(x), params["W"], params["b"])), params["w"])',
         'relu(mix(linear(nine_statistics(x), params["W"], params["b"]), params["w"]))',
         "The relu comes before the mix."),
    ],
    "statsconv": [("relu(", "(", "The point branch needs a relu after its dense layer."), *NETS[2:]],
    "batch_norm": [
        ("np.sqrt(m2 + 1e-5)", "np.sqrt(m2) + 1e-5", "The 1e-5 belongs under the root."),
        ("rows.var(axis=0)", "rows.var(axis=0, ddof=1)", "The variance divides by the number of rows, not one less."),
        ("(to_shift + u * to_scale)", "0", "In training, x also moves m1 and m2, which gives dx two more terms."),
        ("(to_shift + u * to_scale)", "to_shift", "You have left out the path through the variance, u mean(g u)."),
        ("if training:\n            g", "if True:\n            g",
         "In prediction, m1 and m2 do not depend on x, so dx has only its first term."),
        ("running += ", "_ = ", "`running` has not changed. Use +=, so that the caller's array changes in place."),
    ],
    "residual_block": [
        ("relu(add(x, change))", "add(x, change)", "Take the relu of the sum."),
        ("add(x, change)", "change", "The shortcut is missing. Add x to the change, with the op `add`."),
        *NETS[2:],
    ],
    "adam_step": [
        ("(size + 1e-8)", "np.sqrt(size**2 + 1e-8)", "The 1e-8 is added after the root, and you have it inside."),
        ("t + 1", "1", "t stays at 1. Keep it in `state`, and add 1 in each step."),
        ("t = t + 1", "t = state['t'] = state.get('t', 0) + 1", "t goes up once a step, not once for each parameter."),
        ("average / (1 - 0.9**t), np.sqrt(square / (1 - 0.999**t))", "average, np.sqrt(square)",
         "Both averages start too small. Divide them by 1 - 0.9^t and 1 - 0.999^t."),
        ("state[name] = t, average, square", "state[name] = t, 0, 0", "Keep `average` and `square` in `state`."),
    ],
    "classifier": [
        ('relu(dense(part(params, "wide"), x, training))', 'dense(part(params, "wide"), x, training)',
         'The layer "wide" needs a relu after it.'),
        *NETS,
    ],
    "segmenter": NETS,
    "convolve": [
        ("dx[window] +=", "dx[window] =",
         "A pixel lies in several windows. Add each window's gradient to dx, and do not replace what is there."),
        ("@ W[i, j] for", "@ W[j, i] for", "Your kernel is transposed. Its axis 0 goes with the image's rows."),
        ("@ W[i, j] for", "@ W[-1 - i, -1 - j] for", "Your kernel is flipped. W[0, 0] meets the top left pixel."),
        (".T @ rows", ".T @ rows / len(rows)", "A weight is used at every place, so dW is a sum, and not a mean."),
        ("rows.sum(axis=0)", "rows.mean(axis=0)", "b is added at every place, so db is a sum, and not a mean."),
        ("return b + ", "return ", "Add the bias b."),
        ("return b + ", "return K * K * b + ", "You add b once for each window. Add it just once."),
    ],
}  # fmt: skip


def reference_with(name: str, old: str, new: str) -> ModuleType:
    """Load the reference package, with one piece of this function's body replaced."""
    package = load(REFERENCE)
    function = function_of(package, name)
    heading, quotes, body = inspect.getsource(function).rpartition('"""')
    scope = dict(function.__globals__)
    exec(heading + quotes + body.replace(old, new), scope)
    function.__code__ = inspect.unwrap(scope[name]).__code__
    return package
