"""The graders of the exercises in lessons 4 to 7."""

import numpy as np
from numpy.random import Generator

import minstats as ms

from .calling import Answer
from .checking import exercise
from .comparing import NO_UPSTREAM, Findings, compare, decimals, differences
from .findings import Array


@exercise("4.1")
def divide(answer: Answer, rng: Generator) -> Findings:
    """Write the value as x1 times x2^-1. Find its slope at each input, and multiply each slope by g."""
    by_hand = np.array([[6.0, 8], [2, 4], [10, 2]])
    drawn = rng.uniform(1, 3, size=(3, 5)).round(2)
    for x1, x2, g in (by_hand, drawn):
        value, backward = answer(x1=x1, x2=x2).value_and_backward()
        yield compare(value, x1 / x2)

        slope_at_x1 = 1 / x2
        slope_at_x2 = -x1 / x2**2
        to_x1, to_x2 = backward(g=g).gradients_at("x1", "x2")
        mistakes = {
            "Your gradient at x1 is not multiplied by the upstream gradient g.": slope_at_x1,
            "You have put the gradient at x2 first. The order is that of the inputs.": g * slope_at_x2,
        }
        yield compare(to_x1, g * slope_at_x1, mistakes)
        mistakes = {
            "Your gradient at x2 is not multiplied by the upstream gradient g.": slope_at_x2,
            "The minus sign is missing. The slope of 1 / x2 is -1 / x2^2.": -g * slope_at_x2,
            "The square is missing. The slope of 1 / x2 is -1 / x2^2.": -g * x1 / x2,
        }
        yield compare(to_x2, g * slope_at_x2, mistakes)


@exercise("4.2")
def played_by_hand(answer: Answer, rng: Generator) -> Findings:
    """The three steps give 6, 5 and 10. Going back, step 3 gives 2 to the sum and 5 to w. Go on from there."""
    mistakes = {
        "That is only what step 3 gives to w. It is used in step 1 too, so add what that step gives.": [5, 2],
        "That is only what step 1 gives to w. It is used in step 3 too, so add what that step gives.": [6, 2],
        "You have the two in the other order. The gradient at w comes first.": [2, 11],
        "The sum's slope at b is 1, but you have not multiplied it by the sum's upstream gradient.": [11, 1],
    }
    yield compare(answer(), [11, 2], mistakes)


def _shares(z: Array, axis: int | None) -> Array:
    """This is the softmax as its formula has it, with nothing against overflow."""
    powers = np.exp(z)
    return np.asarray(powers / powers.sum(axis=axis, keepdims=True))


@exercise("5.1")
def softmax(answer: Answer, rng: Generator) -> Findings:
    """Subtract from each row its own max, and take exp. Divide each row by its sum, using axis=-1 and keepdims=True."""
    by_hand = np.array([[0.0, 0, 1], [2, 2, 2]])
    drawn = decimals(rng, 4, 3)
    for z in (by_hand, drawn):
        mistakes = {
            "Your columns add up to 1. Each row should, so sum along axis -1.": _shares(z, axis=0),
            "Your whole array adds up to 1. Each row should, so sum along axis -1.": _shares(z, axis=None),
        }
        yield compare(answer(z=z), _shares(z, axis=1), mistakes)

    z = drawn + np.array([[1000], [0], [-1000], [0]])
    mistakes = {
        "exp overflows on large logits. Subtract each row's max first.": _shares(z, axis=1),
        "You subtract the max of the whole array, so a low row becomes 0 / 0. Use its own.": _shares(z - z.max(), 1),
    }
    yield compare(answer(z=z), _shares(drawn, axis=1), mistakes)


@exercise("5.2")
def final_velocity(answer: Answer, rng: Generator) -> Findings:
    """The velocity stops changing when velocity = momentum * velocity + gradient. Solve that for the velocity."""
    for gradient, momentum in ((3.0, 0.9), (3.0, 0.6), (-2.0, 0.75)):
        right = gradient / (1 - momentum)
        mistakes = {
            "That holds only for a momentum of 0.9. Use the argument `momentum`.": 10 * gradient,
            "That is momentum * velocity. Each step then adds the gradient to it.": momentum * right,
            "That is the velocity after two steps. It goes on growing.": momentum * gradient + gradient,
        }
        yield compare(answer(gradient=gradient, momentum=momentum), right, mistakes)


@exercise("6.1")
def tanh(answer: Answer, rng: Generator) -> Findings:
    """The value is y = np.tanh(x). backward multiplies g by the slope 1 - y^2."""
    by_hand = np.array([[0.0, 1, -2]]), np.array([[3.0, 10, 10]])
    drawn = decimals(rng, 4, 3), decimals(rng, 4, 3)
    for x, g in (by_hand, drawn):
        y = np.tanh(x)
        value, backward = answer(x=x).value_and_backward()
        yield compare(value, y)

        (to_x,) = backward(g=g).gradients_at("x")
        mistakes = {
            NO_UPSTREAM: 1 - y**2,
            "You have used the input x in the slope. It takes the output y.": g * (1 - x**2),
            "g multiplies only the 1. Put brackets around the slope.": g - y**2,
        }
        yield compare(to_x, differences(np.tanh, x, g), mistakes)


@exercise("6.2")
def add_to_points(answer: Answer, rng: Generator) -> Findings:
    """per_set[:, None] has an axis for the points. An addition passes g on as it is, and a value that is copied to n
    points gets the sum of their gradients.
    """
    counting = np.arange(6.0).reshape(2, 3, 1)
    by_hand = counting, np.array([[10.0], [20]]), counting + 1
    drawn = decimals(rng, 2, 5, 3), decimals(rng, 2, 3), decimals(rng, 2, 5, 3)
    for points, per_set, g in (by_hand, drawn):
        value, backward = answer(points=points, per_set=per_set).value_and_backward()
        yield compare(value, points + per_set[:, None])

        to_points, to_sets = backward(g=g).gradients_at("points", "per_set")
        yield compare(to_points, g)
        mistakes = {
            "You have the mean over the points. A value that is copied to them gets the sum.": g.mean(axis=1),
            "You have one gradient for each copy. Add up those of a set's points.": g,
            "You have summed over the sets. Sum over the points, which are axis 1.": g.sum(axis=0),
        }
        yield compare(to_sets, g.sum(axis=1), mistakes)


@exercise("6.3")
def statistics_of_copies(answer: Answer, rng: Generator) -> Findings:
    """The order is the mean, moments 2 to 6, the max, the min and the median. Work out each of them for [3, 3, 3]."""
    by_hand = np.array([[3.0, -2]])
    for per_set in (by_hand, decimals(rng, 2, 4)):
        copies = per_set[:, None].repeat(9, axis=1)
        right = ms.statistics(ms.Sets.of(list(copies)))
        powers = np.array([1, 2, 3, 4, 5, 6, 1, 1, 1])[:, None]
        mistakes = {
            "You give the value for the moments too. They measure spread, and copies have none.": copies,
            "Your moments are not centred. Each copy equals the mean, so its distance from it is 0.": copies**powers,
            "Your statistics lie along axis 0. Stack them along axis 1.": right.swapaxes(0, 1),
        }
        yield compare(answer(per_set=per_set), right, mistakes)


def _normalised(x: Array, axis: int | tuple[int, ...], ddof: int = 0) -> Array:
    centred = x - x.mean(axis=axis, keepdims=True)
    variance = x.var(axis=axis, ddof=ddof, keepdims=True)
    return np.asarray(centred / np.sqrt(variance + 1e-5))


@exercise("7.1")
def layer_norm(answer: Answer, rng: Generator) -> Findings:
    """Take the mean and the variance along axis -1, with keepdims=True. Divide x - mean by sqrt(variance + 1e-5)."""
    by_hand = np.array([[[0.0, 0, 0, 0, 5], [11, 1, 11, 11, 11]]])
    drawn = 3 * decimals(rng, 2, 4, 5) + 2
    for x in (by_hand, drawn):
        centred = x - x.mean(axis=-1, keepdims=True)
        variance = x.var(axis=-1, keepdims=True)
        mistakes = {
            "That is BatchNorm. Take the mean and the variance along the channels, axis -1.": _normalised(x, (0, 1)),
            "You normalise over each set's points. Do it along the channels, axis -1.": _normalised(x, 1),
            "You divide by the variance. Divide by its root.": centred / (variance + 1e-5),
        }
        yield compare(answer(x=x), _normalised(x, -1), mistakes)

    x = by_hand / 1000  # The 1e-5 matters only where the variance is small.
    centred = x - x.mean(axis=-1, keepdims=True)
    deviation = x.std(axis=-1, keepdims=True)
    mistakes = {
        "You have left out the 1e-5. Add it to the variance.": centred / deviation,
        "You add the 1e-5 after the root. It belongs under the root.": centred / (deviation + 1e-5),
    }
    yield compare(answer(x=x), _normalised(x, -1), mistakes)


@exercise("7.2")
def folded(answer: Answer, rng: Generator) -> Findings:
    """Multiply out the brackets. The new W is all that multiplies x, and the new b is what is left when x = 0."""
    by_hand = np.array([[1.0, 2], [3, 4]]), np.array([[5.0, 7], [6, 2], [10, 20], [1, 3], [2, 4]])
    drawn = decimals(rng, 3, 4), rng.uniform(0.5, 2, size=(5, 4)).round(2)
    for W, (b, scale, shift, m1, sigma) in (by_hand, drawn):
        result = answer(W=W, b=b, scale=scale, shift=shift, m1=m1, sigma=sigma)
        new_W, new_b = result.pair("the new W", "the new b")
        factor = scale / sigma
        mistakes = {
            "Your W is not divided by sigma.": W * scale,
            "Your W is not multiplied by scale.": W / sigma,
        }
        yield compare(new_W, W * factor, mistakes)
        mistakes = {
            "Your b leaves out m1. Subtract it from b before you scale.": factor * b + shift,
            "Your b leaves out the shift.": factor * (b - m1),
            "b - m1 must be multiplied by scale / sigma, as W is.": b - m1 + shift,
        }
        yield compare(new_b, factor * (b - m1) + shift, mistakes)


@exercise("7.3")
def uncorrected_step(answer: Answer, rng: Generator) -> Findings:
    """Work out `average` and `square` after one step and after two, and look for the pattern with 0.9^t and 0.999^t.
    The step is `average` over the root of `square`.
    """
    for t in (1, 12, 500):
        average = 1 - 0.9**t
        square = 1 - 0.999**t
        mistakes = {
            "You divide by `square`. Adam divides by its root.": average / square,
            "That is the first step. Both averages grow with t.": 0.1 / np.sqrt(0.001),
            "That is the factor by which the correction multiplies the step. Invert it.": np.sqrt(square) / average,
        }
        yield compare(answer(t=t), average / np.sqrt(square), mistakes)
