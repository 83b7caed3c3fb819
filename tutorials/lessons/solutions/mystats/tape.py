"""The tape: a list of the steps that were taken. Playing it in reverse is called backpropagation."""

import functools

import numpy as np


class Node:
    """A value whose gradient is wanted. All the nodes of one computation share one tape."""

    def __init__(self, value, tape):
        self.value, self.tape, self.gradient = value, tape, None


def op(function):
    """A decorator that sends every call of the function through `record`.

    The function takes its arrays by position and its settings by keyword. It returns its value and `backward`, and
    `backward` returns a tuple with the gradient at each of the arrays.
    """

    @functools.wraps(function)  # This only copies the function's name and docstring.
    def recorded(*inputs, **settings):
        return record(function, inputs, settings)

    return recorded


def record(function, inputs, settings):
    """Lesson 4. Call function(*values, **settings), with each Node among the inputs replaced by its value.

    If no input is a Node, return the plain value. Otherwise wrap the value in a Node, `output`, that has the same tape
    as the inputs. Append (inputs, output, backward) to that tape, and return `output`.
    """
    value, backward = function(*(x.value if isinstance(x, Node) else x for x in inputs), **settings)
    nodes = [x for x in inputs if isinstance(x, Node)]
    if not nodes:
        return value
    output = Node(value, nodes[0].tape)
    output.tape.append((inputs, output, backward))
    return output


def play_back(loss):
    """Lesson 4. Set the loss's gradient to np.ones_like(loss.value), and go through its tape from end to start.

    At each step, call backward with the output's gradient. Add what it returns to the `gradient` of each input that is
    a Node. A gradient of None means that nothing has arrived yet. If a step's output still has None, then the loss does
    not depend on that step, so skip it and go on to the one before.
    """
    loss.gradient = np.ones_like(loss.value)
    while loss.tape:
        inputs, output, backward = loss.tape.pop()
        if output.gradient is None:
            continue
        for x, gradient in zip(inputs, backward(output.gradient), strict=True):
            if isinstance(x, Node):
                x.gradient = gradient if x.gradient is None else x.gradient + gradient


def value_and_grad(loss_of, params):
    """Lesson 4. `params` is a dict of arrays. Wrap each array in a Node, with one new tape that they all share.

    Call loss_of with the dict of those Nodes, and play the tape back. Return the loss as a plain number, and a dict
    of the gradients. A parameter that had no effect on the loss gets np.zeros_like of itself.
    """
    tape = []
    nodes = {name: Node(array, tape) for name, array in params.items()}
    loss = loss_of(nodes)
    play_back(loss)
    gradients = {name: np.zeros_like(x.value) if x.gradient is None else x.gradient for name, x in nodes.items()}
    return float(loss.value), gradients
