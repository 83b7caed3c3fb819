"""An estimator for each task, and loading one."""

import os
from typing import Any

from minstats.core.backend import Array, backend_named
from minstats.core.losses import softmax
from minstats.estimators.documentation import documents_settings
from minstats.estimators.estimator import Axis, Estimator, Names
from minstats.estimators.files import modelfile
from minstats.estimators.inputs.given import Given
from minstats.estimators.sklearn_hooks import takes_x_and_y
from minstats.estimators.tasks.classification import Classification
from minstats.estimators.tasks.regression import Regression
from minstats.estimators.tasks.segmentation import Segmentation, by_cloud


@documents_settings
class SetClassifier(Estimator):
    """Learn a label for each set. Labels are strings or numbers, and come back as they went in.

    Examples
    --------
    >>> rng, labels = np.random.default_rng(0), ["ball", "rod"] * 10
    >>> clouds = [rng.normal(size=(40, 3)) * [1, 1, 1 if label == "ball" else 9] for label in labels]
    >>> model = ms.SetClassifier(epochs=3, width=8).fit(clouds, labels)
    >>> model.predict([rng.normal(size=(40, 3)) * [1, 1, 9]]).tolist()
    ['rod']
    """

    task = Classification

    def outputs(self, clouds: Any, *, categories: Any = None, names: Names = None, up: Axis = None) -> Array:
        """Return the scores before the softmax, also called logits, as an array (sets, classes)."""
        data = self._examples(Given(clouds, None, categories, names), up)
        return self._estimates(data)

    @takes_x_and_y
    def predict_proba(
        self, clouds: Any, *, categories: Any = None, names: Names = None, warn: bool = True, up: Axis = None
    ) -> Array:
        """Return the probabilities as an array (sets, classes). The columns are in the order of `classes_`."""
        data = self._examples(Given(clouds, None, categories, names), up, warn)
        return self._estimates(data, softmax)


@documents_settings
class SetRegressor(Estimator):
    """Learn a number for each set, or a row of several.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> means = rng.uniform(0, 10, 60)
    >>> samples = [rng.normal(mean, 1, (30, 1)) for mean in means]
    >>> model = ms.SetRegressor(epochs=3, width=8).fit(samples[:50], means[:50], channels=["length"])
    >>> model.score(samples[50:], means[50:]) > 0.9
    True
    """

    task = Regression


@documents_settings
class SetSegmenter(Estimator):
    """Learn a label for each point. With `categories`, a set gets only the parts that its category had in training.

    Examples
    --------
    >>> clouds = np.random.default_rng(0).normal(size=(12, 60, 3))
    >>> parts = np.where(clouds[..., 2] > 0, "top", "base")
    >>> model = ms.SetSegmenter(epochs=3, width=8).fit(clouds[:10], parts[:10])
    >>> model.score(clouds[10:], parts[10:]) > 0.7
    True
    """

    task = Segmentation

    @takes_x_and_y
    def predict_proba(
        self, clouds: Any, *, categories: Any = None, names: Names = None, warn: bool = True, up: Axis = None
    ) -> Any:
        """Return an array (points, classes) of probabilities for each cloud, in the order of `classes_`."""
        data = self._examples(Given(clouds, None, categories, names), up, warn)
        return by_cloud(self._estimates(data, softmax), data)


ESTIMATORS: dict[str, type[Estimator]] = {
    estimator.task.name: estimator for estimator in (SetClassifier, SetRegressor, SetSegmenter)
}


def load(
    path: str | os.PathLike[str],
    *,
    statistics: Any = None,
    net: Any = None,
    pipeline: Any = None,
    augment: Any = None,
    backend: str = "numpy",
) -> Any:
    """Open the estimator that was saved at `path`. A model file holds no code, so pass any of your own again.

    Parameters
    ----------
    path : path
        A file that `save` wrote, in this or any earlier version.
    statistics : list, optional
        The model's statistics of your own.
    net : callable, optional
        The function that built its net, if that was your own.
    pipeline : Compose or list of Transform, optional
        Its steps of your own. They get the numbers and arrays that they had when they were saved.
    augment : list, optional
        Its augmentations of your own. Only further training needs them.
    backend : {"numpy", "cupy"}
        Where the net is to run.

    Examples
    --------
    >>> clouds = np.random.default_rng(0).normal(size=(8, 20, 3))
    >>> ms.SetClassifier(epochs=1, width=4).fit(clouds, [0, 1] * 4).save("model.safetensors")
    >>> ms.load("model.safetensors").classes_.tolist()
    [0, 1]
    """
    backend_named(backend)  # A backend that is unknown or not installed is refused before the file is read.
    settings, model = modelfile.load(path, modelfile.OwnCode(statistics, net, pipeline, augment))
    estimator = ESTIMATORS[model.task.name](**vars(settings) | {"backend": backend})
    estimator.model_ = model
    estimator._built_with = settings
    return estimator
