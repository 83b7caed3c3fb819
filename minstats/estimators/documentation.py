"""The part of their docstrings that the three estimators share."""

import inspect
from typing import TypeVar

Class = TypeVar("Class", bound=type)

SETTINGS = """
    Parameters
    ----------
    net : str or callable
        "small" is the default net. For a label or a number there are also "resnet18", "pointnet" and "deepsets", and to
        segment there is "unet". A net of your own is a function `net(channels, outputs, rng)` that builds a `Module`.
    statistics : str or list, optional
        The statistics that the net takes of a set, such as "mean,max". By default a StatsConv takes the nine of `NINE`.
    combine : {"cat", "sum"}, optional
        Whether a StatsConv puts its two branches side by side, which is the default, or adds them.
    width : int, optional
        The number of channels in the net's first layer. A wider net can learn more, and is slower.
    epochs : int, optional
        The number of passes through the data. By default the small net trains for about 3,500 steps, and other nets for
        about 9,000. That is at least 3 epochs and at most 25, or 50 on scenes and 80 on molecules. The small net
        trains twice as long on 2,000 sets or more that it turns onto their axes. Little data is repeated until an
        epoch has 16 steps.
    batch_size : int, optional
        The sets in one step. The default is 32, or 64 for the small net on 2,000 sets or more, and 12 for it on fewer
        than 100 large tables. Below 4, BatchNorm is measured once and then kept fixed, there is no dropout, and the
        default rate is 0.4 of the usual one.
    optimizer : {"auto", "muon", "adam", "sgd"}
        The rule by which a gradient changes the weights. "auto" is Muon for the small net on molecules, scenes, or
        1,000 sets or more, and otherwise Adam.
    lr : float, optional
        The peak of the learning rate, which warms up and then falls along a cosine. The default is 0.008 for Muon,
        0.005 for Adam, and the paper's 0.003 for SGD.
    weight_decay : float, optional
        How strongly the weights are pulled toward 0. The default is 0.05 for Muon, 0.02 for Adam and 0 for SGD.
    clip : float or None
        The largest norm that the gradient may have.
    smoothing : float, optional
        The share of each label that training spreads over all the classes: 0.1 to classify and 0 to segment. Its effect
        on the probabilities is undone in prediction.
    class_weight : dict or "balanced", optional
        How much each class counts in training, as in scikit-learn. The probabilities then lean the same way.
        Even without it, a classifier repeats a rare class until it is seen an eighth as often as the commonest.
    warm_start : bool
        Whether `fit` goes on from the fitted or loaded model. Its pipeline, scales and classes then stay as they are,
        and a change to a setting that shaped the net or the pipeline is refused.
    pipeline : Compose or list of Transform, optional
        A pipeline of your own, in place of the one that would be chosen. `fit` fits a copy of it.
    kind : {"auto", "shapes", "molecules", "table", "scenes"}
        What the sets are. Each kind has its own pipeline to start from.
    normalize : {"auto", "shape", "shape+size", "shape+position", "shape+size+position", "none"}
        Under "shape", each cloud is centred and scaled into the unit sphere. With "+size" or "+position", the net
        is also told the size or the place that the cloud had. Under "none", clouds stay as they are.
    orientation : {"auto", "none", "axes", "upright", "keep"}
        How much of the way that a cloud lies the net may use. Under "none" it knows only distances, under "axes" each
        cloud is turned onto its own axes, and under "upright" it is turned only about the up axis.
    count : {"auto", "none", "input", "total", "total+input"}
        "input" tells the net the number of points. Under "total", a target is a sum over the points.
    rare_points : {"auto", "sample", "keep", "whole"}
        Under "sample", any sample of a set will do. Under "keep", every sample has the set's rarest points. Under
        "whole", sets are not thinned or changed in training.
    zeros : {"auto", "missing", "keep"}
        Whether points that are repeated at 0 0 0 are left out, as a scanner's marks for pulses that never came back.
    log : {"auto", "heavy", "none"}
        Whether a channel with a heavy tail is put on a log scale.
    neighbours : "auto", "none" or list of int
        The sizes of the neighbourhoods that describe each point. Under "auto", only the small net gets them.
    points : int, optional
        The most points of a set that the net sees at a time.
    kernel : {"auto", "blend", "none"}
        Whether the net is blended with its baseline, ridge regression on random features. Under "auto", only the
        small net is.
    augment : str or list
        "auto", "none", or a list of "auto", "resample", "jitter", "clutter", "uneven", "rotate", "mirror", "scale",
        "stretch", "tilt" and "shift". The list may also hold transforms, and functions `(cloud, rng) -> cloud`.
    up : {"x", "y", "z"}, optional
        The axis that points up. The default is z, or y for flat clouds. `predict` takes an `up` of its own.
    ignore_label : label, list or None
        A segmenter's label for unlabelled points. Empty text and NaN are unlabelled too.
    tile : "auto", "none" or float
        The width of the tiles in which a segmenter learns from a scene and labels it.
    holdout : float
        The share of the sets, up to 2,500, that is kept to choose the blend and to score it. Identical sets stay on one
        side. The seed does not change which sets these are.
    folds : int, optional
        In place of that, cross-validate in so many folds, and train on every set.
    seed : int
        The same seed gives the same model on one machine.
    engine : {"explicit", "textbook", "autograd"}
        How gradients are computed.
    backend : {"numpy", "cupy"}
        "cupy" runs the net on an NVIDIA GPU.
    dtype : {"float32", "float64"}
        The precision of the net.
    n_jobs : int, optional
        How many processes share the `folds` and the final fit. As in scikit-learn, -1 is one for each core, and the
        default is 1 outside `joblib.parallel_config`. It changes no result, and is not saved. A GPU gets one process.
    verbose : bool
        Whether to print the choices and the progress on standard error.

    Attributes
    ----------
    pipeline_ : Compose
        The fitted pipeline. `pipeline_(clouds)` gives the `Sets` that `net_` takes.
    net_ : Module
        The trained net.
    choices_ : Choices
        What the label was found to depend on.
    augment_ : tuple of str
        The augmentations that training used.
    blend_ : Blend
        The baseline's `weight` in a prediction, and the `temperature` of the probabilities.
    classes_ : array
        The labels of a classifier or a segmenter, in the order of their probabilities.
    history_ : list of dict
        The losses and the validation score after each epoch.
    validation_metrics_, validation_sets_
        The scores on the held-out sets, and each of those sets' results with its `index`. The latter are not saved.
    held_out_ : list of int
        The places of the sets that the model did not train on. For scenes, these are places among their tiles.
    n_features_in_ : int
        The number of channels of each point.
    schema_ : Schema or None
        What each column of the training files or data frames was. New files and frames are read by it.
    metadata_ : dict
        Anything of your own that JSON can hold. It is saved with the model.
"""


def documents_settings(estimator: Class) -> Class:
    """Put the shared sections into a class's docstring, before its example."""
    # From 3.13, Python strips a docstring's indent. Stripping it here gives the same text on every version.
    own = inspect.cleandoc(estimator.__doc__ or "")
    shared = inspect.cleandoc(SETTINGS)
    estimator.__doc__ = own.replace("\nExamples\n", f"\n{shared}\n\nExamples\n")
    return estimator
