"""Solutions pass, blanks do not, and a likely mistake gets the hint that is meant for it."""

import ast
import re
import runpy

import numpy as np
import pytest

import minstats as ms
from minstats import transforms as T
from tutorials.build import FOLDER, LESSONS
from tutorials.exercises import GRADERS, check, verdict, yours_or_solution


def exercises_of(lesson):
    return re.findall(r"^check\((\w+)\)$", lesson.read_text("utf-8"), re.MULTILINE)


each_exercise = pytest.mark.parametrize(
    ("lesson", "name"), [pytest.param(lesson, name, id=name) for lesson in LESSONS for name in exercises_of(lesson)]
)


def blank(lesson, name):
    """The function as the lesson hands it out, without running the rest of the lesson."""
    (node,) = (each for each in ast.parse(lesson.read_text("utf-8")).body if getattr(each, "name", None) == name)
    namespace = {"ms": ms}
    exec(ast.unparse(node), namespace)
    return namespace[name]


def test_the_exercises_are_numbered_like_their_graders():
    for number, lesson in enumerate(LESSONS):
        graded = [GRADERS[name][0] for name in exercises_of(lesson)]
        assert graded == [f"{number}.{i + 1}" for i in range(len(graded))]
        assert graded == re.findall(r"^# \*\*(\d+\.\d)\*\*", lesson.read_text("utf-8"), re.MULTILINE)
    assert sorted(name for lesson in LESSONS for name in exercises_of(lesson)) == sorted(GRADERS)


@each_exercise
def test_the_solution_passes(lesson, name):
    solution = runpy.run_path(str(FOLDER / "lessons" / "solutions" / lesson.name))[name]
    assert verdict(solution).endswith("correct!")


@each_exercise
def test_the_blank_does_not_pass(lesson, name):
    assert verdict(blank(lesson, name)).endswith("waiting for your answer.")


def numpy_quartiles(x):
    return np.ptp(np.quantile(x, [0.25, 0.75], axis=0, method="averaged_inverted_cdf"), axis=0)


def attention(output):
    class Attention(ms.Module):
        def __init__(self, width, rng):
            self.query, self.key, self.value = (ms.Linear(width, width, rng=rng) for _ in range(3))

        def forward(self, x, training, rng):
            return output(x, self.query(x) @ self.key(x).T, self.value(x))

    return Attention


# For each exercise, a mistake that a student might make, and some words of its hint.
MISTAKES = {
    "bias_slope": (lambda w, b, x, target: np.mean(w * x + b - target), "twice"),
    "best_weight": (lambda x, target: np.mean(target / x), "the slope is 0"),
    "divide": (lambda x1, x2: (x1 / x2, lambda g: (g / x2, g * x1 / x2**2)), "-x1"),
    "played_by_hand": (lambda: (6, 2), "two steps"),
    "softmax": (lambda z: np.exp(z) / np.exp(z).sum(axis=-1, keepdims=True), "overflows"),
    "final_velocity": (lambda gradient, momentum: 10 * gradient, "stops changing"),
    "layer_norm": (lambda x: (x - x.mean(axis=(0, 1))) / x.std(axis=(0, 1)), "along the channels"),
    "folded": (lambda W, b, scale, shift, m1, sigma: (W * scale / sigma, b + shift), "x = 0"),
    "uncorrected_step": (lambda t: (1 - 0.9**t) / (1 - 0.999**t), "root"),
    "trimmed_mean": (lambda x, count: x[count:-count].mean(axis=0), "sort"),
    "principal_spreads": (lambda x: np.sort(x.std(axis=0))[::-1], "turned"),
    "pooling_twins": (lambda: ([0, 1, 4], [0, 2, 4]), "the sum"),
    "scores_for_max": (lambda h: 2 * h, "nearly all"),
    "silu_explicit": (lambda x: (x * ms.sigmoid(x), lambda g: (g * ms.sigmoid(x),)), "product rule"),
    "SelfAttention": (attention(lambda x, z, values: x + ms.softmax(z) @ values), "root of the width"),
    "new_pipeline": (lambda: T.Compose([T.Standardize()]), "UnitSphere"),
    "box_size": (lambda x: np.ptp(x, axis=1), "shape should be"),
    "distance_from_centre": (lambda x: ((x - x.mean(axis=0)) ** 2).sum(axis=1), "squares"),
    "looks_invariant": (lambda f, x, rng: np.allclose(f(x[::-1]), f(x)), "reversing is not enough"),
    "skewness": (lambda x: ((x - x.mean(axis=0)) ** 3).mean(axis=0) / x.var(axis=0), "scaling by a"),
    "moment_twins": (lambda: ([-1, 1], [-1, 0, 1]), "moment 2 differs"),
    "inner_feature": (lambda x: np.linalg.norm(x, axis=1), "largest at the origin"),
    "std_backward": (lambda x, g: (x - x.mean()) / len(x) / x.std(), "upstream"),
    "range_backward": (lambda x, g: g * (np.eye(len(x))[x.argmax()] - np.eye(len(x))[x.argmin()]), "tied points"),
    "centre_backward": (lambda x, g: g * (1 - 1 / len(x)), "Add the paths"),
    "tanh": (lambda x: (np.tanh(x), lambda g: (g * (1 - x * x),)), "output y"),
    "add_to_points": (lambda x, rows: (x + rows[:, None], lambda g: (g, g.mean(axis=1))), "sum of their"),
    "statistics_of_copies": (lambda rows: rows[:, None].repeat(9, axis=1), "no spread"),
    "worst_confusion": (lambda table: np.unravel_index(table.argmax(), table.shape), "diagonal"),
    "clipped": (lambda arrays, limit: {k: g.clip(-limit, limit) for k, g in arrays.items()}, "one length"),
    "sparse_moment6": (lambda p: p * (1 - p) ** 6, "variance"),
    "shape_iou": (lambda truth, guess, parts: (truth == guess).mean(), "in either"),
    "best_allowed": (lambda scores, allowed: (scores * allowed).argmax(axis=1), "negative"),
    "slope": (lambda sizes, errors: np.polyfit(sizes, errors, 1)[0], "logarithm"),
    "mode_counterexample": (lambda: np.array([[0], [0], [1]]), "one commonest"),
    "unsettled_sample": (lambda rng, n: rng.uniform(-1, 1, n), "leave a gap"),
    "interquartile_range": (numpy_quartiles, "cannot follow it: use ms.quantile"),
    "soft_max": (lambda x: (np.log(np.exp(x).mean(0)), lambda g: g * np.exp(x) / np.exp(x).sum(0)), "overflows"),
}


@pytest.mark.parametrize("name", GRADERS)
def test_a_mistake_gets_its_hint(name):
    mistake, words = MISTAKES[name]
    mistake.__name__ = name
    assert words in verdict(mistake).partition("not yet. Hint: ")[2]


def centred(x):
    return x - x.mean(axis=0)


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
    "layer_norm": (lambda x: ms.LayerNorm(5).astype("float64")(x), lambda x: x - x.mean(axis=-1, keepdims=True)),
    "folded": (
        lambda W, b, scale, shift, m1, sigma: (W @ np.diag(scale / sigma), shift - (m1 - b) / sigma * scale),
        lambda W, b, scale, shift, m1, sigma: (W * scale, shift - (m1 - b) / sigma * scale),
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
    "soft_max": (shifted_soft_max(0, as_tuple=True), shifted_soft_max(None), lambda x: (x.max(0), lambda g: g * x)),
}


@pytest.mark.parametrize("name", GRADERS)
def test_only_the_right_answer_passes(name):
    for place, answer in enumerate(ANSWERS[name]):
        answer.__name__ = name
        assert verdict(answer).endswith("correct!") == (place == 0), f"answer {place}: {verdict(answer)}"


def test_the_solution_stands_in_only_for_an_answer_that_is_not_right():
    right, wrong = ANSWERS["softmax"]
    right.__name__ = wrong.__name__ = "softmax"
    assert yours_or_solution(right) is right
    assert verdict(yours_or_solution(wrong)).endswith("correct!")


def test_an_answer_that_raises_does_not_stop_the_lesson(capsys):
    def box_size(cloud):
        return cloud[99]

    check(box_size)
    assert "not yet. Your answer raised IndexError" in capsys.readouterr().out
