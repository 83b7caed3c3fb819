"""Optimisers, and the training loop.

An optimiser's step changes the dict `params`, and returns nothing. `gradients` is a dict with the same names. `state`
is a dict too. It is empty at the first step, and the optimiser keeps in it whatever it needs for the next one.
"""

import functools

import numpy as np

from .layers import cross_entropy
from .tape import value_and_grad


def sgd_step(params, gradients, state, rate, momentum=0.9):
    """Lesson 5. Each parameter has its own velocity, which starts at 0. In each step,

    velocity = momentum velocity + gradient
    parameter = parameter - rate velocity
    """
    for name, gradient in gradients.items():
        state[name] = momentum * state.get(name, 0) + gradient
        params[name] = params[name] - rate * state[name]


def adam_step(params, gradients, state, rate):
    """Lesson 7. Each parameter has its own `average` and `square`, which start at 0. In step t = 1, 2, ...,

    average = 0.9 average + 0.1 gradient
    square = 0.999 square + 0.001 gradient^2
    direction = average / (1 - 0.9^t)
    size = sqrt(square / (1 - 0.999^t))
    parameter = parameter - rate direction / (size + 1e-8)
    """
    for name, gradient in gradients.items():
        t, average, square = state.get(name, (0, 0, 0))
        t = t + 1
        average = 0.9 * average + 0.1 * gradient
        square = 0.999 * square + 0.001 * gradient * gradient
        state[name] = t, average, square
        direction, size = average / (1 - 0.9**t), np.sqrt(square / (1 - 0.999**t))
        params[name] = params[name] - rate * direction / (size + 1e-8)


def batches(rng, clouds, labels, size=32, points=None):
    """Give random batches (x, labels) without end. There may be a label for each set, or one for each point.

    With `points`, each set is cut down to so many of its points, which are chosen afresh for each batch.
    """
    while True:
        sets = rng.choice(len(clouds), size, replace=False)
        x, chosen = np.float32(clouds[sets]), labels[sets]
        if points:
            rows = rng.choice(x.shape[1], points, replace=False)
            x, chosen = x[:, rows], chosen[:, rows] if chosen.ndim > 1 else chosen
        yield x, chosen


def train(net, params, batches, step, rates):
    """Lesson 5. Take one step for each of the `rates`, on the next (x, labels) of `batches`. Return a list of losses.

    The loss is cross_entropy(net(params, x, True), labels=labels). `step` is an optimiser, such as sgd_step. Call it as
    step(params, gradients, state, float(rate)), with the same `state` every time. float() is there because a NumPy
    float64 would turn the parameters into float64.
    """

    def loss_of(params, x, labels):
        return cross_entropy(net(params, x, True), labels=labels)

    state, losses = {}, []
    for rate, (x, labels) in zip(rates, batches, strict=False):
        loss, gradients = value_and_grad(functools.partial(loss_of, x=x, labels=labels), params)
        step(params, gradients, state, float(rate))
        losses.append(loss)
    return losses
