"""The graders of the exercises in lessons 0 to 3."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from .calling import Answer
from .checking import exercise
from .comparing import NO_UPSTREAM, Findings, Mistakes, compare, decimals, differences, is_close, moment, require
from .findings import Array

WRONG_AXIS = "You have pooled each point's channels. Pool over the points, which are axis 0."


@exercise("0.1")
def bias_slope(answer: Answer, rng: Generator) -> Findings:
    """Find the slope of one example's (y - target)^2 at y, and that of y at b. Multiply them, and take the mean."""
    by_hand = 2.0, 1.0, np.array([1.0, 2, 3]), np.array([2.0, 3, 1])
    drawn = 0.7, -1.2, decimals(rng, 9), decimals(rng, 9)
    for w, b, x, target in (by_hand, drawn):
        error = w * x + b - target
        slopes = 2 * error
        slope_at_w = np.mean(slopes * x)
        mistakes = {
            "Yours is half of the slope. The slope of a square is twice the number that is squared.": error.mean(),
            "That is the slope at w. b moves each y by as much as it moves itself, so x is no factor.": slope_at_w,
            "You have added up the examples' slopes. The loss is their mean, so its slope is too.": slopes.sum(),
            "You have one slope for each example. Return their mean.": slopes,
        }
        yield compare(answer(w=w, b=b, x=x, target=target), slopes.mean(), mistakes)


@exercise("0.2")
def best_weight(answer: Answer, rng: Generator) -> Findings:
    """The slope at w is mean(2 (w x - target) x). Set that to 0, and solve for w."""
    by_hand = np.array([1.0, 2]), np.array([4.0, 3])
    drawn = decimals(rng, 9) + 1, decimals(rng, 9) + 1
    for x, target in (by_hand, drawn):
        mean_ratio = np.mean(target / x)
        ratio_of_means = target.mean() / x.mean()
        mistakes = {
            "That is the mean of each example's own best weight. In the loss, a large x counts for more.": mean_ratio,
            "That weight makes the mean error 0. The slope at w also has a factor x in each term.": ratio_of_means,
            "That is the best w for y = w x + b. This line has no b.": np.polyfit(x, target, 1)[0],
        }
        yield compare(answer(x=x, target=target), (x @ target) / (x @ x), mistakes)


@exercise("1.1")
def box_size(answer: Answer, rng: Generator) -> Findings:
    """Along each axis, the box reaches from the cloud's lowest value to its highest."""
    by_hand = np.array([[1.0, 0, 5], [4, 2, 6], [2, -3, 9], [3, 1, 7]])
    for cloud in (by_hand, decimals(rng, 7, 3), decimals(rng, 30, 3)):
        mistakes = {
            WRONG_AXIS: np.ptp(cloud, axis=1),
            "You have pooled all three channels together. Give axis=0, so that each has its own size.": np.ptp(cloud),
            "That is the box's highest corner. Subtract its lowest one.": cloud.max(axis=0),
            "That box is centred on the origin, and the smallest one need not be.": 2 * abs(cloud).max(axis=0),
        }
        yield compare(answer(cloud=cloud), np.ptp(cloud, axis=0), mistakes)


@exercise("1.2")
def distance_from_centre(answer: Answer, rng: Generator) -> Findings:
    """Pool with a mean over axis 0, subtract it from every point, and take each row's length."""
    by_hand = np.array([[4.0, 6, 3], [-2, -2, 3], [1, 2, 5], [1, 2, 1]])
    for cloud in (by_hand, decimals(rng, 9, 3) + 5):
        centred = cloud - cloud.mean(axis=0)
        distances = np.linalg.norm(centred, axis=1)
        from_origin = np.linalg.norm(cloud, axis=1)
        from_one_mean = np.linalg.norm(cloud - cloud.mean(), axis=1)
        mistakes = {
            "Those are the squares of the distances. Take their roots.": distances**2,
            "Those are the distances from the origin. Subtract the cloud's mean first.": from_origin,
            "You have taken one mean of all three channels. Give axis=0, so that each has its own.": from_one_mean,
        }
        yield compare(answer(cloud=cloud), distances, mistakes)


@dataclass(frozen=True)
class Formula:
    """A function of a cloud that an example can show as code."""

    text: str

    def __call__(self, cloud: Array) -> Any:
        return eval(self.text, {"np": np, "cloud": cloud})

    def __repr__(self) -> str:
        return f"lambda cloud: {self.text}"


IS_INVARIANT = {
    Formula("cloud.max(axis=0)"): True,
    Formula("cloud[:5].mean(axis=0)"): False,  # With cloud[0], one shuffle in twenty would miss it by chance.
    Formula("sum(np.exp(cloud))"): True,  # Only its rounding depends on the order.
    Formula("np.abs(np.diff(cloud, axis=0)).sum()"): False,  # Reversing the points does not change it.
    Formula("np.abs(cloud - np.roll(cloud, 1, axis=0)).sum()"): False,  # Nor does shifting them change this one.
    Formula("np.array([cloud.max(), cloud[:5].std()])"): False,
    Formula("np.sort(cloud[:, 0] * cloud[:, 1])"): True,  # It needs each point to stay whole.
}


@exercise("1.3")
def looks_invariant(answer: Answer, rng: Generator) -> Findings:
    """rng.permutation(cloud) gives a shuffled copy. For a few such copies, compare f's answers with np.allclose."""
    cloud = decimals(rng, 20, 3)
    shuffles = [rng.permutation(cloud) for _ in range(10)]
    shifted = np.roll(cloud, 1, axis=0)
    broken_up = rng.permuted(cloud, axis=0)
    for f, is_invariant in IS_INVARIANT.items():
        before = f(cloud)
        is_exact = all(np.array_equal(f(each), before) for each in shuffles)
        agrees_in_part = all(np.isclose(f(each), before).any() for each in shuffles)
        mistakes = {
            "Your test demands equality, but a sum rounds differently in another order. Use np.allclose.": is_exact,
            "Your test acts as if it only reversed the points. Shuffle them.": is_close(f(cloud[::-1]), before),
            "Your test acts as if it only shifted the rows along. Shuffle them.": is_close(f(shifted), before),
            "Your test accepts f if some entries of its answer stay the same. They all must.": agrees_in_part,
            "Your test acts as if it shuffled each channel alone. Move whole rows.": is_close(f(broken_up), before),
        }
        yield compare(answer(f=f, cloud=cloud, rng=rng), is_invariant, mistakes)


@exercise("2.1")
def skewness(answer: Answer, rng: Generator) -> Findings:
    """Scaling by a multiplies moment 3 by a^3, and moment 2 by a^2. Which power of moment 2 cancels the a^3?"""
    by_hand = np.array([[0.0, 1], [0, 11], [0, 11], [0, 11], [5, 11]])
    drawn = rng.gamma(2, size=(50, 3)).round(2)
    for cloud in (by_hand, drawn, 3 * drawn):
        m2, m3 = moment(cloud, 2), moment(cloud, 3)
        uncentred = np.mean(cloud**3, axis=0)
        sample_variance = cloud.var(axis=0, ddof=1)
        mistakes = {
            "You divide by moment 2 itself. Scaling by a multiplies that by a^2, but moment 3 by a^3.": m3 / m2,
            "You divide by the cube of moment 2. Scaling by a multiplies that by a^6, but moment 3 by a^3.": m3 / m2**3,
            "Your moment 3 is not centred. Subtract the mean before you take the cube.": uncentred / m2**1.5,
            "Your moment 2 divides by n - 1. In this course, a moment divides by n.": m3 / sample_variance**1.5,
        }
        yield compare(answer(cloud=cloud), m3 / m2**1.5, mistakes)


@exercise("2.2")
def moment_twins(answer: Answer, rng: Generator) -> Findings:
    """A list that is symmetric about 0 has a mean and a moment 3 of 0. Start from [-1, 1] and [-a, 0, a], and find the
    a that makes moment 2 agree.
    """
    result = answer()
    first, second = result.two_lists()
    means = first.mean(), second.mean()
    yield require(result, is_close(*means), "the means differ", {"means": means})

    m2 = moment(first, 2), moment(second, 2)
    sums_agree = is_close(m2[0] * len(first), m2[1] * len(second))
    hint = "The sums of squares agree. A moment is a mean, so divide each sum by its own list's length."
    yield require(result, is_close(*m2), "moment 2 differs", {"moment 2": m2}, {hint: sums_agree})

    m3 = moment(first, 3), moment(second, 3)
    yield require(result, is_close(*m3), "moment 3 differs", {"moment 3": m3})

    m4 = moment(first, 4), moment(second, 4)
    are_same = is_close(np.sort(first), np.sort(second))
    hint = "Your lists hold the same numbers, and no statistic depends on their order."
    yield require(result, not is_close(*m4), "moment 4 agrees too", {"moment 4": m4}, {hint: are_same})


@exercise("2.3")
def inner_feature(answer: Answer, rng: Generator) -> Findings:
    """Only the disc has points near the origin, so look for a feature that is largest there."""
    angle = np.linspace(0, 2 * np.pi, 200)
    ring = np.stack([np.cos(angle), np.sin(angle)], axis=1)
    inside = ring * np.sqrt(rng.random((200, 1)))
    disc = np.vstack([ring, inside])

    # Which of the disc's points is highest cannot be worked by hand, so the student sees the feature on a few others.
    few = np.array([[0.1, 0], [0.5, 0], [0, -1], [0.6, 0.8]])
    result = answer(cloud=few)
    alone = result.numbers(len(few))
    among_others = answer(cloud=np.vstack([few, disc])).numbers(len(few) + len(disc))[: len(few)]
    problem = "a point's feature should depend on that point alone, but it changes when other points are added"
    yield require(result, is_close(alone, among_others), problem, {"yours, with more points": among_others})

    on_ring = answer(cloud=ring).numbers(len(ring))
    on_disc = answer(cloud=disc).numbers(len(disc))
    lead = on_disc.max() - on_ring.max()
    is_lowest_inside = on_disc.min() < on_ring.min() and lead <= 0
    proves = {
        "Your feature is lowest inside the disc, where the max does not look. Turn it upside down.": is_lowest_inside,
        "Your feature is higher on the disc, but by too little. Multiply it by a larger number.": 0.01 < lead < 0.5,
    }
    compared = {"max on a disc of radius 1": on_disc.max(), "max on a ring of radius 1": on_ring.max()}
    yield require(result, lead >= 0.5, "the max should be at least 0.5 higher on the disc", compared, proves)


@exercise("3.1")
def std_backward(answer: Answer, rng: Generator) -> Findings:
    """The slope of sqrt(m) is 1 / (2 sqrt(m)), and that of moment 2 is 2 (x - mean) / n. Multiply them, and then g."""
    by_hand = np.array([0.0, 0, 0, 0, 5]), 10.0
    drawn = 2 * decimals(rng, 8) + 3, -1.7
    for x, g in (by_hand, drawn):
        right = differences(np.std, x, g)
        mistakes = {
            NO_UPSTREAM: right / g,
            "That is the gradient of moment 2. Multiply it by the slope of the root.": differences(np.var, x, g),
            "Yours is n times too large. Moment 2 is a mean, so its slope has a factor 1 / n.": len(x) * right,
            "Yours is twice too large. The 2 of the square cancels the 1 / 2 of the root.": 2 * right,
        }
        yield compare(answer(x=x, g=g), right, mistakes)


@exercise("3.2")
def range_backward(answer: Answer, rng: Generator) -> Findings:
    """The points that equal the max share g equally, and those that equal the min share -g. Add the two arrays."""
    by_hand = np.array([3.0, 1, 7, 4]), 6.0
    drawn = decimals(rng, 8), 0.6
    for x, g in (by_hand, drawn):
        right = differences(np.ptp, x, g)
        mistakes: Mistakes = {NO_UPSTREAM: right / g, "The min is subtracted, so the lowest point gets -g.": abs(right)}
        yield compare(answer(x=x, g=g), right, mistakes)

    x, g = np.array([2.0, 0, 0, 1, 2, 0]), 6.0
    mistakes = {
        "Each tied point gets the whole of g. They should share it.": [g, -g, -g, 0, g, -g],
        "The first of the tied points gets all of g. They should share it equally.": [g, -g, 0, 0, 0, 0],
    }
    yield compare(answer(x=x, g=g), [g / 2, -g / 3, -g / 3, 0, g / 2, -g / 3], mistakes)

    x = np.ones(3)
    mistakes = {
        "Each point is both highest and lowest. You have only its gradient from the max: add the min's.": x * g / 3,
        "Each point is both highest and lowest. You have only its gradient from the min: add the max's.": -x * g / 3,
    }
    yield compare(answer(x=x, g=g), np.zeros(3), mistakes)


@exercise("3.3")
def centre_backward(answer: Answer, rng: Generator) -> Findings:
    """x_i moves its own c_i by 1, and through the mean it moves every c_j by -1 / n. Add the paths, each times g_j."""
    by_hand = np.array([1.0, 2, 6]), np.array([3.0, 0, 9])
    drawn = decimals(rng, 8), decimals(rng, 8)
    for x, g in (by_hand, drawn):
        mistakes = {
            "You have left out the paths through the mean, which depends on x too.": g,
            "You have only the path from x_i to its own c_i. It also moves every other c_j.": g - g / len(x),
            "You subtract the sum of g. Each point moves the mean by only 1 / n.": g - g.sum(),
        }
        yield compare(answer(x=x, g=g), differences(lambda x: x - x.mean(), x, g), mistakes)
