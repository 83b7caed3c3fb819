"""The tape: a list of the steps that were taken, to be played in reverse."""

import functools

import numpy as np


class Node:
    """A value whose gradient is wanted. All the nodes of one computation share one tape."""

    def __init__(self, value, tape):
        self.value, self.tape, self.gradient = value, tape, None


def op(function):
    """Makes a function go through `record`. It takes arrays by position and settings by keyword.

    It returns its value and `backward`, which returns a tuple with the gradient at each of the arrays.
    """
    return functools.wraps(function)(lambda *inputs, **settings: record(function, inputs, settings))


def record(function, inputs, settings):
    """Lesson 4. Call function(*values, **settings), with each Node among the inputs replaced by its value.

    If no input is a Node, return the plain value. Otherwise make it a Node on the same tape, append
    (inputs, that node, backward) to the tape, and return the node.
    """
    value, backward = function(*(x.value if isinstance(x, Node) else x for x in inputs), **settings)
    nodes = [x for x in inputs if isinstance(x, Node)]
    if not nodes:
        return value
    output = Node(value, nodes[0].tape)
    output.tape.append((inputs, output, backward))
    return output


def play_back(loss):
    """Lesson 4. Give the loss the gradient 1, and go through its tape from the end to the start.

    At each step, add what backward returns to the `gradient` of each input that is a Node. A gradient of None means
    that nothing has arrived yet; if the step's output still has none, the loss does not depend on it.
    """
    loss.gradient = np.ones_like(loss.value)
    while loss.tape:
        inputs, output, backward = loss.tape.pop()
        if output.gradient is None:
            continue
        for x, gradient in zip(inputs, backward(output.gradient), strict=True):
            if isinstance(x, Node):
                x.gradient = gradient if x.gradient is None else x.gradient + gradient


def value_and_grad(loss_of, parameters):
    """Lesson 4. `parameters` is a dict of arrays. Call loss_of with a like dict of Nodes on one new tape.

    Return the loss as a plain number, and a dict of gradients, with zeros for a parameter that had no effect.
    """
    tape = []
    nodes = {name: Node(array, tape) for name, array in parameters.items()}
    loss = loss_of(nodes)
    play_back(loss)
    gradients = {name: np.zeros_like(x.value) if x.gradient is None else x.gradient for name, x in nodes.items()}
    return float(loss.value), gradients
