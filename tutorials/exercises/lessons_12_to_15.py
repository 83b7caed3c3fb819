"""The graders of the exercises in lessons 12 to 15."""

from typing import Any

import numpy as np
from numpy.random import Generator

import minstats as ms
from minstats.transforms import Compose, PrincipalAxes, Standardize, UnitSphere

from .calling import Answer, Result
from .checking import exercise
from .comparing import NO_UPSTREAM, Findings, compare, decimals, differences, is_close, require
from .findings import Array


@exercise("12.1")
def pooling_twins(answer: Answer, rng: Generator) -> Findings:
    """Start with two copies of one list. In one copy, move two points that are below the max apart by equal steps."""
    result = answer()
    first, second = result.two_lists()
    yield require(result, len(first) == len(second), "the lengths differ", {"lengths": (len(first), len(second))})

    maxima = first.max(), second.max()
    yield require(result, is_close(*maxima), "the max tells your lists apart", {"maxima": maxima})

    sums = first.sum(), second.sum()
    hint = "With two points, the max and the sum fix both of them. You need at least three."
    yield require(result, is_close(*sums), "the sum tells your lists apart", {"sums": sums}, {hint: len(first) == 2})

    variances = first.var(), second.var()
    are_same = is_close(np.sort(first), np.sort(second))
    proves = {"Your lists hold the same numbers, and no statistic depends on their order.": are_same}
    yield require(result, not is_close(*variances), "the variances agree too", {"variances": variances}, proves)


@exercise("12.2")
def scores_for_max(answer: Answer, rng: Generator) -> Findings:
    """The softmax gives nearly all its weight to a score that is far above the others. Make the scores grow with h."""
    features = np.array([0.3, 2, -1, 1.9, 0.5, 1.8])
    for h in (np.array([1.0, 2, 0]), features, features[::-1] - 5):
        result = answer(h=h)
        scores = result.numbers(len(h))
        weights = ms.softmax(scores)
        pooled = weights @ h
        rivals = np.delete(scores, h.argmax())
        lead = scores[h.argmax()] - rivals.max()
        proves = {
            "The largest h has the highest score, but by too little. Spread the scores farther apart.": lead > 0,
            "Your scores are all equal, which gives the mean.": np.ptp(scores) == 0,
            "Another point has a higher score than the one with the largest h.": lead < 0,
        }
        compared = {"softmax of yours": weights, "pooled": pooled, "max": h.max()}
        yield require(result, pooled > h.max() - 0.01, "pooling is not within 0.01 of the max", compared, proves)


@exercise("13.1")
def interquartile_range(answer: Answer, rng: Generator) -> Findings:
    """ms.quantile(x, q) gives a quantile of each channel, and shares its gradient among tied points."""
    by_hand = np.array([[1.0], [2], [4], [8], [16], [32]])
    for x in (by_hand, decimals(rng, 10, 3)):
        low, high = np.quantile(x, [0.25, 0.75], axis=0, method="averaged_inverted_cdf")
        interpolated = np.ptp(np.quantile(x, [0.25, 0.75], axis=0), axis=0)
        low_of_all, high_of_all = np.quantile(x, [0.25, 0.75], method="averaged_inverted_cdf")
        mistakes = {
            "Your quantiles are interpolated, as np.quantile's are. Use ms.quantile.": interpolated,
            "You have pooled all the channels together. Each needs its own quantiles.": high_of_all - low_of_all,
        }
        yield compare(answer(x=x), high - low, mistakes)

    def gradient(x: Array) -> Any:
        _, to_x = ms.value_and_grad(lambda x: ms.Op(answer.function)(x).sum(), "autograd")(x)
        return to_x

    hint = "The value is right, but autograd cannot follow your code. Use ms.quantile."
    differentiate = Answer(gradient, answer.module, "taking its gradient", hint_on_error=hint)
    tied = np.array([[0.0], [1], [1], [2], [3], [3]])
    result = differentiate(x=tied)
    right = (tied == 3) / 2 - (tied == 1) / 2
    is_unshared = is_close(np.sort(result.value, axis=None), [-1, 0, 0, 0, 0, 1])
    proves = {"One of the tied points gets the whole gradient. ms.quantile shares it among them.": is_unshared}
    yield require(result, is_close(result.value, right), "its gradient at x is not right", {"right": right}, proves)


def _log_mean_exp(x: Array) -> Array:
    """This is the formula as it stands, with nothing against overflow."""
    return np.asarray(np.log(np.exp(x).mean(axis=0)))


def _only_gradient(result: Result) -> Result:
    """mystats puts even a single gradient in a tuple, and minstats does not. Either is accepted."""
    if isinstance(result.value, tuple):
        return result.gradients_at("x")[0]
    return result.part(result.value, "the gradient at x")


@exercise("13.2")
def soft_max(answer: Answer, rng: Generator) -> Findings:
    """Subtract each channel's own max before exp, and add it back after the logarithm. A point's share of g is its exp
    over the sum of them all.
    """
    by_hand = np.array([[0.0, 1], [0, 2], [0, 1]]), np.array([6.0, 10])
    drawn = decimals(rng, 7, 3), decimals(rng, 3)
    for x, g in (by_hand, drawn):
        y = _log_mean_exp(x)
        value, backward = answer(x=x).value_and_backward()
        mistakes = {
            "You take the sum of exp(x). The formula has its mean.": y + np.log(len(x)),
            "You subtract the max, but do not add it back at the end.": y - x.max(axis=0),
        }
        yield compare(value, y, mistakes)

        to_x = differences(_log_mean_exp, x, g)
        mistakes = {
            NO_UPSTREAM: to_x / g,
            "Yours is n times too large. Divide by the sum of exp(x), and not by its mean.": len(x) * to_x,
        }
        yield compare(_only_gradient(backward(g=g)), to_x, mistakes)

    # Shifting a channel shifts its value by as much, and leaves its gradient as it is.
    shift = np.array([1000, 0, -1000])
    far = x + shift
    with_one_max = _log_mean_exp(far - far.max()) + far.max()
    value, backward = answer(x=far).value_and_backward()
    mistakes = {
        "exp overflows on large values. Subtract each channel's max first, and add it back.": _log_mean_exp(far),
        "You subtract the max of the whole array, so a low channel becomes log 0. Use its own.": with_one_max,
    }
    yield compare(value, y + shift, mistakes)

    overflowing = g * np.exp(far) / np.exp(far).sum(axis=0)
    mistakes = {"exp overflows in your backward. Subtract each channel's max there too.": overflowing}
    yield compare(_only_gradient(backward(g=g)), to_x, mistakes)


@exercise("14.1")
def edge_kernel(answer: Answer, rng: Generator) -> Findings:
    """Let each row of the kernel subtract the left pixel from the right one."""
    result = answer()
    kernel = result.numbers(2, 2)
    rounding = 1e-6 * abs(kernel).max()

    # Every flat window and every straight edge is a sum of multiples of these three, and a convolution is linear.
    flat = np.array([[1, 1], [1, 1]])
    level = np.array([[0, 0], [1, 1]])
    upright = np.array([[0, 1], [0, 1]])
    on_flat, on_level, on_upright = (np.sum(picture * kernel) for picture in (flat, level, upright))

    problem = "y should be 0 where the picture is flat"
    hint = "On a flat picture, y is the pixels' value times the sum of the weights. Yours do not add up to 0."
    yield require(result, abs(on_flat) <= rounding, problem, {"picture": flat, "y": on_flat}, {hint: True})

    problem = "y should be 0 along a level edge"
    compared = {"picture": level, "y": on_level}
    proves = {"Your kernel finds level edges, and no upright ones. Transpose it.": abs(on_upright) <= rounding}
    yield require(result, abs(on_level) <= rounding, problem, compared, proves)

    problem = "y should be positive at an upright edge that has the larger values on its right"
    compared = {"picture": upright, "y": on_upright}
    proves = {"Your kernel is positive when the larger values are on the left. Negate it.": on_upright < -rounding}
    yield require(result, on_upright > rounding, problem, compared, proves)


@exercise("14.2")
def receptive_field(answer: Answer, rng: Generator) -> Findings:
    """Draw a row of pixels. One layer sees K of them. How many more does each further layer bring into view?"""
    for layers, K in ((3, 3), (1, 5), (4, 2), (2, 7), (6, 4)):
        right = layers * (K - 1) + 1
        mistakes = {
            "You add K for each layer. Neighbouring outputs share pixels, so a layer adds fewer.": layers * K,
            "You multiply by K for each layer, which holds only if no two outputs share a pixel.": K**layers,
            "That is how much the layers add. Count the one pixel that you start from too.": right - 1,
            "That is the number of pixels in the whole square. Give the number across.": right**2,
        }
        yield compare(answer(layers=layers, K=K), right, mistakes)


def _blocks(x: Array) -> Array:
    """Give each 2 by 2 block's pixels along the last axis, in an array shaped (height / 2, width / 2, 4)."""
    return np.stack([x[::2, ::2], x[::2, 1::2], x[1::2, ::2], x[1::2, 1::2]], axis=-1)


def _enlarged(per_block: Array) -> Array:
    """Copy each block's number to its four pixels."""
    return per_block.repeat(2, axis=0).repeat(2, axis=1)


@exercise("14.3")
def max_pool(answer: Answer, rng: Generator) -> Findings:
    """Reshape x to (height / 2, 2, width / 2, 2), so that axes 1 and 3 run through a block. In backward, mark the
    pixels that equal their block's max, and share the block's g among them.
    """
    by_hand = np.array([[1.0, 5, 9, 0], [3, 4, 8, 6]]), np.array([[10.0, 20]])
    distinct = rng.permutation(24).reshape(4, 6) - 18.0, decimals(rng, 2, 3)
    tied = np.array([[7.0, 7, 2, 2, 0, 0], [3, 1, 2, 1, 0, 0]]), np.array([[6.0, 12, 20]])
    drawn = rng.integers(-1, 2, size=(6, 4)) / 2, decimals(rng, 3, 2)
    for (x, g), has_ties in ((by_hand, False), (distinct, False), (tied, True), (drawn, True)):
        maxima = _blocks(x).max(axis=-1)
        in_rows = x.reshape(*maxima.shape, 4).max(axis=-1)
        value, backward = answer(x=x).value_and_backward()
        mistakes = {
            "You pool four pixels that follow one another. A block has two from each of two rows.": in_rows,
            "That is the mean of each block. Take its max.": _blocks(x).mean(axis=-1),
        }
        yield compare(value, maxima, mistakes)

        is_max = x == _enlarged(maxima)
        shares = is_max / _enlarged(_blocks(is_max).sum(axis=-1))
        upstream = _enlarged(g)
        if has_ties:
            place_in_block = np.tile([[0, 1], [2, 3]], maxima.shape)
            is_first = place_in_block == _enlarged(_blocks(x).argmax(axis=-1))
            mistakes = {
                "Each tied pixel gets the whole of g. They should share it.": upstream * is_max,
                "The first of the tied pixels gets all of g. They should share it equally.": upstream * is_first,
            }
        else:
            mistakes = {
                NO_UPSTREAM: shares,
                "Every pixel of a block gets g. Only the max moves the value, so the others get 0.": upstream,
            }
        (to_x,) = backward(g=g).gradients_at("x")
        yield compare(to_x, upstream * shares, mistakes)


def _silu(x: Array) -> Array:
    return np.asarray(x * ms.sigmoid(x))


@exercise("15.1")
def silu_explicit(answer: Answer, rng: Generator) -> Findings:
    """The value is x times sigmoid(x). By the product rule, its slope is sigmoid(x) plus x times the sigmoid's slope.
    Multiply that by g.
    """
    by_hand = np.array([[0.0, 1, -2]]), np.array([[4.0, 10, 10]])
    drawn = decimals(rng, 4, 3), decimals(rng, 4, 3)
    for x, g in (by_hand, drawn):
        sigmoid = ms.sigmoid(x)
        value, backward = answer(x=x).value_and_backward()
        yield compare(value, _silu(x), {"That is the sigmoid. Multiply it by x.": sigmoid})

        (to_x,) = backward(g=g).gradients_at("x")
        right = differences(_silu, x, g)
        mistakes = {
            NO_UPSTREAM: right / g,
            "The product rule has two terms. You lack x times the sigmoid's slope.": g * sigmoid,
            "The product rule has two terms. You lack the sigmoid times the slope of x.": right - g * sigmoid,
        }
        yield compare(to_x, right, mistakes)


@exercise("15.2")
def SelfAttention(answer: Answer, rng: Generator) -> Findings:
    """The scores are the queries @ the transposed keys, over the root of the width. Their softmax @ the values is what
    each point adds to x.
    """
    width = 4
    result = answer(width=width, rng=rng)
    layer = result.value
    if not all(isinstance(getattr(layer, name, None), ms.Linear) for name in ("query", "key", "value")):
        raise result.unusable("it needs the lesson's `__init__`, which makes the layers query, key and value")

    by_hand = np.eye(3, width), rng.integers(-1, 3, size=(3, width, width)).astype(float)
    drawn = decimals(rng, 6, width), decimals(rng, 3, width, width)
    for x, weights in (by_hand, drawn):
        layer.query.weight, layer.key.weight, layer.value.weight = weights
        queries, keys, values = layer.query(x), layer.key(x), layer.value(x)
        given = {"x": x, "self.query(x)": queries, "self.key(x)": keys, "self.value(x)": values}
        products = queries @ keys.T
        z = products / np.sqrt(width)
        attended = ms.softmax(z) @ values
        mistakes = {
            "Your scores are not divided by the root of the width.": x + ms.softmax(products) @ values,
            "You divide the scores by the width. Divide by its root.": x + ms.softmax(products / width) @ values,
            "The shortcut is missing. Add x itself.": attended,
            "Your scores are transposed. Row i is point i's query against every key.": x + ms.softmax(z.T) @ values,
        }
        yield compare(Answer(layer, answer.module, "forward", given)(x=x), x + attended, mistakes)

    def gradient(x: Array) -> Any:
        return ms.value_and_grad(lambda layer: layer(x).sum())(layer)

    hint = "The value is right, but the tape cannot record your code. Use operators, array methods and ms.softmax."
    Answer(gradient, answer.module, "taking its gradient", hint_on_error=hint)(x=x)


@exercise("15.3")
def new_pipeline(answer: Answer, rng: Generator) -> Findings:
    """Give Compose a list of two steps. The first works on each cloud alone, and the second on all of them together."""
    result = answer()
    pipeline = result.value
    if not isinstance(pipeline, Compose):
        hint = "That is the list of steps. Put it into transforms.Compose."
        raise result.unusable("it should return a transforms.Compose", {hint: isinstance(pipeline, list)})

    clouds = rng.normal(size=(20, 30, 3)) * [1, 1, 9] + [0, 0, 40]

    def run(inputs: Array) -> Array:
        """Give the pipeline's points, with a row for each channel."""

        def fit_and_apply() -> Any:
            pipeline.fit(clouds, ["x", "y", "intensity"])
            return pipeline(inputs).points

        return np.asarray(result.followed_by(fit_and_apply, "running your pipeline")().value)

    def has(step: type[Any]) -> bool:
        return pipeline.find(step) is not None

    usual = run(clouds)
    moved = run(clouds * [3, 3, 1] + [5, -2, 0])
    is_same = usual.shape == moved.shape and np.allclose(usual, moved, atol=1e-3)
    compared = {"a point that it gives": usual[:, 0], "the same, from a moved and larger digit": moved[:, 0]}
    proves = {"Your pipeline has no UnitSphere, which centres each cloud and scales it.": not has(UnitSphere)}
    yield require(result, is_same, "a digit's place and size still show", compared, proves)

    turned = run(clouds * [-1, -1, 1])
    is_same = usual.shape == turned.shape and np.allclose(usual, turned, atol=1e-3)
    compared = {"a point that it gives": usual[:, 0], "the same, from a digit that is upside down": turned[:, 0]}
    proves = {"PrincipalAxes hides which way is up, and only that tells a 6 from a 9.": has(PrincipalAxes)}
    yield require(result, not is_same, "a digit and its upside-down copy come out the same", compared, proves)

    means, deviations = usual.mean(axis=1), usual.std(axis=1)
    is_standard = abs(means).max() < 0.2 and abs(deviations - 1).max() < 0.3
    problem = "each channel should end with a mean near 0 and a standard deviation near 1"
    proves = {"Your pipeline has no Standardize, which brings the channels to a standard size.": not has(Standardize)}
    yield require(result, is_standard, problem, {"means": means, "deviations": deviations}, proves)
