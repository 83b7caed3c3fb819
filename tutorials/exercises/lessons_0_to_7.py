"""The graders of the exercises in lessons 0 to 7."""

import numpy as np

import minstats as ms

from .checking import (
    close,
    differences,
    exercise,
    expect,
    gradients_of,
    moment,
    require,
    value_and_backward,
)


@exercise("0.1")
def bias_slope(answer, rng):
    x, target = rng.normal(size=(2, 9))
    found, wanted = answer(0.7, -1.2, x, target), 2 * np.mean(0.7 * x - 1.2 - target)
    require(not close(found, wanted / 2), "the slope of a square is twice the number that is squared.")
    expect(found, wanted, "b moves each y by as much as it moves itself, so x is no factor in its slope.")


@exercise("0.2")
def best_weight(answer, rng):
    x, target = rng.normal(1, 1, size=(2, 9))
    expect(answer(x, target), x @ target / (x @ x), "the slope is 0 where w mean(x x) equals mean(target x).")


@exercise("1.1")
def box_size(answer, rng):
    for n in (7, 30):
        x = rng.normal(size=(n, 3))
        expect(answer(x), np.ptp(x, axis=0), "take the max and the min over the points, which is axis 0.")


@exercise("1.2")
def distance_from_centre(answer, rng):
    x = rng.normal(size=(9, 3)) + 5
    found, wanted = answer(x), np.linalg.norm(x - x.mean(axis=0), axis=1)
    require(not close(found, wanted**2), "those are the squares of the distances.")
    expect(found, wanted, "pool with a mean over axis 0, subtract it from every point, and take each row's length.")


@exercise("1.3")
def looks_invariant(answer, rng):
    x = rng.normal(size=(20, 3))
    require(answer(lambda x: x.max(axis=0), x, rng), "the max is invariant, but you rejected it.")
    require(
        answer(lambda x: np.cumsum(np.exp(x), axis=0)[-1], x, rng),
        "a sum rounds differently in another order: compare with np.allclose.",
    )
    require(not answer(lambda x: x[0], x, rng), "you accepted a function that returns the first point.")
    require(not answer(lambda x: np.abs(np.diff(x, axis=0)).sum(), x, rng), "reversing is not enough: shuffle.")
    ring = np.roll(np.arange(len(x)), 1)
    require(
        not answer(lambda x: np.abs(x - x[ring]).sum(), x, rng),
        "shifting the rows keeps each one's neighbours: shuffle them.",
    )
    require(not answer(lambda x: np.r_[x.max(), x[0, 0]], x, rng), "every entry of the answer must stay the same.")
    require(answer(lambda x: (x[:, 0] * x[:, 1]).mean(), x, rng), "move whole rows, so that each point stays intact.")


@exercise("2.1")
def skewness(answer, rng):
    x = rng.gamma(2, size=(50, 3))
    require(close(answer(3 * x), answer(x)), "scaling by a multiplies moment 3 by a^3, and moment 2 by a^2.")
    expect(answer(x), moment(x, 3) / moment(x, 2) ** 1.5, "centre each channel first, and divide the sums by n.")


@exercise("2.2")
def moment_twins(answer, rng):
    a, b = (np.asarray(each, float) for each in answer())
    require(a.ndim == b.ndim == 1 and a.size and b.size, "return two flat lists of numbers.")
    require(close(a.mean(), b.mean()), "the means differ. Lists that are symmetric about 0 have no mean or moment 3.")
    require(close(moment(a, 3), moment(b, 3)), "moment 3 differs. A symmetric list has none.")
    require(close(moment(a, 2), moment(b, 2)), "moment 2 differs. Start from [-1, 1] and [-a, 0, a], and solve for a.")
    require(not close(moment(a, 4), moment(b, 4)), "moment 4 agrees too. Put some of one list's points at 0.")


@exercise("2.3")
def inner_feature(answer, rng):
    angle = np.linspace(0, 2 * np.pi, 200)
    ring = np.stack([np.cos(angle), np.sin(angle)], axis=1)
    disc = np.vstack([ring, ring * np.sqrt(rng.random((200, 1)))])
    require(np.shape(answer(disc)) == (400,), "return one number for each point.")
    require(close(answer(disc[300:305]), answer(disc)[300:305]), "a point's feature must not depend on the others.")
    require(np.max(answer(disc)) >= np.max(answer(ring)) + 0.5, "make the feature largest at the origin.")


@exercise("3.1")
def std_backward(answer, rng):
    x, g = rng.normal(3, 2, 8), -1.7
    found = answer(x, g)
    require(not close(found, differences(np.std, x, 1)), "multiply by the upstream gradient g.")
    expect(found, differences(np.std, x, g), "the slope of sqrt(m) is 1 / (2 sqrt(m)), and that of m is 2 c / n.")


@exercise("3.2")
def range_backward(answer, rng):
    x, g = rng.normal(size=8), 0.6
    expect(answer(x, g), differences(np.ptp, x, g), "the highest point gets g, and the lowest -g.")
    tied = np.array([2.0, 0, 0, 1, 2, 0])
    expect(answer(tied, g), g * np.array([3, -2, -2, 0, 3, -2]) / 6, "tied points share the gradient equally.")
    expect(answer(np.ones(3), g), np.zeros(3), "a point can be both highest and lowest, and then its gradients add.")


@exercise("3.3")
def centre_backward(answer, rng):
    x, g = rng.normal(size=(2, 8))
    wanted = differences(lambda x: x - x.mean(), x, g)
    expect(answer(x, g), wanted, "x_i moves its own c_i by 1, and every c_j by -1/n. Add the paths, each times its g.")


@exercise("4.1")
def divide(answer, rng):
    x1, x2, g = rng.uniform(1, 3, size=(3, 5))
    value, backward = value_and_backward(answer(x1, x2))
    expect(value, x1 / x2, "the value is x1 / x2.")
    to_x1, to_x2 = gradients_of(backward, g, 2)
    expect(to_x1, g / x2, "the slope at x1 is 1 / x2. Multiply it by g.")
    expect(to_x2, -g * x1 / x2**2, "the slope at x2 is -x1 / x2^2. Multiply it by g.")


@exercise("4.2")
def played_by_hand(answer, rng):
    found = answer()
    require(np.shape(found) == (2,), "return two numbers.")
    require(found[0] not in (5, 6), "w is used in two steps, so its gradient is the sum of two.")
    expect(found, [11, 2], "the values are 6, 5 and 10. Going back, step 3 gives 2 to the sum and 5 to w.")


@exercise("5.1")
def softmax(answer, rng):
    z = rng.normal(size=(4, 3))
    wanted = np.exp(z) / np.exp(z).sum(axis=1, keepdims=True)
    expect(answer(z), wanted, "each row must add up to 1, so sum along axis -1 with keepdims=True.")
    with np.errstate(all="ignore"):
        found = answer(z + np.array([[1000], [0], [-1000], [0]]))
    expect(found, wanted, "exp overflows on large logits. Subtract each row's own max first.")


@exercise("5.2")
def final_velocity(answer, rng):
    for momentum in (0.9, 0.6):
        hint = "the velocity stops changing when velocity = momentum * velocity + gradient. Solve that."
        expect(answer(3.0, momentum), 3 / (1 - momentum), hint)


@exercise("6.1")
def tanh(answer, rng):
    x, g = rng.normal(size=(2, 4, 3))
    value, backward = value_and_backward(answer(x))
    expect(value, np.tanh(x), "the value is np.tanh(x).")
    (found,) = gradients_of(backward, g, 1)
    expect(found, differences(np.tanh, x, g), "multiply g by the slope, which uses the output y and not x.")


@exercise("6.2")
def add_to_points(answer, rng):
    (points, g), per_set = rng.normal(size=(2, 2, 5, 3)), rng.normal(size=(2, 3))
    value, backward = value_and_backward(answer(points, per_set))
    expect(value, points + per_set[:, None], "give per_set an axis for the points: per_set[:, None].")
    to_points, to_sets = gradients_of(backward, g, 2)
    expect(to_points, g, "an addition passes the upstream gradient on as it is.")
    wanted = differences(lambda rows: points + rows[:, None], per_set, g)
    expect(to_sets, wanted, "a value that is copied to n points gets the sum of their gradients.")


@exercise("6.3")
def statistics_of_copies(answer, rng):
    per_set = rng.normal(size=(2, 4))
    wanted = ms.statistics(per_set[:, None].repeat(5, axis=1))
    expect(answer(per_set), wanted, "the order is mean, five moments, max, min, median. Copies have no spread.")


@exercise("7.1")
def layer_norm(answer, rng):
    x = rng.normal(2, 3, size=(2, 4, 5))
    wanted = (x - x.mean(axis=-1, keepdims=True)) / np.sqrt(x.var(axis=-1, keepdims=True) + 1e-5)
    expect(answer(x), wanted, "take the mean and the variance along the channels, which are axis -1.")


@exercise("7.2")
def folded(answer, rng):
    W, (b, scale, shift, m1, sigma) = rng.normal(size=(3, 4)), rng.uniform(0.5, 2, size=(5, 4))
    found = answer(W, b, scale, shift, m1, sigma)
    require(isinstance(found, tuple) and len(found) == 2, "return the new W and the new b.")
    expect(found[0], W * scale / sigma, "each column of W is multiplied by its channel's scale / sigma.")
    expect(found[1], scale * (b - m1) / sigma + shift, "the new b is what the two layers give for x = 0.")


@exercise("7.3")
def uncorrected_step(answer, rng):
    for t in (1, 12, 500):
        hint = "after t steps, average is 1 - 0.9^t and square is 1 - 0.999^t. The step divides by the root of square."
        expect(answer(t), (1 - 0.9**t) / np.sqrt(1 - 0.999**t), hint)
