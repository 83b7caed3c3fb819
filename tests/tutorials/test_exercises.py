"""Solutions pass and blanks do not. A wrong answer is shown beside the right one, and blamed only for what it did."""

import ast
import copy
import inspect
import re
import runpy
import sys
from fractions import Fraction
from functools import cache

import numpy as np
import pytest

import minstats as ms
from minstats import transforms as T
from tutorials.build import SCRIPTS
from tutorials.exercises import EXERCISES, Exercise, check, verdict, yours_or_solution
from tutorials.exercises.calling import Answer
from tutorials.exercises.checking import ADVICE, OUR_FAULT
from tutorials.loading import SOLUTIONS
from tutorials.stopping import Stop

each_exercise = pytest.mark.parametrize("name", EXERCISES)

# These have many right answers, so there is no `right` to show.
OPEN = {"moment_twins", "inner_feature", "mode_counterexample", "unsettled_sample", "pooling_twins", "scores_for_max"}
OPEN |= {"edge_kernel", "new_pipeline"}
OPS = ["divide", "tanh", "add_to_points", "soft_max", "max_pool", "silu_explicit"]


def script_of(name):
    (script,) = (each for each in SCRIPTS if int(each.name[:2]) == EXERCISES[name].lesson)
    return script


@cache
def solution(name):
    return runpy.run_path(str(SOLUTIONS / script_of(name).name))[name]


def blank(name):
    """The function as the lesson hands it out. As in `minstats grade`, Python does not keep its text."""
    statements = ast.parse(script_of(name).read_text("utf-8")).body
    (node,) = (each for each in statements if getattr(each, "name", None) == name)
    namespace = {"ms": ms}
    exec(ast.unparse(node), namespace)
    return namespace[name]


def judged(name, answer):
    found = EXERCISES[name].verdict(answer)
    assert OUR_FAULT not in str(found)
    return found


def names_in(found):
    return [match[1] for line in found.example if (match := re.match(r"  (\S.*?) = ", line))]


def blames(found):
    return found.hint is not None and not found.hint.startswith(ADVICE)


def test_the_exercises_are_numbered_like_their_graders():
    in_lessons = []
    for script in SCRIPTS:
        text = script.read_text("utf-8")
        names = re.findall(r"^check\((\w+)\)$", text, re.MULTILINE)
        graded = [EXERCISES[name].number for name in names]
        assert graded == [f"{int(script.name[:2])}.{i + 1}" for i in range(len(graded))]
        assert graded == re.findall(r"^# \*\*(\d+\.\d)\b", text, re.MULTILINE)
        in_lessons += names
    assert in_lessons == list(EXERCISES)


@each_exercise
def test_the_solution_passes(name):
    assert judged(name, solution(name)).status == "passed"


@each_exercise
def test_the_blank_is_not_written(name):
    assert judged(name, blank(name)).status == "not written"


def numpy_quartiles(x):
    return np.ptp(np.quantile(x, [0.25, 0.75], axis=0, method="averaged_inverted_cdf"), axis=0)


def attention(output):
    class Attention(ms.Module):
        def __init__(self, width, rng):
            self.query, self.key, self.value = (ms.Linear(width, width, rng=rng) for _ in range(3))

        def forward(self, x, training, rng):
            return output(x, self.query(x) @ self.key(x).T, self.value(x))

    return Attention


def centred(x):
    return x - x.mean(axis=0)


def blocks(x):
    return x.reshape(len(x) // 2, 2, -1, 2)


def shared(g, is_max):
    return g * is_max / is_max.sum(axis=(1, 3), keepdims=True)


def pooling(gradient):
    """The gradient is a function of g and of which pixels equal their block's max, both shaped like `blocks`."""

    def max_pool(x):
        top = blocks(x).max(axis=(1, 3), keepdims=True)
        is_max = blocks(x) == top
        return top[:, 0, :, 0], lambda g: (gradient(g[:, None, :, None], is_max).reshape(x.shape),)

    return max_pool


def pooling_with_loops(choose):
    def max_pool(x):
        value = np.zeros((x.shape[0] // 2, x.shape[1] // 2))
        windows = {(r, c): np.s_[2 * r : 2 * r + 2, 2 * c : 2 * c + 2] for r, c in np.ndindex(value.shape)}
        for place, window in windows.items():
            value[place] = x[window].max()

        def backward(g):
            dx = np.zeros_like(x)
            for place, window in windows.items():
                dx[window] = g[place] * choose(x[window])
            return (dx,)

        return value, backward

    return max_pool


def shifted_soft_max(axis, as_tuple=False):
    def soft_max(x):
        e = np.exp(x - (top := x.max(axis=axis)))
        return top + np.log(e.mean(axis=0)), lambda g: (g * e / e.sum(axis=0),) if as_tuple else g * e / e.sum(axis=0)

    return soft_max


def scaled_by(length):
    return lambda arrays, limit: {k: g * min(1, limit / length(list(arrays.values()))) for k, g in arrays.items()}


def mean_iou(is_excused):
    def iou(truth, guess):
        return 1 if is_excused(truth, guess) else (truth & guess).sum() / (truth | guess).sum()

    return lambda truth, guess, parts: np.mean([iou(truth == part, guess == part) for part in parts])


def worst_row_and_column(table):
    errors = table - np.diag(table.diagonal())
    return errors.sum(axis=1).argmax(), errors.sum(axis=0).argmax()


def two_intervals(share, gap):
    return lambda rng, n: np.where(rng.random(n) < share, -1, 1) * rng.uniform(gap, 1, n)


def tie_shares(x, value):
    return (x == value) / np.count_nonzero(x == value)


# For each exercise, a right answer that is written another way, and then more wrong ones.
ANSWERS = {
    "bias_slope": (
        lambda w, b, x, target: 2 * (w * x.mean() + b - target.mean()),
        lambda w, b, x, target: np.mean(2 * (w * x + b - target) * x),
    ),
    "best_weight": (lambda x, t: np.linalg.lstsq(x[:, None], t)[0][0], lambda x, t: np.polyfit(x, t, 1)[0]),
    "divide": (
        lambda x1, x2: (x1 / x2, lambda g: (g / x2, -g / x2 * (x1 / x2))),
        lambda x1, x2: (x1 / x2, lambda g: (1 / x2, -x1 / x2**2)),
    ),
    "played_by_hand": (lambda: [11.0, 2.0], lambda: (11, 1), lambda: (5, 2)),
    "softmax": (
        lambda z: np.exp(z - np.logaddexp.reduce(z, axis=1)[:, None]),
        lambda z: np.exp(z - z.max()) / np.exp(z - z.max()).sum(axis=1, keepdims=True),
    ),
    "final_velocity": (lambda g, m: g * (m ** np.arange(999)).sum(), lambda g, m: g * m / (1 - m)),
    "layer_norm": (
        lambda x: ms.LayerNorm(5).astype("float64")(x),
        lambda x: x - x.mean(axis=-1, keepdims=True),
        lambda x: (x - x.mean(axis=(0, 1))) / x.std(axis=(0, 1)),
    ),
    "folded": (
        lambda W, b, scale, shift, m1, sigma: (W @ np.diag(scale / sigma), shift - (m1 - b) / sigma * scale),
        lambda W, b, scale, shift, m1, sigma: (W * scale, shift - (m1 - b) / sigma * scale),
        lambda W, b, scale, shift, m1, sigma: (W * scale / sigma, b + shift),
    ),
    "uncorrected_step": (lambda t: (1 - 0.9**t) * (1 - 0.999**t) ** -0.5, lambda t: 0.1 / 0.001**0.5),
    "trimmed_mean": (
        lambda x, count: [np.mean(sorted(column)[count:-count]) for column in x.T],
        lambda x, count: np.sort(x, axis=0)[2:-2].mean(axis=0),
    ),
    "principal_spreads": (
        lambda x: np.linalg.svd(centred(x))[1] / len(x) ** 0.5,
        lambda x: np.linalg.svd(x)[1] / len(x) ** 0.5,
    ),
    "pooling_twins": (lambda: ([1, 1, 5], [0, 2, 5]), lambda: ([0, 1], [1, 0]), lambda: ([1, 1], [0, 2])),
    "scores_for_max": (lambda h: 50.0 * (h == h.max()), lambda h: 100 * abs(h), lambda h: 0 * h),
    "silu_explicit": (
        lambda x: (x * ms.sigmoid(x), lambda g: (g * ms.sigmoid(x) * (1 + x * ms.sigmoid(-x)),)),
        lambda x: (x * ms.sigmoid(x), lambda g: (ms.sigmoid(x) * (1 + x * ms.sigmoid(-x)),)),
    ),
    "SelfAttention": (
        attention(lambda x, z, values: (np.exp(z / 2) / np.exp(z / 2).sum(axis=1, keepdims=True)) @ values + x),
        attention(lambda x, z, values: x + ms.softmax(z.T / 2) @ values),
        attention(lambda x, z, values: ms.softmax(z / 2) @ values),
    ),
    "new_pipeline": (
        lambda: T.Compose([T.Sort(), T.UnitSphere(), T.Standardize()]),
        lambda: T.Compose([T.UnitSphere()]),
        lambda: [T.UnitSphere(), T.Standardize()],
    ),
    "box_size": (lambda x: [max(c) - min(c) for c in x.T], lambda x: x.max(0), lambda x: 2 * abs(x).max(0)),
    "distance_from_centre": (
        lambda x: np.sqrt((centred(x) ** 2).sum(1)),
        lambda x: np.linalg.norm(x, axis=1),
        lambda x: abs(centred(x)).sum(1),
    ),
    "looks_invariant": (
        lambda f, x, rng: np.abs(f(x[rng.permutation(len(x))]) - f(x)).max() < 1e-9,
        lambda f, x, rng: np.allclose(f(np.roll(x, 1, axis=0)), f(x)),
        lambda f, x, rng: np.allclose(f(rng.permuted(x, axis=0)), f(x)),
        lambda f, x, rng: np.isclose(f(rng.permutation(x)), f(x)).any(),
    ),
    "skewness": (
        lambda x: ((centred(x) / x.std(0)) ** 3).mean(0),
        lambda x: (x**3).mean(0) / x.std(0) ** 3,
        lambda x: (centred(x) ** 3).mean(0) / x.std(0, ddof=1) ** 3,
    ),
    "moment_twins": (lambda: ([4, 6], [3, 7, 5, 5, 5, 5, 5, 5]), lambda: ([-1, 1], [1, -1]), lambda: ([0, 2], [-1, 1])),
    "inner_feature": (lambda x: np.exp(-4 * (x * x).sum(1)), lambda x: -x[:, 0], lambda x: -abs(centred(x)).sum(1)),
    "std_backward": (
        lambda x, g: g * (2 * centred(x) / x.size) / (2 * np.sqrt(x.var())),
        lambda x, g: 2 * g * centred(x) / len(x),
        lambda x, g: g * centred(x) / x.std(),
    ),
    "range_backward": (
        lambda x, g: g * tie_shares(x, max(x)) - g * tie_shares(x, min(x)),
        lambda x, g: g * (1.0 * (x == x.max()) - (x == x.min())),
        lambda x, g: g * np.where(x == x.max(), tie_shares(x, x.max()), -tie_shares(x, x.min())),
    ),
    "centre_backward": (lambda x, g: (np.eye(len(x)) - 1 / len(x)) @ g, lambda x, g: g, lambda x, g: g - g.sum()),
    "tanh": (
        lambda x: (np.tanh(x), lambda g: (g / np.cosh(x) ** 2,)),
        lambda x: (np.tanh(x), lambda g: (1 - np.tanh(x) ** 2,)),
        lambda x: (np.tanh(x), lambda g: g / np.cosh(x) ** 2),
    ),
    "add_to_points": (
        lambda x, rows: (x + np.expand_dims(rows, 1), lambda g: (g.copy(), np.einsum("snc->sc", g))),
        lambda x, rows: (x + rows[:, None], lambda g: (g, g)),
        lambda x, rows: (x + rows[:, None], lambda g: (g, g[:, 0])),
    ),
    "statistics_of_copies": (
        lambda rows: np.stack([rows, *[0 * rows] * 5, rows, rows, rows], axis=1),
        lambda rows: np.stack([rows, *[0 * rows] * 8], axis=1),
        lambda rows: np.stack([*(rows**k for k in range(1, 7)), rows, rows, rows], axis=1),
    ),
    "worst_confusion": (
        lambda t: list(max(np.ndindex(t.shape), key=lambda ij: t[ij] * (ij[0] != ij[1]))),
        worst_row_and_column,
        lambda t: divmod(np.triu(t, 1).argmax(), len(t)),
    ),
    "clipped": (
        scaled_by(lambda arrays: np.linalg.norm(np.concatenate(arrays, axis=None))),
        scaled_by(lambda arrays: np.sqrt(sum(g.sum() ** 2 for g in arrays))),
        scaled_by(lambda arrays: sum(map(np.linalg.norm, arrays))),
        scaled_by(lambda arrays: np.sqrt(sum(abs(g).sum() ** 2 for g in arrays))),
    ),
    "sparse_moment6": (
        lambda p: (1 - p) ** 3 / p**2 + p**3 / (1 - p) ** 2,
        lambda p: p**-2,
        lambda p: p * (1 - p) ** 6,
        lambda p: (1 - p) ** 3 / p**2,
    ),
    "shape_iou": (
        mean_iou(lambda truth, guess: not (truth.any() or guess.any())),
        mean_iou(lambda truth, guess: not guess.any()),
        mean_iou(lambda truth, guess: not truth.any()),
    ),
    "best_allowed": (
        lambda scores, allowed: np.flatnonzero(allowed)[scores[:, allowed].argmax(1)],
        lambda scores, allowed: scores[:, allowed].argmax(1),
        lambda scores, allowed: scores.argmax(1),
    ),
    "slope": (
        lambda n, e: np.cov(np.log2(n), np.log2(e))[0, 1] / np.log2(n).var(ddof=1),
        lambda n, e: np.log(e[-1] / e[0]) / np.log(n[-1] / n[0]),
        lambda n, e: np.polyfit(np.log(e), np.log(n), 1)[0],
    ),
    "mode_counterexample": (lambda: [[5], [5], [7], [7]], lambda: np.array([[0], [1], [1], [0]]), lambda: np.arange(2)),
    "unsettled_sample": (
        two_intervals(0.25, 0.05),
        two_intervals(0.5, 0.5),
        two_intervals(0.25, 0),
        two_intervals(0.24, 0.5),
    ),
    "interquartile_range": (
        lambda x: -(ms.quantile(-x, 0.25) - ms.quantile(-x, 0.75)),
        lambda x: ms.quantile(x, 0.25) - ms.quantile(x, 0.75),
        lambda x: np.ptp(np.quantile(x, [0.25, 0.75], axis=0), axis=0),
    ),
    "edge_kernel": (
        lambda: np.array([[3, -3], [-4, 4]]) / 1e9,
        lambda: np.ones((2, 2)) / 1e9,
        lambda: [[-1, 1], [1, -1]],
        lambda: [[-1, 0], [0, 1]],
        lambda: np.zeros((2, 2)),
        lambda: [[-1, 0, 1]] * 3,
    ),
    "receptive_field": (lambda n, K: K + (n - 1) * (K - 1), lambda n, K: 2 * n + 1, lambda n, K: n * (K // 2) * 2 + 1),
    "max_pool": (
        pooling_with_loops(lambda block: tie_shares(block, block.max())),
        pooling(lambda g, is_max: g * is_max / is_max.sum(axis=(1, 3), keepdims=True).clip(max=2)),
        pooling(lambda g, is_max: g * is_max / is_max.sum(axis=1, keepdims=True).clip(min=1)),
        lambda x: (blocks(x).max(axis=(1, 3)).clip(min=0), pooling(shared)(x)[1]),
    ),
    "soft_max": (shifted_soft_max(0, as_tuple=True), shifted_soft_max(None), lambda x: (x.max(0), lambda g: g * x)),
}


@each_exercise
def test_only_the_right_answer_passes(name):
    right, *wrong = ANSWERS[name]
    assert judged(name, right).status == "passed"
    for answer in wrong:
        assert judged(name, answer).status == "failed"


def gives(*result):
    """An answer with no arguments. If there are several results, it returns their tuple."""
    return lambda: result[0] if len(result) == 1 else result


def op(name, backward):
    """An op with the right value. Its backward is given the upstream gradient and then the inputs."""
    return lambda *inputs: (solution(name)(*inputs)[0], lambda g: backward(g, *inputs))


def shares(z, axis):
    return np.exp(z) / np.exp(z).sum(axis=axis, keepdims=True)


def normalised(axis, divisor=lambda variance: np.sqrt(variance + 1e-5)):
    return lambda x: (x - x.mean(axis, keepdims=True)) / divisor(x.var(axis, keepdims=True))


def iou_with_empty(empty):
    """`empty` is the list of scores that a part in neither array adds."""

    def shape_iou(truth, guess, parts):
        scores = []
        for part in parts:
            either = np.sum((truth == part) | (guess == part))
            scores += [np.sum((truth == part) & (guess == part)) / either] if either else empty
        return np.mean(scores)

    return shape_iou


def off_diagonal(table):
    return table - np.diag(table.diagonal())


def eigenvalues(x, **settings):
    return np.linalg.eigvalsh(np.cov(x.T, **settings))


def quartiles_by_index(x):
    order = np.argsort(x, axis=0)
    low, high = (x[order[int(q * len(x))], np.arange(x.shape[1])] for q in (0.25, 0.75))
    return high - low


def last_wins(first, second):
    def range_backward(x, g):
        dx = np.zeros_like(x)
        for value, sign in (first(x), second(x)):
            dx[x == value] = sign * g / np.sum(x == value)
        return dx

    return range_backward


def untraceable(x, z, values):
    return x + np.array([np.exp(row / 2) / np.exp(row / 2).sum() for row in z.tolist() * np.ones(1)]) @ values


# For each exercise, the mistakes that it knows, as a student might write them, each under some words of its hint.
MISTAKES = {
    "bias_slope": {
        "half of the slope": lambda w, b, x, target: np.mean(w * x + b - target),
        "slope at w": lambda w, b, x, target: np.mean(2 * (w * x + b - target) * x),
        "added up": lambda w, b, x, target: sum(2 * (w * x + b - target)),
        "for each example": lambda w, b, x, target: 2 * (w * x + b - target),
    },
    "best_weight": {
        "own best weight": lambda x, target: np.mean(target / x),
        "mean error 0": lambda x, target: sum(target) / sum(x),
        "has no b": lambda x, target: centred(x) @ target / (centred(x) @ x),
    },
    "box_size": {
        "each point's channels": lambda x: x.max(1) - x.min(1),
        "channels together": lambda x: x.max() - x.min(),
        "highest corner": lambda x: x.max(0),
        "on the origin": lambda x: 2 * abs(x).max(0),
    },
    "distance_from_centre": {
        "squares": lambda x: (centred(x) ** 2).sum(1),
        "from the origin": lambda x: np.sqrt((x * x).sum(1)),
        "one mean": lambda x: np.sqrt(((x - x.mean()) ** 2).sum(1)),
    },
    "looks_invariant": {
        "equality": lambda f, x, rng: all(np.all(f(rng.permutation(x)) == f(x)) for _ in range(3)),
        "reversed": lambda f, x, rng: np.allclose(f(x[::-1]), f(x)),
        "shifted": lambda f, x, rng: all(np.allclose(f(np.roll(x, k, axis=0)), f(x)) for k in (1, 2, 3)),
        "some entries": lambda f, x, rng: all(np.isclose(f(rng.permutation(x)), f(x)).any() for _ in range(3)),
        "each channel alone": lambda f, x, rng: all(np.allclose(f(rng.permuted(x, axis=0)), f(x)) for _ in range(3)),
    },
    "skewness": {
        "moment 2 itself": lambda x: (centred(x) ** 3).mean(0) / x.var(0),
        "cube of moment 2": lambda x: (centred(x) ** 3).mean(0) / x.var(0) ** 3,
        "not centred": lambda x: (x**3).mean(0) / x.std(0) ** 3,
        "n - 1": lambda x: (centred(x) ** 3).mean(0) / x.std(0, ddof=1) ** 3,
    },
    "moment_twins": {"sums of squares": gives([-1, 1], [-1, 0, 1]), "same numbers": gives([-1, 1], [1, -1])},
    "inner_feature": {
        "upside down": lambda x: np.linalg.norm(x, axis=1),
        "too little": lambda x: -0.3 * np.linalg.norm(x, axis=1),
    },
    "std_backward": {
        "upstream": lambda x, g: centred(x) / len(x) / x.std(),
        "gradient of moment 2": lambda x, g: 2 * g * centred(x) / len(x),
        "n times": lambda x, g: g * centred(x) / x.std(),
        "twice": lambda x, g: 2 * g * centred(x) / len(x) / x.std(),
    },
    "range_backward": {
        "upstream": lambda x, g: tie_shares(x, max(x)) - tie_shares(x, min(x)),
        "gets -g": lambda x, g: g * (tie_shares(x, max(x)) + tie_shares(x, min(x))),
        "whole of g": lambda x, g: g * (1.0 * (x == x.max()) - (x == x.min())),
        "first of the tied": lambda x, g: g * (np.eye(len(x))[x.argmax()] - np.eye(len(x))[x.argmin()]),
        "from the max": last_wins(lambda x: (min(x), -1), lambda x: (max(x), 1)),
        "from the min": last_wins(lambda x: (max(x), 1), lambda x: (min(x), -1)),
    },
    "centre_backward": {
        "through the mean": lambda x, g: g,
        "its own c_i": lambda x, g: g * (1 - 1 / len(x)),
        "sum of g": lambda x, g: g - sum(g),
    },
    "divide": {
        "x1 is not multiplied": op("divide", lambda g, x1, x2: (1 / x2, -x1 / x2**2)),
        "x2 first": op("divide", lambda g, x1, x2: (-g * x1 / x2**2, g / x2)),
        "x2 is not multiplied": op("divide", lambda g, x1, x2: (g / x2, -x1 / x2**2)),
        "minus sign": op("divide", lambda g, x1, x2: (g / x2, g * x1 / x2**2)),
        "square is missing": op("divide", lambda g, x1, x2: (g / x2, -g * x1 / x2)),
    },
    "played_by_hand": {
        "only what step 3": gives(5, 2),
        "only what step 1": gives(6, 2),
        "other order": gives(2, 11),
        "slope at b": gives(11, 1),
    },
    "softmax": {
        "columns": lambda z: shares(z - z.max(0), 0),
        "whole array adds": lambda z: np.exp(z) / np.exp(z).sum(),
        "overflows": lambda z: shares(z, -1),
        "max of the whole": lambda z: shares(z - z.max(), -1),
    },
    "final_velocity": {
        "only for a momentum": lambda g, m: 10 * g,
        "momentum * velocity": lambda g, m: g * m / (1 - m),
        "two steps": lambda g, m: g * (1 + m),
    },
    "tanh": {
        "upstream": op("tanh", lambda g, x: (1 - np.tanh(x) ** 2,)),
        "output y": op("tanh", lambda g, x: (g * (1 - x * x),)),
        "brackets": op("tanh", lambda g, x: (g * 1 - np.tanh(x) ** 2,)),
        "comma": op("tanh", lambda g, x: g / np.cosh(x) ** 2),
    },
    "add_to_points": {
        "mean over": op("add_to_points", lambda g, x, rows: (g, g.mean(1))),
        "each copy": op("add_to_points", lambda g, x, rows: (g, g)),
        "over the sets": op("add_to_points", lambda g, x, rows: (g, g.sum(0))),
    },
    "statistics_of_copies": {
        "measure spread": lambda rows: np.stack([rows] * 9, axis=1),
        "not centred": lambda rows: np.stack([*(rows**k for k in range(1, 7)), rows, rows, rows], axis=1),
        "axis 0": lambda rows: np.stack([rows, *[0 * rows] * 5, rows, rows, rows]),
    },
    "layer_norm": {
        "BatchNorm": normalised((0, 1)),
        "set's points": normalised(1),
        "by the variance": normalised(-1, lambda variance: variance + 1e-5),
        "left out the 1e-5": normalised(-1, np.sqrt),
        "after the root": normalised(-1, lambda variance: np.sqrt(variance) + 1e-5),
    },
    "folded": {
        "by sigma": lambda W, b, scale, shift, m1, sigma: (W * scale, b),
        "by scale.": lambda W, b, scale, shift, m1, sigma: (W / sigma, b),
        "out m1": lambda W, b, scale, shift, m1, sigma: (W * scale / sigma, b * scale / sigma + shift),
        "out the shift": lambda W, b, scale, shift, m1, sigma: (W * scale / sigma, (b - m1) * scale / sigma),
        "as W is": lambda W, b, scale, shift, m1, sigma: (W * scale / sigma, b + shift - m1),
    },
    "uncorrected_step": {
        "its root": lambda t: (1 - 0.9**t) / (1 - 0.999**t),
        "first step": lambda t: 10**0.5,
        "Invert": lambda t: (1 - 0.999**t) ** 0.5 / (1 - 0.9**t),
    },
    "worst_confusion": {
        "(guess, truth)": lambda t: divmod(off_diagonal(t).T.argmax(), len(t)),
        "diagonal": lambda t: divmod(t.argmax(), len(t)),
        "worst row": worst_row_and_column,
    },
    "clipped": {
        "each number": lambda arrays, limit: {k: g.clip(-limit, limit) for k, g in arrays.items()},
        "each array": lambda arrays, limit: {k: g * min(1, limit / np.linalg.norm(g)) for k, g in arrays.items()},
        "arrays' lengths": scaled_by(lambda arrays: sum(map(np.linalg.norm, arrays))),
        "lengthen": lambda arrays, limit: {k: g * limit / 5 for k, g in arrays.items()},
    },
    "sparse_moment6": {
        "before the scaling": lambda p: p * (1 - p) ** 6 + (1 - p) * p**6,
        "only the points at 1": lambda p: (1 - p) ** 3 / p**2,
        "exact value": lambda p: p**-2,
    },
    "shape_iou": {
        "accuracy": lambda truth, guess, parts: (truth == guess).mean(),
        "0 / 0": mean_iou(lambda truth, guess: False),
        "leave out": iou_with_empty([]),
        "give 0": iou_with_empty([0]),
        "has missed": mean_iou(lambda truth, guess: not guess.any()),
        "only in the guess": mean_iou(lambda truth, guess: not truth.any()),
    },
    "best_allowed": {
        "only the allowed": lambda scores, allowed: scores[:, allowed].argmax(1),
        "negative": lambda scores, allowed: np.where(allowed, scores, 0).argmax(1),
        "or not": lambda scores, allowed: scores.argmax(1),
    },
    "trimmed_mean": {
        "first and the last": lambda x, count: x[count:-count].mean(0),
        "point's channels": lambda x, count: np.sort(x)[count:-count].mean(0),
        "only the lowest": lambda x, count: np.sort(x, axis=0)[count:].mean(0),
    },
    "principal_spreads": {
        "smallest first": lambda x: np.sqrt(eigenvalues(x, bias=True)),
        "variances": lambda x: eigenvalues(x, bias=True)[::-1],
        "turned": lambda x: sorted(x.std(0), reverse=True),
        "n - 1": lambda x: np.sqrt(eigenvalues(x))[::-1],
        "not centred": lambda x: np.sqrt(np.linalg.eigvalsh(x.T @ x / len(x)))[::-1],
    },
    "slope": {
        "themselves": lambda n, e: np.polyfit(n, e, 1)[0],
        "swapped": lambda n, e: np.polyfit(np.log10(e), np.log10(n), 1)[0],
        "first and the last": lambda n, e: np.log(e[-1] / e[0]) / np.log(n[-1] / n[0]),
    },
    "mode_counterexample": {"one commonest": gives([[0], [0], [1]]), "both ends": gives([[0], [1], [1], [0]])},
    "unsettled_sample": {
        "your median": two_intervals(0.5, 0.5),
        "same numbers": lambda rng, n: np.where(np.arange(n) < n / 4, -1, 1),
        "exactly a quarter": two_intervals(0.245, 0.5),
    },
    "pooling_twins": {"at least three": gives([0, 2], [1, 2]), "same numbers": gives([0, 1, 4], [4, 0, 1])},
    "scores_for_max": {"too little": lambda h: 2 * h, "all equal": lambda h: 0 * h, "Another": lambda h: 100 * abs(h)},
    "interquartile_range": {
        "interpolated": lambda x: np.percentile(x, 75, axis=0) - np.percentile(x, 25, axis=0),
        "channels together": lambda x: (ms.quantile(x.reshape(-1, 1), 0.75) - ms.quantile(x.reshape(-1, 1), 0.25))[0],
        "cannot follow": numpy_quartiles,
        "whole gradient": quartiles_by_index,
    },
    "soft_max": {
        "has its mean": lambda x: (np.logaddexp.reduce(x), np.copy),
        "do not add it back": lambda x: (np.log(np.exp(x - x.max(0)).mean(0)), np.copy),
        "upstream": op("soft_max", lambda g, x: shares(x, 0)),
        "n times": op("soft_max", lambda g, x: g * np.exp(x) / np.exp(x).mean(0)),
        "overflows on large": lambda x: (np.log(np.exp(x).mean(0)), lambda g: g * shares(x, 0)),
        "max of the whole": shifted_soft_max(None),
        "in your backward": op("soft_max", lambda g, x: g * shares(x, 0)),
    },
    "edge_kernel": {
        "add up to 0": gives([[0, 1], [0, 1]]),
        "Transpose": gives([[-1, -1], [1, 1]]),
        "on the left": gives([[1, -1], [1, -1]]),
    },
    "receptive_field": {
        "add K": lambda layers, K: layers * K,
        "multiply by K": lambda layers, K: K**layers,
        "start from": lambda layers, K: layers * (K - 1),
        "whole square": lambda layers, K: (layers * (K - 1) + 1) ** 2,
    },
    "max_pool": {
        "follow one another": lambda x: (x.reshape(len(x) // 2, -1, 4).max(2), lambda g: (x,)),
        "mean of each": lambda x: (blocks(x).mean(axis=(1, 3)), lambda g: (x,)),
        "upstream": pooling(lambda g, is_max: shared(1, is_max)),
        "Every pixel": pooling(lambda g, is_max: g * np.ones(is_max.shape)),
        "whole of g": pooling(lambda g, is_max: g * is_max),
        "first of the tied": pooling_with_loops(lambda block: np.eye(4)[block.argmax()].reshape(2, 2)),
    },
    "silu_explicit": {
        "That is the sigmoid": lambda x: (ms.sigmoid(x), lambda g: (g,)),
        "upstream": op("silu_explicit", lambda g, x: (ms.sigmoid(x) * (1 + x * ms.sigmoid(-x)),)),
        "lack x times": op("silu_explicit", lambda g, x: (g * ms.sigmoid(x),)),
        "lack the sigmoid": op("silu_explicit", lambda g, x: (g * x * ms.sigmoid(x) * ms.sigmoid(-x),)),
    },
    "SelfAttention": {
        "not divided": attention(lambda x, z, values: x + ms.softmax(z) @ values),
        "Divide by its root": attention(lambda x, z, values: x + ms.softmax(z / 4) @ values),
        "shortcut": attention(lambda x, z, values: ms.softmax(z / 2) @ values),
        "transposed": attention(lambda x, z, values: x + ms.softmax(z.T / 2) @ values),
        "cannot record": attention(untraceable),
    },
    "new_pipeline": {
        "no UnitSphere": lambda: T.Compose([T.Standardize()]),
        "a 6 from a 9": lambda: T.Compose([T.UnitSphere(), T.PrincipalAxes(), T.Standardize()]),
        "no Standardize": lambda: T.Compose([T.UnitSphere()]),
        "list of steps": lambda: [T.UnitSphere(), T.Standardize()],
    },
}


@each_exercise
def test_every_known_mistake_gets_its_own_hint(name):
    hints = []
    for words, mistake in MISTAKES[name].items():
        found = judged(name, mistake)
        assert found.status == "failed" and blames(found) and words in found.hint, f"{words}:\n{found}"
        hints.append(found.hint)
    assert len(set(hints)) == len(hints) >= 2

    with np.errstate(all="ignore"):
        findings = list(EXERCISES[name].grader(Answer(solution(name), None), np.random.default_rng(0)))
    known = {hint for finding in findings for hint in [*finding.fits, *finding.proves]}
    assert known <= set(hints)


def changed(name, change, part="value"):
    """The solution, with a change to each array of its result. For an op, the part is its value or its gradients."""

    def apply(result):
        if isinstance(result, dict):
            return {key: change(each) for key, each in result.items()}
        if isinstance(result, tuple) and np.ndim(result[0]):
            return tuple(change(np.asarray(each, float)) for each in result)
        return change(np.asarray(result, float))

    def answer(*inputs):
        result = solution(name)(*inputs)
        if name not in OPS:
            return apply(result)
        value, backward = result
        return (change(value), backward) if part == "value" else (value, lambda g: apply(backward(g)))

    if name == "SelfAttention":
        return attention(lambda x, z, values: change(x + ms.softmax(z / 2) @ values))
    return answer


def parts_of(name):
    return ["value", "gradients"] if name in OPS else ["value"]


CHANGES = {
    "noise": lambda y: y + np.random.default_rng(1).normal(0, 0.1, y.shape),
    "negated": lambda y: -y,
    "scaled": lambda y: 1.37 * y,
    "shifted": lambda y: y + 0.77,
    "zeros": lambda y: np.zeros(y.shape),
    "not a number": lambda y: np.full(y.shape, np.nan),
    "an extra axis": lambda y: y[None],
    "text": lambda y: "my answer",
    "ragged": lambda y: [[1, 2], [3]],
    "complex": lambda y: y + 1j,
}


@pytest.mark.parametrize("name", [name for name in EXERCISES if name not in OPEN])
def test_an_arbitrary_wrong_answer_stands_beside_the_right_one_and_is_blamed_for_no_mistake(name):
    inputs = [each for each in inspect.signature(blank(name)).parameters if each != "rng"]
    for part in parts_of(name):
        for kind, change in CHANGES.items():
            found = judged(name, changed(name, change, part))
            assert found.status == "failed" and not blames(found), f"{kind}:\n{found}"
            shown = [each.partition("[")[0] for each in names_in(found)]
            if name == "SelfAttention":
                assert shown == ["x", "self.query(x)", "self.key(x)", "self.value(x)", "yours", "right"]
            else:
                upstream = ["g"] if part == "gradients" else []
                assert list(dict.fromkeys(shown)) == [*inputs, *upstream, "yours", "right"]
            assert len(str(found).splitlines()) < 35


@pytest.mark.parametrize("name", sorted(OPEN))
def test_an_answer_that_lacks_a_property_is_shown_with_what_was_compared(name):
    for words, mistake in MISTAKES[name].items():
        if words != "list of steps":
            shown = names_in(judged(name, mistake))
            assert "yours" in shown[:-1] and "right" not in shown


@pytest.mark.parametrize(
    ("name", "answer"),
    [
        ("bias_slope", lambda w, b, x, target: 3.0),  # It is half of the first example's slope only by chance.
        ("box_size", lambda x: [4, 2, 9]),  # It is the first example's highest corner.
        ("looks_invariant", lambda f, x, rng: True),
        ("looks_invariant", lambda f, x, rng: False),
        ("softmax", lambda z: shares(z.clip(-50, 50), -1)),
        ("moment_twins", gives([1, 2, 4], [0, 7])),
        ("moment_twins", gives([-1, 1], [-2, 0, 2])),
        ("inner_feature", lambda x: x[:, 0]),
        ("pooling_twins", gives([0, 1, 4], [0, 2, 4])),
        ("unsettled_sample", lambda rng, n: rng.uniform(-1, 1, n)),
        ("edge_kernel", gives([[-1, 0], [0, 1]])),
    ],
)
def test_no_mistake_is_named_without_evidence(name, answer):
    found = judged(name, answer)
    assert found.status == "failed" and not blames(found)


JUNK = ["text", "", [[1, 2], [3]], [], (), (1,), (None, None), ("a", "b"), (1, print), {}, {"a": 1, "b": None}, {1, 2}]
JUNK += [range, iter([]), object(), np.array(["a"]), np.zeros((0, 1)), ([np.nan], [np.inf]), 1j, 10**400, None]


@each_exercise
def test_a_result_of_the_wrong_kind_gets_a_plain_verdict(name):
    for junk in JUNK:
        answers = [lambda *inputs, junk=junk: junk]
        if name in OPS:
            answers.append(op(name, lambda *inputs, junk=junk: junk))
        if name == "SelfAttention":
            answers.append(attention(lambda *inputs, junk=junk: junk))
        for answer in answers:
            found = judged(name, answer)
            assert found.status == "failed", f"{junk!r}:\n{found}"
            assert any(each.startswith("yours") for each in names_in(found)) or "raised" in found.problem


@each_exercise
def test_an_error_or_an_exit_is_reported_with_its_line(name):
    def raises(*inputs):
        return [][99]

    def exits(*inputs):
        sys.exit(3)

    problem = "raised IndexError in the line `return [][99]`: list index out of range"
    assert judged(name, raises).problem == f"it {problem}"
    assert judged(name, exits).problem == "it raised SystemExit in the line `sys.exit(3)`: 3"
    if name in OPS:
        found = judged(name, op(name, raises))
        assert (found.problem, found.hint, names_in(found)[-1]) == (f"backward {problem}", None, "g")


def test_an_error_within_a_library_names_the_line_that_called_it():
    def box_size(cloud):
        return np.ptp(cloud, axis=5)

    assert "AxisError in the line `return np.ptp(cloud, axis=5)`" in verdict(box_size).problem


def test_an_error_is_reported_when_the_answers_text_is_lost():
    scope = {"__name__": "lesson"}
    exec("def box_size(cloud):\n    return 1 / 0", scope)
    assert verdict(scope["box_size"]).problem == "it raised ZeroDivisionError: division by zero"


def test_an_error_in_a_grader_is_not_blamed_on_the_student():
    def grader(answer, rng):
        raise KeyError("ours")

    assert Exercise("0.1", grader, False).verdict(lambda: 1).problem.startswith(OUR_FAULT)


@pytest.mark.parametrize("body", ["pass", "...", "return", '"""Words."""\n    pass', "raise NotImplementedError"])
def test_a_function_with_no_body_is_not_written(body):
    scope = {}
    exec(f"def box_size(cloud):\n    {body}", scope)
    assert verdict(scope["box_size"]).status == "not written"


def test_an_answer_that_prints_in_place_of_returning_is_told_to_return():
    found = judged("final_velocity", lambda gradient, momentum: print("it is", gradient))
    assert found.status == "failed" and "`return`" in found.problem
    assert found.printed == "it is 3.0\n"


def test_what_is_printed_is_shown_for_the_example_alone(capsys):
    def uncorrected_step(t):
        print("t is", t)
        return solution("uncorrected_step")(min(t, last))

    last = 1
    assert verdict(uncorrected_step).printed == "t is 12\n"
    last = 500
    assert verdict(uncorrected_step).printed == "t is 1\n"
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("name", [name for name in EXERCISES if name != "interquartile_range"])
def test_an_answer_may_overwrite_its_arguments(name):
    def answer(*inputs):
        result = solution(name)(*copy.deepcopy(inputs) if name != "unsettled_sample" else inputs)
        for each in inputs:
            if isinstance(each, np.ndarray):
                each[...] = 0
            elif isinstance(each, dict | list):
                each.clear()
        return result

    assert judged(name, answer).status == "passed"


def test_other_kinds_of_numbers_are_accepted():
    assert judged("played_by_hand", gives(Fraction(22, 2), np.float32(2))).status == "passed"
    assert judged("pooling_twins", gives(np.array([[1, 1, 5], [0, 2, 5]]))).status == "passed"


def test_a_statistic_may_be_made_an_op():
    assert verdict(ms.Op(solution("interquartile_range"))).status == "passed"


def test_a_test_of_invariance_with_one_shuffle_does_not_fail_by_chance():
    for seed in range(40):
        own = np.random.default_rng(seed)
        found = judged("looks_invariant", lambda f, x, rng, own=own: np.allclose(f(own.permutation(x)), f(x)))
        assert found.status == "passed"


def test_the_verdict_reads_as_a_whole():
    lines = str(judged("box_size", lambda cloud: cloud.max(axis=0))).splitlines()
    assert lines[0].endswith("FAILED: the result is not right")
    assert lines[1:] == [
        "For example:",
        "  cloud = [[ 1.  0.  5.]",
        "           [ 4.  2.  6.]",
        "           [ 2. -3.  9.]",
        "           [ 3.  1.  7.]]",
        "  yours = [4. 2. 9.]",
        "  right = [3. 5. 4.]",
        "Hint: That is the box's highest corner. Subtract its lowest one.",
    ]


def test_the_solution_stands_in_only_for_an_answer_that_is_not_right():
    right, wrong = ANSWERS["softmax"]
    right.__name__ = wrong.__name__ = "softmax"
    assert yours_or_solution(right) is right
    assert verdict(yours_or_solution(wrong)).status == "passed"


def test_only_a_wrong_answer_stops_the_cell(capsys):
    def box_size(cloud):
        return cloud[99]

    check(blank("box_size"))
    check(solution("box_size"))
    with pytest.raises(Stop, match="Change your answer"):
        check(box_size)
    assert re.findall("not written|passed|FAILED", capsys.readouterr().out) == ["not written", "passed", "FAILED"]


def test_check_asks_for_an_exercise_if_it_is_given_something_else():
    with pytest.raises(Stop, match="function itself"):
        check(3)
