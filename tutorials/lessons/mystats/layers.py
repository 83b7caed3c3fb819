"""The ops that nets are made of.

An op returns its value and a function `backward`. That function takes the upstream gradient g, and returns a tuple with
one gradient for each of the op's arrays. In the docstrings, dx is short for the gradient of the loss at x.
"""

import numpy as np

from .tape import op


@op
def linear(x, W, b):
    """Lesson 4. y = x W + b, where x is shaped (..., inputs), W (inputs, outputs) and b (outputs,).

    Reshape x and g to two axes, so that each point is a row. Then dx = g W^T, dW = x^T g, and db is the sum of the
    rows of g. Give dx the shape of x again.
    """
    raise NotImplementedError


@op
def relu(x):
    """Lesson 4. y = max(x, 0). Its slope is 1 where x > 0, and 0 everywhere else."""
    raise NotImplementedError


@op
def add(x1, x2):
    """Lesson 4. y = x1 + x2, for two arrays of the same shape."""
    raise NotImplementedError


@op
def cross_entropy(z, *, labels):
    """Lesson 5. The logits z are shaped (..., classes), and the labels are whole numbers shaped (...).

    In each row, the probabilities are p = exp(z) / sum(exp(z)). The loss is the mean of -log p[label] over all the
    rows, and dz = g (p - one_hot(label)) / rows. The number of rows is labels.size.
    """
    raise NotImplementedError


def initialise(rng, inputs, outputs):
    """Lesson 5. Draw weights shaped (inputs, outputs) from `rng`, with the mean 0 and the variance 2 / inputs."""
    raise NotImplementedError


@op
def mix(rows, w):
    """Lesson 6. y = sum_j w_j rows_j, where rows is shaped (sets, 9, C), w (9,) and y (sets, C)."""
    raise NotImplementedError


@op
def beside(points, per_set):
    """Lesson 6. Give each point a copy of its set's row of per_set, after its own channels.

    points is shaped (sets, n, A), per_set (sets, B), and the result (sets, n, A + B).
    """
    raise NotImplementedError


@op
def batch_norm(x, scale, shift, running, *, training):
    """Lesson 7. For each channel of x (..., C): sigma = sqrt(m2 + 1e-5), u = (x - m1) / sigma, y = scale u + shift.

    In training, m1 and m2 are the mean and the variance over all the rows of x, and
        dx = scale / sigma (g - mean(g) - u mean(g u)).
    Training also changes `running`, which is shaped (2, C), in place: running += 0.1 ([m1, m2] - running).

    In prediction, m1, m2 = running, and dx = scale / sigma g.

    In both, dscale = sum(g u) and dshift = sum(g), over the rows. The gradient at `running` is all zeros.
    """
    raise NotImplementedError


@op
def convolve(x, W, b):
    """Lesson 14. y[:, row, column] = b + sum_ij x[:, row + i, column + j] W[i, j], where i and j run from 0 to K - 1.

    x is shaped (images, height, width, C), the kernel W (K, K, C, outputs) and b (outputs,). The kernel must fit
    inside the image, so y is shaped (images, height - K + 1, width - K + 1, outputs).

    For each i and j, take the window of x that starts at row i and column j, and is as high and as wide as y. It goes
    through a linear layer with the weights W[i, j]. So dW[i, j] = window^T g, with a row for each pixel, and
    g W[i, j]^T is added to the same window of dx. db is the sum of the rows of g.
    """
    raise NotImplementedError
