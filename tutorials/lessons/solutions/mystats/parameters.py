"""Fresh parameters for each layer and net, as a dict of arrays. This is bookkeeping, and is written for you."""

import numpy as np

from .layers import initialise


def named(parts):
    """From {"first": {"W": ...}} to {"first.W": ...}, in float32, which is twice as quick as float64."""
    return {f"{name}.{key}": np.float32(array) for name, layer in parts.items() for key, array in layer.items()}


def part(params, name):
    """From {"first.W": ...} back to {"W": ...}."""
    return {key.removeprefix(f"{name}."): array for key, array in params.items() if key.startswith(f"{name}.")}


def new_dense(rng, inputs, outputs, scale=None):
    """If you give a `scale`, the layer has a BatchNorm, whose scale starts at that number."""
    params, zeros = {"W": initialise(rng, inputs, outputs), "b": np.zeros(outputs)}, np.zeros(outputs)
    if scale is not None:
        params |= {"scale": zeros + scale, "shift": zeros.copy(), "running": np.stack([zeros, zeros + 1])}
    return params


def new_global(rng, inputs, outputs):
    """High moments can be huge, so the higher a moment is, the less weight it starts with."""
    w = np.array([1, 1, 0.1, 0.01, 0.001, 0.0001, 1, 1, 1]) / 5
    return {"W": initialise(rng, inputs, outputs), "b": np.full(outputs, 0.05), "w": w}


def new_statsconv(rng, inputs, outputs, scale=None):
    half = outputs // 2
    return named({"point": new_dense(rng, inputs, outputs - half, scale), "global": new_global(rng, inputs, half)})


def new_trunk(rng, channels, width):
    block = named({"conv": new_statsconv(rng, width, width, 1), "dense": new_dense(rng, width, width, 0)})
    return {"first": new_statsconv(rng, channels, width, 1), "block": block}


def new_classifier(rng, channels, classes, width=32):
    layers = {"wide": new_dense(rng, width, 2 * width, 0.3), "pool": new_global(rng, 2 * width, 4 * width)}
    layers |= {"hidden": new_dense(rng, 4 * width, 4 * width, 1), "last": new_dense(rng, 4 * width, classes)}
    return named(new_trunk(rng, channels, width) | layers)


def new_segmenter(rng, channels, classes, width=32):
    layers = {"hidden": new_dense(rng, width, 2 * width, 1), "last": new_dense(rng, 2 * width, classes)}
    return named(new_trunk(rng, channels, width) | layers)
