"""Small studies as long tables, for the laws of reading data, and the input that a net gets from them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from hypothesis import strategies as st

import minstats as ms

ESTIMATORS = {"classify": ms.SetClassifier, "regress": ms.SetRegressor, "segment": ms.SetSegmenter}
# Each test's usual value. They share the column `value`, as in a laboratory's records.
TESTS = {"pH": 7.4, "pulse": 80, "platelets": 250_000}


@dataclass
class Study:
    task: str
    table: pd.DataFrame  # With the columns `patient` and `label` beside the features.

    def frames(self) -> list[pd.DataFrame]:
        return [own.drop(columns=["patient", "label"]) for _, own in self.table.groupby("patient", sort=False)]

    def labels(self) -> list[Any]:
        each = [own.label.tolist() for _, own in self.table.groupby("patient", sort=False)]
        return each if self.task == "segment" else [own[0] for own in each]


@st.composite
def studies(draw: st.DrawFn, task: str) -> Study:
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    sizes = rng.integers(8, 16, draw(st.integers(8, 14)))
    patient = np.repeat(np.arange(len(sizes)), sizes)
    table = pd.DataFrame({"patient": [f"p{number:02}" for number in patient]})
    for name in draw(st.sampled_from([["x", "y", "z"], ["CD4", "CD8"], ["dose"]])):
        table[name] = rng.normal(size=len(table)).round(4)
    if draw(st.booleans()):
        table["test"] = rng.choice(list(TESTS), len(table))
        table["value"] = (table.test.map(TESTS) * rng.normal(1, 0.05, len(table))).round(2)

    classes = np.array(draw(st.sampled_from([["ill", "well"], [0, 1]])))
    if task == "segment":
        table["label"] = rng.choice(classes, len(table))
    elif task == "classify":
        table["label"] = classes[patient % 2]
    else:
        table["label"] = rng.normal(size=len(sizes)).round(3)[patient]
    return Study(task, table)


def tiny_settings() -> st.SearchStrategy[dict[str, Any]]:
    """Settings that leave nothing to the trials, whose choice between near equals any column may tip."""
    fixed = {"epochs": 1, "width": 4, "holdout": 0, "points": 32, "neighbours": "none", "orientation": "keep"}
    fixed |= {"kind": "table", "normalize": "none", "rare_points": "whole", "zeros": "keep", "kernel": "none"}
    drawn = {
        "log": st.sampled_from(["heavy", "none"]),
        "count": st.sampled_from(["none", "input"]),
        "dtype": st.sampled_from(["float32", "float64"]),
    }
    return st.fixed_dictionaries(drawn).map(lambda chosen: fixed | chosen)


def fitted(task: str, settings: dict[str, Any], data: ms.data.Dataset) -> Any:
    return ESTIMATORS[task](**settings).fit(data.train.clouds, data.train.labels, channels=data.channels)


def net_input(model: Any, clouds: list[np.ndarray]) -> dict[str, np.ndarray]:
    """Each channel as the net gets it, over all the sets."""
    return dict(zip(model.channels_, model.pipeline_(clouds).points, strict=False))
