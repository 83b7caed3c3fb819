"""From clouds and labels to a saved model.

inputs, split        checking what the user gave, and holding some of it out
preprocess, pilot    normalising, and finding out what may be normalised away
sampling, augment    which points a net sees, and how they are varied
batches, loop        the training itself, with `checkpoint`
inference, metrics   predicting and scoring
estimator, tasks     the estimators; `settings` has their options
modelfile            saving and loading, with `structure` and `files`
"""

from minstats.training.modelfile import load
from minstats.training.tasks import SetClassifier, SetRegressor, SetSegmenter

__all__ = ["SetClassifier", "SetRegressor", "SetSegmenter", "load"]
