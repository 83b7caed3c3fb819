"""What the three estimators have in common: fitting, predicting, scoring and saving."""

import inspect
import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from typing import Any, Self

import numpy as np

from minstats.core.backend import Array
from minstats.data.layouts.frame_lists import as_list
from minstats.errors import MinstatsError, UnfamiliarWarning
from minstats.estimators.files import modelfile
from minstats.estimators.files.checkpoint import open_checkpoint
from minstats.estimators.fitting.run import checked_run
from minstats.estimators.fitting.validation import fit_and_score
from minstats.estimators.fitting.warm_start import as_built, warm_settings
from minstats.estimators.inputs.checks import Expected, examples
from minstats.estimators.inputs.examples import Examples
from minstats.estimators.inputs.given import Given
from minstats.estimators.model import Model
from minstats.estimators.predicting.explanation import attributions, last_features
from minstats.estimators.predicting.inference import Predictor
from minstats.estimators.predicting.runner import collect
from minstats.estimators.predicting.up_axis import in_given_columns, stood_upright, unfamiliar
from minstats.estimators.scoring.assessment import assess, count_trained_on
from minstats.estimators.settings import Settings
from minstats.estimators.sklearn_hooks import SklearnHooks, not_fitted, takes_x_and_y
from minstats.fast import buffers

Axis = str | None
Names = Sequence[str] | None
CALLERS_STACK_LEVEL = 4  # From `_examples`, past a public method and its decorator, to the user's line.
MODEL_ATTRIBUTES = {f"{field.name}_" for field in fields(Model)}


class Estimator(SklearnHooks):
    """An estimator keeps the user's settings and, once it is fitted, a `Model`.

    Its attributes are the fields of `Settings`, and those of `Model` with a trailing underscore.
    """

    model_: Model
    _built_with: Settings  # The settings at the time of the fit. The user may have changed some since.
    __signature__ = inspect.signature(Settings)

    def __init__(self, net: Any = "small", **settings: Any) -> None:
        with_defaults = Settings(net, **settings)
        vars(self).update(vars(with_defaults))

    @takes_x_and_y
    def fit(
        self,
        clouds: Any,
        labels: Any,
        *,
        categories: Any = None,
        groups: Any = None,
        sample_weight: Any = None,
        channels: Names = None,
        names: Names = None,
        validation: tuple[Any, ...] | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        resume: bool = False,
    ) -> Self:
        """Train the model, and return it.

        Parameters
        ----------
        clouds : list of (n, C) arrays or of data frames, or one (sets, n, C) array
            The sets. They may differ in their number of points. `X` is another name for them. The columns of pandas
            or Polars frames are matched by name, here and in prediction, and may hold text.
        labels : list or array
            One for each set. A segmenter takes an array of labels for each set. `y` is another name for them.
        categories : list, optional
            The kind of object that each set is. The net is told it, so prediction then needs it too.
        groups : list, optional
            Sets of one group, such as repeat scans, stay on one side of the validation split.
        sample_weight : array, optional
            How much each set counts. Training draws the sets in proportion to it. A set of weight 0 is not even read.
        channels : list of str, optional
            The columns' names. With them, only x, y and z count as coordinates. Of frames, these columns are taken.
        names : list of str, optional
            What to call each set in messages.
        validation : tuple, optional
            (clouds, labels) or (clouds, labels, categories), to use in place of holding sets out.
        checkpoint : path, optional
            A file that is written after each epoch.
        resume : bool
            Whether to go on from that file.
        """
        settings, start = self._starting_point()
        given = Given(as_list(clouds), labels, categories, names, groups, sample_weight, channels, validation)
        run = checked_run(given, self.task, settings, start)
        checkpoint_file = open_checkpoint(checkpoint, resume, run, given)
        try:
            self.model_ = fit_and_score(run, checkpoint_file)
        finally:
            buffers.release()
        self._built_with = self.settings
        return self

    @takes_x_and_y
    def predict(
        self, clouds: Any, *, categories: Any = None, names: Names = None, warn: bool = True, up: Axis = None
    ) -> Any:
        """Return a label or a number for each set.

        A segmenter returns an array of labels for each set, in the order of the set's points.

        Parameters
        ----------
        clouds, categories, names
            As in `fit`.
        warn : bool
            Whether to check the sets, and to warn of any that are `unfamiliar`.
        up : {"x", "y", "z"}, optional
            The axis that points up in these clouds. If the training sets had another, they are turned to match.
        """
        task = self._fitted().task
        data = self._examples(Given(clouds, None, categories, names), up, warn)
        return task.answers(self._estimates(data, task.predictions), data)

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
        up: Axis = None,
    ) -> dict[str, Any]:
        """Return all the scores as a dict.

        It also has their 95% `intervals`, and the scores of the `net` alone, of the `baseline` alone and of a `guess`.
        `beats_guessing` says whether the model is clearly better than the guess.

        Parameters
        ----------
        clouds, labels, categories, names
            As in `fit`.
        up
            As in `predict`.
        groups : list, optional
            Sets of one group count as one observation in the intervals.
        points : int, optional
            The statistics then see one sample of at most so many points of each set.
        by_set : bool
            Whether to add `sets`, with each one's label, prediction and loss.
        """
        if points is not None and points < 1:
            raise MinstatsError(f"points must be at least 1, not {points}")
        model = self._fitted()
        data = self._labelled_examples(Given(clouds, labels, categories, names, groups), up)
        assessment = assess(Predictor(model, self.settings, model.baselines, points), data)
        scores = assessment.metrics() | {"baseline_weight": model.blend.weight}
        if len(model.fingerprints):  # The oldest model files have none.
            scores["identical_to_training"] = count_trained_on(data, model.fingerprints)
        if by_set:
            scores["sets"] = assessment.by_set()
        return scores

    @takes_x_and_y
    def score(
        self, clouds: Any, labels: Any, *, categories: Any = None, sample_weight: Any = None, up: Axis = None
    ) -> float:
        """Return one score: a classifier's accuracy, a segmenter's instance mIoU, or a regressor's R^2.

        Each set counts as much as its `sample_weight`. The other arguments are as in `fit` and `predict`.
        """
        given, _ = Given(clouds, labels, categories, weights=sample_weight).without_zero_weights()
        data = self._labelled_examples(given, up)
        count_trained_on(data, self.model_.fingerprints)  # Only its warning about training sets is wanted here.
        scores = assess(self._predictor(), data).metrics()
        return float(scores[self.task.headline])

    def explain(
        self,
        clouds: Any,
        *,
        target: Any = None,
        categories: Any = None,
        names: Names = None,
        warn: bool = True,
        up: Axis = None,
    ) -> list[Array]:
        """Say which values led to each prediction.

        Each set gets an (n, C) array. An entry is positive if that value speaks for the predicted class, or if it
        raises the predicted number.

        Parameters
        ----------
        clouds, categories, names, warn, up
            As in `predict`.
        target : optional
            Another class to ask about, or the place of one of several targets.
        """
        model = self._fitted()
        data = self._examples(Given(clouds, None, categories, names), up, warn)
        weights = model.task.explained_weights(self._estimates(data), data, target)
        return in_given_columns(model, attributions(self._predictor(), data, weights), up)

    @takes_x_and_y
    def transform(self, clouds: Any, *, categories: Any = None, names: Names = None, up: Axis = None) -> Array:
        """Return a row of learned features for each set, for clustering or plotting.

        They are what the net's last layer sees. For a segmenter, that is averaged over the set's points.
        """
        data = self._examples(Given(clouds, None, categories, names), up)
        return last_features(self.model_, self.settings, data)

    @takes_x_and_y
    def fit_transform(self, clouds: Any, labels: Any, **keywords: Any) -> Array:
        """Train the model as `fit` does, and return the `transform` of the same sets."""
        clouds = as_list(clouds)
        return self.fit(clouds, labels, **keywords).transform(clouds, categories=keywords.get("categories"))

    def unfamiliar(self, clouds: Any, *, categories: Any = None, up: Axis = None) -> list[str | None]:
        """Say for each set how it is unlike the training data, or give None if it is like it.

        The prediction for an unfamiliar set is only a guess. One check looks at all the sets together, to see whether
        another axis is up in them. If the model was trained with `categories` and gets none, that check is skipped.
        """
        model = self._fitted()
        clouds = as_list(clouds)
        can_run_net = True
        if categories is None and model.categories is not None:
            can_run_net = False
            categories = model.categories[:1].repeat(len(clouds))  # Any category will do for the other checks.
        data = self._examples(Given(clouds, None, categories), up, warn=False)
        return unfamiliar(model, self.settings, data, can_run_net)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one safetensors file with everything that prediction needs."""
        model = self._fitted()
        modelfile.save(path, as_built(self.settings, self._built_with), model)

    @property
    def settings(self) -> Settings:
        """The present values of the settings, as one record."""
        return Settings(**{field.name: getattr(self, field.name) for field in fields(Settings)})

    @property
    def n_features_in_(self) -> int:
        """The number of channels of each point."""
        return len(self.model_.pipeline.names)

    def _starting_point(self) -> tuple[Settings, Model | None]:
        """Return the checked settings of a new run and, for a warm start, the model that it goes on from."""
        settings = self.settings
        self.task.check_settings(settings)
        if settings.warm_start and self.__sklearn_is_fitted__():
            return warm_settings(self.model_, self._built_with, settings), self.model_
        return settings, None

    def _fitted(self) -> Model:
        if not self.__sklearn_is_fitted__():
            raise not_fitted(f"this {type(self).__name__} is not fitted yet: call fit, or use minstats.load")
        return self.model_

    def _examples(self, given: Given, up: Axis, warn: bool = True) -> Examples:
        """Check the sets for the fitted model, and give one warning for all that are unlike the training data."""
        model = self._fitted()
        settings = self.settings
        data = examples(given, Expected.by(model), self.task, settings)
        data = model.measured(stood_upright(model, data, up), settings)
        if warn:
            reasons = unfamiliar(model, settings, data)
            marked = [(name, reason) for name, reason in zip(data.names, reasons, strict=True) if reason]
            if marked:
                (name, reason), *others = marked
                warnings.warn(UnfamiliarWarning(name, reason, len(others)), stacklevel=CALLERS_STACK_LEVEL)
        return data

    def _labelled_examples(self, given: Given, up: Axis) -> Examples:
        """Check sets that are to be scored."""
        if given.labels is None:
            raise MinstatsError("scoring needs the true labels")
        data = self._examples(given, up)
        if not self.model_.task.can_score(data, self.settings):
            raise MinstatsError("no point has a label, so there is nothing to score")
        return data

    def _predictor(self) -> Predictor:
        """Return a predictor that runs the net, and the baseline only if the blend gives it any weight."""
        model = self.model_
        baselines = model.baselines[:1] if model.blend.weight > 0 else []
        return Predictor(model, self.settings, baselines)

    def _estimates(self, data: Examples, convert: Callable[[Array], Array] = np.asarray) -> Array:
        """Return the blended estimate of each set, or of each point for a segmenter.

        They are passed through `convert` a chunk at a time, so a huge cloud's estimates need never all be in memory.
        """
        predictor = self._predictor()
        blend = self.model_.blend
        chunks = ((rows, convert(blend(estimates))) for rows, estimates in predictor.estimates(data))
        return collect(chunks, predictor.rows(data))

    def __getattr__(self, name: str) -> Any:
        """Show the fields of the model and of its task as attributes, such as `net_` and `classes_`."""
        model = vars(self).get("model_")
        if model and name.endswith("_"):
            fitted = vars(model.task) | vars(model)
            field = name.removesuffix("_")
            if field in fitted:
                return fitted[field]
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        """Setting an attribute such as `net_` makes a new model, since a copy of this estimator shares the old one."""
        if name in MODEL_ATTRIBUTES:
            self.model_ = replace(self._fitted(), **{name.removesuffix("_"): value})
        else:
            vars(self)[name] = value
