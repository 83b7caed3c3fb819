"""Small labelled data sets for each task, and tiny models, which Hypothesis draws for the estimators' laws."""

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, assume, settings
from hypothesis import strategies as st

import minstats as ms

for_each_task = pytest.mark.parametrize("estimator", [ms.SetClassifier, ms.SetRegressor, ms.SetSegmenter])
CHANNELS = ("x", "y", "z", "heat")
TINY = {"epochs": 1, "width": 4}
# With every choice made, a fit runs no trials.
CHOSEN = {
    "kind": "shapes",
    "normalize": "shape",
    "orientation": "keep",
    "count": "none",
    "rare_points": "sample",
    "zeros": "missing",
    "log": "heavy",
    "neighbours": "none",
    "points": 24,
}


def examples(count):
    """Each example trains some models, so there are few, and a failure is not shrunk."""
    return settings(max_examples=count, phases=[Phase.generate], suppress_health_check=list(HealthCheck))


class Study:
    def __init__(self, clouds, labels):
        self.clouds, self.labels = clouds, labels

    def __len__(self):
        return len(self.clouds)

    def __add__(self, other):
        return Study(self.clouds + other.clouds, self.labels + other.labels)

    def __repr__(self):
        return f"Study({len(self)} sets)"

    def take(self, places):
        return Study([self.clouds[i] for i in places], [self.labels[i] for i in places])

    def fit(self, model, **keywords):
        return model.fit(self.clouds, self.labels, channels=CHANNELS, **keywords)


@st.composite
def studies(draw, estimator, fewest=18, most=24):
    """Clouds that differ in count, size and place, with missing returns, strays and a heavy-tailed channel."""
    seed = draw(st.integers(0, 2**32))
    assume(seed)  # Hypothesis begins with the simplest of everything, which few examples cannot afford.
    rng = np.random.default_rng(seed)
    clouds, labels = [], []
    for i in range(draw(st.integers(fewest, most))):
        count, kind = rng.integers(30, 70), i % 3
        xyz = rng.uniform(-1, 1, (count, 3)) * [1, 2, 1 + kind]
        heat = rng.lognormal(kind, 2.5, count)
        parts = np.digitize(xyz[:, 2], [-0.4, 0.4])
        xyz[0] *= 100
        xyz = xyz * rng.uniform(1, 2) + rng.normal(size=3)
        xyz[1:4] = 0
        clouds.append(np.c_[xyz, heat])
        labels.append({"classify": kind, "regress": kind + rng.normal(), "segment": parts}[estimator.task.name])
    return Study(clouds, labels)


def pipelines():
    """Settings that give each of the built-in steps a turn."""
    return st.fixed_dictionaries(
        {
            "normalize": st.sampled_from(["shape", "shape+size+position", "none"]),
            "orientation": st.sampled_from(["keep", "upright", "axes"]),
            "count": st.sampled_from(["none", "input"]),
            "rare_points": st.sampled_from(["sample", "keep", "whole"]),
            "zeros": st.sampled_from(["missing", "keep"]),
            "neighbours": st.sampled_from(["none", "4"]),
            "points": st.sampled_from([24, 48, 128]),
        }
    ).map(lambda drawn: TINY | CHOSEN | drawn)


def answers(model, clouds):
    """For each set, its probabilities or its number."""
    predict = getattr(model, "predict_proba", model.predict)
    return list(predict(clouds, warn=False))


def behaviour(model, clouds):
    """All that a user could tell two fitted models apart by, in a form that compares exactly."""
    return {
        "weights": [array.tobytes() for array in model.net_.state().values()],
        "answers": [answer.tobytes() for answer in answers(model, clouds)],
        "scores": repr(model.validation_metrics_),
    }
