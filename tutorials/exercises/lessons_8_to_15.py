"""The graders of the exercises in lessons 8 to 15."""

import numpy as np

import minstats as ms

from .checking import (
    NoAnswer,
    WrongAnswer,
    close,
    differences,
    exercise,
    expect,
    gradients_of,
    moment,
    require,
    value_and_backward,
)


@exercise("8.1")
def worst_confusion(answer, rng):
    tables = {
        (2, 0): [[9, 1, 0], [0, 8, 2], [4, 3, 7]],
        (0, 1): [[5, 3], [1, 6]],
        (0, 3): [[2, 0, 0, 5], [3, 9, 4, 0], [0, 0, 9, 0], [3, 0, 4, 1]],  # Not in the worst row, nor the worst column.
    }
    for pair, table in tables.items():
        found = tuple(answer(np.array(table)))
        require(found != pair[::-1], "rows are the truth, and columns the guess.")
        require(found == pair, "blank the diagonal, then use np.argmax and np.unravel_index.")


@exercise("8.2")
def clipped(answer, rng):
    long = {"a": np.array([1.0, -2.0, 2.0]), "b": np.array([[-2.0, 2.0], [2.0, 2.0]])}
    for limit, factor, hint in [
        (
            2,
            0.4,
            "take one length, from the squares of all the arrays together, and scale by limit / length.",
        ),
        (10, 1, "a gradient that is short enough stays as it is."),
    ]:
        found = answer({name: g.copy() for name, g in long.items()}, limit)
        require(isinstance(found, dict) and found.keys() == long.keys(), "return a dict with the same names.")
        for name, g in long.items():
            expect(found[name], factor * g, hint)


@exercise("8.3")
def sparse_moment6(answer, rng):
    for n in (2, 10, 200):
        x = np.eye(n)[0]
        hint = "the mean is p and the variance p (1 - p). A share p of the points is 1 - p away, and the rest p away."
        expect(answer(1 / n), moment(x / x.std(), 6), hint)


@exercise("9.1")
def shape_iou(answer, rng):
    truth, guess = np.array([0, 0, 0, 0, 1, 1]), np.array([0, 0, 0, 1, 1, 1])
    expect(answer(truth, guess, [0, 1]), (3 / 4 + 2 / 3) / 2, "divide the points in both by the points in either.")
    with np.errstate(invalid="ignore"):
        found = answer(truth, guess, [0, 1, 2])
    expect(found, (3 / 4 + 2 / 3 + 1) / 3, "a part that is in neither the truth nor the guess scores 1.")
    expect(answer(np.array([0, 0]), np.array([0, 2]), [0, 2]), 1 / 4, "a part that is only in the guess scores 0.")
    expect(answer(np.array([0, 2]), np.array([0, 0]), [0, 2]), 1 / 4, "a part that the guess missed scores 0.")
    expect(answer(np.array([3, 5]), np.array([5, 3]), [3, 5]), 0, "a part in the wrong place scores 0.")


@exercise("9.2")
def best_allowed(answer, rng):
    scores, allowed = np.array([[9.0, 2, 1, 0], [0, 1, 7, 3], [-1, -3, -2, -4]]), np.array([False, True, False, True])
    found = answer(scores, allowed)
    require(not close(found, [0, 1, 0]), "those count only the allowed parts. Number them among all the parts.")
    expect(found, [1, 3, 1], "scores can be negative, so give the other parts -np.inf and not 0.")


@exercise("10.1")
def trimmed_mean(answer, rng):
    x = rng.gamma(1, size=(10, 3))
    expect(answer(x, 2), np.sort(x, axis=0)[2:8].mean(axis=0), "sort each channel on its own, and cut both ends.")
    expect(answer(x, 4), np.median(x, axis=0), "cut `count` values from each end, so that n - 2 count are left.")


@exercise("10.2", is_optional=True)
def principal_spreads(answer, rng):
    x = rng.normal(size=(40, 3)) * [1, 3, 2] + 5
    found, turn = answer(x), np.linalg.qr(rng.normal(size=(3, 3)))[0]
    require(close(answer(x @ turn), found), "your answer changes when the cloud is turned. Use np.linalg.eigvalsh.")
    wanted = np.sqrt(np.linalg.eigvalsh(np.cov(x.T, bias=True)))[::-1]
    require(not close(found, wanted[::-1]), "put the largest first.")
    expect(found, wanted, "centre the cloud, divide c.T @ c by n, and take the roots of its eigenvalues.")


@exercise("11.1", is_optional=True)
def slope(answer, rng):
    sizes = np.array([10, 100, 1000, 10_000])
    expect(answer(sizes, 3 / np.sqrt(sizes)), -0.5, "take the logarithm of both the sizes and the errors.")
    expect(answer(sizes, np.array([1, 1, 0.1, 0.1])), -0.4, "fit a line through all the points, with np.polyfit.")


@exercise("11.2", is_optional=True)
def mode_counterexample(answer, rng):
    x = np.asarray(answer())
    require(x.ndim == 2 and len(x) and x.shape[1] == 1, "return a set shaped (n, 1).")
    counts = np.unique(x, return_counts=True)[1]
    require((counts == counts.max()).sum() > 1, "your set has one commonest value. What if there were two?")
    forward, backward = (max(order, key=order.count) for order in (x[:, 0].tolist(), x[::-1, 0].tolist()))
    require(forward != backward, "nearly: arrange it so that reversing the points changes which value comes first.")


@exercise("11.3", is_optional=True)
def unsettled_sample(answer, rng):
    for n in (100, 10_000):
        samples = np.array([answer(rng, n) for _ in range(200)], float)
        require(samples.shape == (200, n), "return n numbers.")
        require(np.abs(samples).max() <= 1, "stay within -1 and 1.")
    require(samples.mean(axis=1).std() < 0.03, "draw every point independently, from one fixed distribution.")
    # At a gap, the quartile jumps across it. Without one, it moves no farther than its neighbours lie apart.
    below, quartile, above = np.quantile(samples, [0.22, 0.25, 0.28], axis=1)
    jump = np.diff(np.sort(quartile)).max()
    require(
        jump > 0.1 * (above - below).mean() and jump > 0,
        "leave a gap with exactly a quarter of the probability below it.",
    )
    middle = np.sort(quartile)[np.diff(np.sort(quartile)).argmax()]
    require(0.2 < (quartile <= middle).mean() < 0.8, "the quartile should land on each side of the gap about as often.")


@exercise("12.1")
def pooling_twins(answer, rng):
    first, second = (np.asarray(each, float) for each in answer())
    require(first.ndim == 1 and first.size and first.shape == second.shape, "return two flat lists of one length.")
    require(close(first.max(), second.max()), "the max tells your sets apart.")
    require(close(first.sum(), second.sum()), "the sum tells your sets apart.")
    require(not close(first.var(), second.var()), "the variances agree too. Move two inner points apart.")


@exercise("12.2")
def scores_for_max(answer, rng):
    h = np.array([0.3, 2, -1, 1.9, 0.5, 1.8])
    for points in (h, h[::-1] - 5):
        z = np.asarray(answer(points), float)
        require(z.shape == points.shape, "return one score for each point.")
        p = np.exp(z - z.max())
        require(p @ points / p.sum() > points.max() - 0.01, "the softmax must put nearly all its weight on the max.")


@exercise("13.1")
def interquartile_range(answer, rng):
    x = rng.normal(size=(10, 3))
    low, high = np.quantile(x, [0.25, 0.75], axis=0, method="averaged_inverted_cdf")
    expect(answer(x), high - low, "subtract ms.quantile(x, 0.25) from ms.quantile(x, 0.75).")
    tied = np.array([[0.0], [1], [1], [2], [3], [3]])
    try:
        _, found = ms.value_and_grad(lambda x: ms.Op(answer)(x).sum(), "autograd")(tied)
    except Exception:
        raise WrongAnswer("the value is right, but autograd cannot follow it: use ms.quantile.") from None
    hint = "tied points must share the gradient. ms.quantile sees to that, and NumPy's quantile and sort do not."
    expect(found, (tied == 3) / 2 - (tied == 1) / 2, hint)


@exercise("13.2")
def soft_max(answer, rng):
    def definition(x):
        return np.log(np.exp(x).mean(axis=0))

    x, g = rng.normal(size=(7, 3)), rng.normal(size=3)
    value, backward = value_and_backward(answer(x))
    expect(value, definition(x), "take the mean, not the sum, of exp(x) along axis 0.")
    found = backward(g)
    found = found[0] if isinstance(found, tuple) and len(found) == 1 else found
    expect(found, differences(definition, x, g), "a point's share of g is its exp(x) over the sum of them all.")
    with np.errstate(all="ignore"):
        shift = np.array([1000, 0, -1000])
        far, backward = answer(x + shift)
        hint = "exp overflows on large values. Subtract each channel's own max first, and add it back at the end."
        expect(far, value + shift, hint)
        expect(np.reshape(backward(g), x.shape), found, hint)


@exercise("15.1")
def silu_explicit(answer, rng):
    def definition(x):
        return x / (1 + np.exp(-x))

    x, g = rng.normal(size=(2, 4, 3))
    value, backward = value_and_backward(answer(x))
    expect(value, definition(x), "the value is x times the sigmoid of x.")
    (found,) = gradients_of(backward, g, 1)
    expect(found, differences(definition, x, g), "use the product rule, and multiply by g.")


@exercise("15.2")
def SelfAttention(answer, rng):
    layer, x = answer(4, rng).astype("float64"), rng.normal(size=(6, 4))
    if (found := layer(x)) is None:
        raise NoAnswer
    z, values = layer.query(x) @ layer.key(x).T, layer.value(x)
    require(not close(found, x + ms.softmax(z) @ values), "divide the scores by the root of the width.")
    require(not close(found, ms.softmax(z / 2) @ values), "add x itself, as the shortcut.")
    expect(found, x + ms.softmax(z / 2) @ values, "row i of the scores is point i's query against every key.")
    try:
        ms.value_and_grad(lambda layer: layer(x).sum())(layer)
    except Exception as error:
        raise WrongAnswer(f"the value is right, but its gradient cannot be taken: {error}") from None


@exercise("15.3")
def new_pipeline(answer, rng):
    pipeline, clouds = answer(), rng.normal(size=(20, 30, 3)) * [1, 1, 9] + [0, 0, 40]
    require(isinstance(pipeline, ms.transforms.Compose), "return a transforms.Compose of a list of steps.")
    pipeline.fit(clouds, ["x", "y", "intensity"])
    usual, moved = (pipeline(x).points for x in (clouds, clouds * [3, 3, 1] + [5, -2, 0]))
    require(np.allclose(usual, moved, atol=1e-3), "a digit's place and size still show. Start with UnitSphere.")
    is_standard = abs(usual.mean(axis=1)).max() < 0.2 and abs(usual.std(axis=1) - 1).max() < 0.3
    require(is_standard, "the channels are not near a mean of 0 and a variance of 1. End with Standardize.")
