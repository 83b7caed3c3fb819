"""A new model file holds no row for any training set or point, but for the fingerprints and the held-out numbers."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import minstats as ms
from minstats.estimators.files.container import read_container

pytestmark = pytest.mark.filterwarnings("ignore::minstats.MinstatsWarning")
ALLOWED = {"fingerprints", "held_out"}
# With the choices given, more data changes no shape but that of a table with a row for each set or point.
GIVEN = {"epochs": 1, "width": 2, "points": 8, "count": "none", "log": "none", "rare_points": "sample"}
KINDS = {
    "abcd": {},
    "xyzd": {"kind": "shapes", "normalize": "shape+size", "orientation": "keep", "neighbours": 3, "zeros": "keep"},
}


def study(estimator, sets, seed):
    """The last channel is a covariate, such as a patient's weight. The first set is a single point."""
    rng = np.random.default_rng(seed)
    sizes = [1] + [sets] * (sets - 1)
    clouds = [np.c_[rng.normal(500, 80, (size, 3)), np.full(size, rng.normal(75, 12))] for size in sizes]
    if estimator is ms.SetRegressor:
        return clouds, rng.normal(50_000, 9000, sets)
    if estimator is ms.SetClassifier:
        return clouds, np.arange(sets) % 2
    return clouds, [np.arange(size) % 2 for size in sizes]


def tables(value, path=""):
    """Every array, list and number within a file's record or tensors, by its path."""
    if isinstance(value, dict):
        for key in value.keys() - ALLOWED:
            yield from tables(value[key], f"{path}/{key}")
    elif isinstance(value, list):
        yield path, np.zeros(len(value))
        for place, item in enumerate(value):
            yield from tables(item, f"{path}/{place}")
    elif isinstance(value, np.ndarray | int | float):
        yield path, np.asarray(value)


@pytest.mark.parametrize("estimator", [ms.SetClassifier, ms.SetRegressor, ms.SetSegmenter])
@settings(max_examples=4, phases=[Phase.generate])
@given(
    channels=st.sampled_from(list(KINDS)),
    kernel=st.sampled_from(["blend", "none"]),
    validation=st.sampled_from([{"holdout": 0.25}, {"holdout": 0}, {"folds": 2}]),
    seed=st.integers(0, 1000),
)
def test_a_model_file_holds_no_row_for_a_set_or_a_point(estimator, channels, kernel, validation, seed):
    def contents(clouds, labels):
        model = estimator(kernel=kernel, **GIVEN, **KINDS[channels], **validation)
        with tempfile.TemporaryDirectory() as folder:
            model.fit(clouds, labels, channels=channels).save(Path(folder, "model"))
            _, record, tensors = read_container(Path(folder, "model"), "model")
        return dict(tables({"record": record, "tensors": tensors}))

    clouds, labels = study(estimator, 16, seed)
    small, large = contents(clouds, labels), contents(*study(estimator, 24, seed))
    for path in small.keys() & large.keys():
        assert small[path].shape == large[path].shape, path

    stored = np.concatenate([table.ravel() for table in small.values()])
    private = np.concatenate([np.ravel(labels) if estimator is ms.SetRegressor else [], *map(np.ravel, clouds)])
    assert not np.isin(private, stored).any()
    assert not np.isin(private.astype(np.float32), stored).any()
