"""From clouds and labels to a saved model. Start at `fitting`, which lists the steps.

estimators              scikit-learn's interface, with the options in `settings`
fitting                 check, split, choose the preprocessing, train, score; the result is a `model`
tasks                   all that differs between classification, regression and segmentation
inputs, posed, split    checking what the user gave, and holding some of it out
choices, trials         what a label may depend on, and finding that out with the `quick_model`
preprocess              normalising, with `pose` and `scaling`
sampling, augment       which points a net sees, and how they are varied
batches, loop           the training itself
inference, metrics      predicting and scoring; `familiarity` marks the predictions that are guesses
modelfile, checkpoint   saving and loading, with `structure`, `container` and `migration`
"""

from minstats.training.estimators import SetClassifier, SetRegressor, SetSegmenter, load

__all__ = ["SetClassifier", "SetRegressor", "SetSegmenter", "load"]
