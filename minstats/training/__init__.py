"""From clouds and labels to a saved model. Start at `fitting`, which lists the steps."""

from minstats.training.estimators import SetClassifier, SetRegressor, SetSegmenter, load

__all__ = ["SetClassifier", "SetRegressor", "SetSegmenter", "load"]
