"""The three estimators, with scikit-learn's interface."""

import copy
import inspect
import os
import warnings
from collections.abc import Sequence
from dataclasses import fields, replace
from functools import partialmethod
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from minstats.core.backend import Array, backend_named
from minstats.core.losses import softmax
from minstats.errors import MinstatsError, MinstatsWarning, UnfamiliarWarning
from minstats.fast import buffers
from minstats.training import fitting, modelfile, sklearn_hooks
from minstats.training.classification import Classification
from minstats.training.explanation import attributions
from minstats.training.inference import Inference
from minstats.training.inputs import as_clouds, as_groups, with_poses
from minstats.training.model import Model
from minstats.training.posed import PosedSplit
from minstats.training.regression import Regression
from minstats.training.segmentation import Segmentation
from minstats.training.settings import Settings
from minstats.training.structure import without_head
from minstats.training.task import Task

Names = Sequence[str] | None


class Estimator:
    """Its attributes are the fields of `Settings` and, once fitted, those of `Model` with a trailing underscore."""

    task: ClassVar[type[Task]]
    __signature__ = inspect.signature(Settings)

    def __init__(self, net: Any = "small", **settings: Any) -> None:
        vars(self).update(vars(Settings(net, **settings)))

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(Settings)}

    def set_params(self, **params: Any) -> Self:
        if unknown := params.keys() - self.get_params().keys():
            raise MinstatsError(f"{type(self).__name__} has no setting {min(unknown)!r}")
        vars(self).update(params)
        return self

    @property
    def settings(self) -> Settings:
        return Settings(**self.get_params())

    def __repr__(self) -> str:
        changed = [f for f in fields(Settings) if repr(getattr(self, f.name)) != repr(f.default)]
        return f"{type(self).__name__}({', '.join(f'{f.name}={getattr(self, f.name)!r}' for f in changed)})"

    def fit(
        self,
        clouds: Any,
        labels: Any,
        *,
        categories: Any = None,
        groups: Any = None,
        channels: Names = None,
        names: Names = None,
        validation: tuple[Any, ...] | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        resume: bool = False,
    ) -> Self:
        """Train on a list of (n_i, C) arrays, or one (B, n, C) array.

        categories  the kind of object that each set is, if that will be known at prediction too
        groups      sets of one group, such as repeat scans, stay on one side of the validation split
        channels    the columns' names; with them, only x, y and z count as coordinates
        names       what to call each set in messages
        validation  (clouds, labels) or (clouds, labels, categories), in place of holding sets out
        checkpoint  a file to write after each epoch; with `resume`, training goes on from it
        """
        given = fitting.Given(clouds, labels, categories, groups, channels, names, validation)
        try:
            return self._adopt(fitting.fit(self.settings, self.task, given, checkpoint, resume))
        finally:
            buffers.release()

    def predict(self, clouds: Any, *, categories: Any = None, names: Names = None) -> Any:
        """A label or a number for each set or, from a segmenter, an array of labels in the order of its points."""
        return self._model().task.predict(*self._prepare(clouds, categories, names))

    def evaluate(
        self,
        clouds: Any,
        labels: Any,
        *,
        categories: Any = None,
        groups: Any = None,
        names: Names = None,
        points: int | None = None,
        by_set: bool = False,
    ) -> dict[str, Any]:
        """All the scores, with their 95% `intervals` and the `baseline`'s, as a dict.

        groups  sets of one group count as one observation in the intervals
        points  limits the points of a cloud that the statistics see
        by_set  adds `sets`, with each one's label and prediction
        """
        if points is not None and points < 1:
            raise MinstatsError(f"points must be at least 1, not {points}")
        if labels is None:
            raise MinstatsError("scoring needs the true labels")
        model, (inference, data) = self._model(), self._prepare(clouds, categories, names, labels, points)
        if not model.task.can_score(data, inference.settings):
            raise MinstatsError("no point has a label, so there is nothing to score")
        assessment = model.assess(inference.settings, replace(data, groups=as_groups(groups, len(data))), points)
        scores = assessment.metrics() | ({"sets": assessment.by_set()} if by_set else {})
        # Whoever scores all of the training data knows that they do.
        if (count := scores.get("identical_to_training")) and not np.isin(
            model.fingerprints, data.fingerprints()
        ).all():
            message = f"{count:,} of the {len(data):,} sets are identical to training sets, so the score is too high"
            warnings.warn(message, MinstatsWarning, stacklevel=2)
        return scores

    def score(self, clouds: Any, labels: Any, *, categories: Any = None) -> float:
        """Accuracy, instance mIoU or R^2."""
        return float(self.evaluate(clouds, labels, categories=categories)[self.task.headline])

    def explain(self, clouds: Any, *, target: Any = None, categories: Any = None, names: Names = None) -> list[Array]:
        """For each set an (n, C) array: how much each value speaks for the predicted class, or raises the number.

        `target` is another class to ask about, or the place of one of several targets.
        """
        inference, data = self._prepare(clouds, categories, names)
        weights = self._model().task.question(inference, data, target)
        return attributions(inference, data, weights, "resample" in self.augment_ and not inference.kernel)

    def transform(self, clouds: Any, *, categories: Any = None, names: Names = None) -> Array:
        """(sets, features): what the net's last layer sees of each set. For a segmenter, the mean over its points."""
        inference, data = self._prepare(clouds, categories, names)
        inference.net, inference.kernel = without_head(inference.net), None
        if not self.task.per_point:
            return inference.per_set(data)
        sums: list[Any] = [0] * len(data)
        for i, _, features in inference.at_every_point(data):
            sums[i] += features.sum(axis=0, dtype=float) / len(data.clouds[i])
        return np.array(sums)

    def unfamiliar(self, clouds: Any) -> list[str | None]:
        """For each set, how it is unlike the training data, which makes its prediction a guess; or else None."""
        return self._model().unfamiliar(self._check(clouds, None, None, None, None))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one safetensors file with everything that prediction needs."""
        modelfile.save(path, self.settings, self._model())

    def _adopt(self, model: Model) -> Self:
        vars(self).update(
            {
                f"{name}_": value
                for name, value in (vars(model) | vars(model.task) | {"choices": model.preprocessor.choices}).items()
            }
        )
        return self

    def _model(self) -> Model:
        if not hasattr(self, "net_"):
            raise sklearn_hooks.not_fitted(
                f"this {type(self).__name__} is not fitted yet: call fit, or use minstats.load"
            )
        return Model(**{field.name: getattr(self, f"{field.name}_") for field in fields(Model)})

    def _prepare(
        self, clouds: Any, categories: Any, names: Names, labels: Any = None, points: int | None = None
    ) -> tuple[Inference, PosedSplit]:
        """The net ready to run, and the checked clouds, with a warning for each that is unlike the training data."""
        model = self._model()
        data = self._check(clouds, labels, names, categories, model.categories)
        for index, reason in enumerate(model.unfamiliar(data)):
            if reason:
                warnings.warn(UnfamiliarWarning(data.names[index], reason), stacklevel=3)
        return model.inference(self.settings, points), data

    def _check(self, clouds: Any, labels: Any, names: Names, categories: Any, known: Array | None) -> PosedSplit:
        model = self._model()
        preprocessor, tiling = model.preprocessor, None if self.tile == "none" else model.tiling
        clouds, names = as_clouds(clouds, names, len(preprocessor.spread))
        labels = None if labels is None else self.task.check_labels(labels, clouds, names, self.settings)
        data = with_poses(clouds, labels, names, preprocessor.spatial, categories, known, tiling)
        return data.with_zeros(preprocessor.choices.zeros)

    def __sklearn_tags__(self) -> Any:
        return sklearn_hooks.tags(self.task.name)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "net_")

    def get_metadata_routing(self) -> Any:
        return copy.deepcopy(getattr(self, "_metadata_request", None)) or sklearn_hooks.default_request(self)

    def _set_request(self, method: str, **aliases: bool | str | None) -> Self:
        self._metadata_request = self.get_metadata_routing()  # scikit-learn's `clone` copies this attribute.
        for name, alias in aliases.items():
            getattr(self._metadata_request, method).add_request(param=name, alias=alias)
        return self

    set_fit_request = partialmethod(_set_request, "fit")
    set_predict_request = partialmethod(_set_request, "predict")
    set_predict_proba_request = partialmethod(_set_request, "predict_proba")
    set_score_request = partialmethod(_set_request, "score")


class SetClassifier(Estimator):
    """A label for each set. Labels are strings or numbers, and come back as they went in."""

    task = Classification

    def outputs(self, clouds: Any, *, categories: Any = None, names: Names = None) -> Array:
        """The net's own output, before the softmax."""
        inference, data = self._prepare(clouds, categories, names)
        return inference.per_set(data)

    def predict_proba(self, clouds: Any, *, categories: Any = None, names: Names = None) -> Array:
        """(sets, classes), in the order of `classes_`."""
        inference, data = self._prepare(clouds, categories, names)
        return softmax(inference.per_set(data))


class SetRegressor(Estimator):
    """A number for each set, or a row of several."""

    task = Regression


class SetSegmenter(Estimator):
    """A label for each point. With `categories`, a set gets only the parts that its category had in training."""

    task = Segmentation

    def predict_proba(self, clouds: Any, *, categories: Any = None, names: Names = None) -> list[Array]:
        """One array (points, classes) for each cloud."""
        inference, data = self._prepare(clouds, categories, names)
        task: Segmentation = self.task_
        return task.map_probabilities(inference, data, lambda i, rows, p: p)


ESTIMATORS: dict[str, type[Estimator]] = {e.task.name: e for e in (SetClassifier, SetRegressor, SetSegmenter)}


def load(path: str | os.PathLike[str], *, statistics: Any = None, net: Any = None, backend: str = "numpy") -> Any:
    """The estimator that was saved at `path`.

    A model file holds no code. If the model has a statistic or a net of your own, pass that function again.
    """
    backend_named(backend)
    settings, model = modelfile.load(path, statistics, net)
    return ESTIMATORS[model.task.name](**vars(settings) | {"backend": backend})._adopt(model)
