"""The three estimators, with scikit-learn's interface."""

from minstats.estimators.set_estimators import ESTIMATORS, SetClassifier, SetRegressor, SetSegmenter, load

__all__ = ["ESTIMATORS", "SetClassifier", "SetRegressor", "SetSegmenter", "load"]
