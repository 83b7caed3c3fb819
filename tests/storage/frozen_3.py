"""Blends of each kind in format 3, whose baseline was a kernel machine, and what they are asked.

The numbers come from a formula, since NumPy may change what a seed draws. Changing anything here voids the files.
"""

import warnings

import numpy as np

import minstats as ms
from tests.storage.frozen import ESTIMATORS
from tests.storage.frozen_2 import uniform

SHAPE = ("x", "y", "z", "brightness")
RECORDS = ("value", "dose", "test=pH", "test=pulse", "test=sodium")
ATOMS = ("x", "y", "z", "element=C", "element=H", "element=O", "charge")
# A name, and that model's channels and settings. The name begins with the task.
MODELS = {
    "classify-shapes": (SHAPE, {"kind": "shapes", "orientation": "axes"}),
    "classify-records": (RECORDS, {"count": "none"}),
    "classify-counted-records": (RECORDS, {"count": "input"}),
    "regress-shapes": (SHAPE, {"kind": "shapes", "orientation": "keep"}),
    "regress-records": (RECORDS, {"count": "total"}),
    "regress-atoms": (ATOMS, {"kind": "molecules"}),
    "segment-shapes": (SHAPE, {"kind": "shapes", "neighbours": 5, "orientation": "keep"}),
    "segment-records": (RECORDS, {}),
}


def cloud(n, channels, seed):
    x = uniform((n + 50, len(channels)), seed)[50:] * np.resize([1, 1 + seed % 2], len(channels))
    levels = [c for c, name in enumerate(channels) if "=" in name]
    x[:, levels] = (np.arange(n)[:, None] * 7 + seed) % 11 % 3 == np.arange(len(levels))
    return x


def labels_of(name, clouds):
    if name.startswith("segment"):
        return [np.where(x[:, 1] > 0.6, "high", "low") for x in clouds]
    means = np.array([x[:, 1].mean() for x in clouds])
    return np.where(means > 0.75, "high", "low") if name.startswith("classify") else 10 * means


def fit(name):
    channels, settings = MODELS[name]
    clouds = [cloud(60 + 3 * i, channels, i) for i in range(20)]
    model = ESTIMATORS[name.partition("-")[0]](epochs=1, width=4, kernel="blend", holdout=0.2, **settings)
    return model.fit(clouds, labels_of(name, clouds), channels=channels)


def answers(name, model):
    """On one point, ordinary clouds and one that is seen in several samples."""
    clouds = [cloud(n, MODELS[name][0], 30 + i) for i, n in enumerate((1, 14, 70, 90, 700))]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ms.MinstatsWarning)
        if name.startswith("segment"):
            outputs = [p[[0, len(p) // 2, -1], 0] for p in model.predict_proba(clouds)]
        else:
            outputs = getattr(model, "predict_proba", model.predict)(clouds)
        scores = model.evaluate(clouds[1:], labels_of(name, clouds[1:]))
        (shares,) = model.explain(clouds[1:2])
    return {
        "outputs": np.ravel(outputs).tolist(),
        "loss": scores["loss"],
        "weight": scores["baseline_weight"],
        "explanation": shares.sum(axis=0).tolist(),
    }
