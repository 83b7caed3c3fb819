"""Solutions pass, blanks do not, and a likely mistake gets the hint that is meant for it."""

import ast
import re
import runpy

import numpy as np
import pytest

from tutorials.build import FOLDER, LESSONS
from tutorials.exercises import GRADERS, check, verdict


def exercises_of(lesson):
    return re.findall(r"^check\((\w+)\)$", lesson.read_text("utf-8"), re.MULTILINE)


each_exercise = pytest.mark.parametrize(
    ("lesson", "name"), [pytest.param(lesson, name, id=name) for lesson in LESSONS for name in exercises_of(lesson)]
)


def blank(lesson, name):
    """The function as the lesson hands it out, without running the rest of the lesson."""
    (node,) = (each for each in ast.parse(lesson.read_text("utf-8")).body if getattr(each, "name", None) == name)
    namespace = {}
    exec(ast.unparse(node), namespace)
    return namespace[name]


def test_each_lesson_ends_in_two_or_three_exercises_numbered_like_their_graders():
    for number, lesson in enumerate(LESSONS, 1):
        graded = [GRADERS[name][0] for name in exercises_of(lesson)]
        assert len(graded) in (2, 3)
        assert graded == [f"{number}.{i + 1}" for i in range(len(graded))]
        assert graded == re.findall(r"^# \*\*(\d\.\d)\*\*", lesson.read_text("utf-8"), re.MULTILINE)


@each_exercise
def test_the_solution_passes(lesson, name):
    solution = runpy.run_path(str(FOLDER / "solutions" / lesson.name))[name]
    assert verdict(solution).endswith("correct!")


@each_exercise
def test_the_blank_does_not_pass(lesson, name):
    assert verdict(blank(lesson, name)).endswith("waiting for your answer.")


def numpy_quartiles(x):
    return np.ptp(np.quantile(x, [0.25, 0.75], axis=0, method="averaged_inverted_cdf"), axis=0)


# For each exercise, a mistake that a student might make, and some words of its hint.
MISTAKES = {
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
    "interquartile_range": (numpy_quartiles, "tied points must share"),
    "soft_max": (lambda x: (np.log(np.exp(x).mean(0)), lambda g: g * np.exp(x) / np.exp(x).sum(0)), "overflows"),
}


@pytest.mark.parametrize("name", GRADERS)
def test_a_mistake_gets_its_hint(name):
    mistake, words = MISTAKES[name]
    mistake.__name__ = name
    assert words in verdict(mistake).partition("not yet. Hint: ")[2]


def test_an_answer_that_raises_does_not_stop_the_lesson(capsys):
    def box_size(cloud):
        return cloud[99]

    check(box_size)
    assert "not yet. Trying your answer raised IndexError" in capsys.readouterr().out
