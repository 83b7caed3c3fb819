"""What the three estimators have in common."""

import copy
import inspect
import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from functools import partialmethod
from typing import Any, ClassVar, Self

import numpy as np

from minstats.core.backend import Array
from minstats.errors import MinstatsError, UnfamiliarWarning
from minstats.estimators import sklearn_hooks
from minstats.estimators.files import modelfile
from minstats.estimators.files.checkpoint import Checkpoint
from minstats.estimators.fitting.validation import fit_and_score
from minstats.estimators.fitting.warm_start import as_built, warm_settings, warm_task
from minstats.estimators.inputs.checks import examples, in_tiles, training_examples
from minstats.estimators.inputs.examples import Examples, digest
from minstats.estimators.inputs.weights import without_weightless
from minstats.estimators.model import Model
from minstats.estimators.predicting.explanation import attributions, last_features
from minstats.estimators.predicting.inference import Predictor, collect
from minstats.estimators.predicting.up_axis import in_given_columns, stood_upright, unfamiliar
from minstats.estimators.scoring.assessment import assess, count_trained_on
from minstats.estimators.settings import Settings
from minstats.estimators.sklearn_hooks import takes_x_and_y
from minstats.estimators.tasks.task import Task
from minstats.fast import buffers

Axis = str | None
Names = Sequence[str] | None
MODEL_FIELDS = {f"{field.name}_" for field in fields(Model)}


class Estimator:
    """Its attributes are the fields of `Settings` and, once fitted, those of `Model` with a trailing underscore."""

    task: ClassVar[type[Task]]
    model_: Model
    _built_with: Settings  # Those that the fitted model was made with. The user may have changed some since.
    __signature__ = inspect.signature(Settings)

    def __init__(self, net: Any = "small", **settings: Any) -> None:
        vars(self).update(vars(Settings(net, **settings)))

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
        settings, start = self.settings, None
        self.task.check_settings(settings)
        if self.warm_start and self.__sklearn_is_fitted__():
            start = self.model_
            settings = warm_settings(start, self._built_with, settings)
        places, given = without_weightless(
            clouds, sample_weight, names, labels=labels, categories=categories, groups=groups
        )
        data, held, schema = training_examples(
            settings, self.task, start, channels=channels, validation=validation, **given
        )
        data = replace(data, places=places)
        task = warm_task(start, settings, data) if start else self.task.of(data, settings)
        settings, data, held = in_tiles(settings, task, data, held)
        file = Checkpoint(checkpoint, settings, task, data, held)

        def digest_with_weightless() -> str:
            every = {"clouds": clouds, "labels": labels, "categories": categories, "groups": groups, "names": names}
            every |= {"weights": sample_weight, "channels": channels, "validation": validation}
            whole = training_examples(settings, self.task, start, **every)[0]
            return digest(in_tiles(settings, task, whole, None)[1], held)

        resumed = file.read(digest_with_weightless) if resume else None
        try:
            model = fit_and_score(settings, task, data, held, start, resumed, schema, file.restore, file.save)
        finally:
            buffers.release()
        self.model_, self._built_with = model, self.settings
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
        data, task = self._examples(clouds, categories, names, up, warn=warn), self._fitted().task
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
        `beats_guessing` says whether the model is clearly better than that.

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
        model, data = self._fitted(), self._labelled(clouds, labels, categories, names, up, groups=groups)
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
        given = without_weightless(clouds, sample_weight, None, labels=labels, categories=categories)[1]
        data = self._labelled(up=up, **given)
        count_trained_on(data, self._fitted().fingerprints)
        return float(assess(self._predictor(), data).metrics()[self.task.headline])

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
        model, data = self._fitted(), self._examples(clouds, categories, names, up, warn=warn)
        weights = model.task.explained_weights(self._estimates(data), data, target)
        return in_given_columns(model, attributions(self._predictor(), data, weights), up)

    @takes_x_and_y
    def transform(self, clouds: Any, *, categories: Any = None, names: Names = None, up: Axis = None) -> Array:
        """Return a row of learned features for each set, for clustering or plotting.

        They are what the net's last layer sees. For a segmenter, that is averaged over the set's points.
        """
        return last_features(self._fitted(), self.settings, self._examples(clouds, categories, names, up))

    @takes_x_and_y
    def fit_transform(self, clouds: Any, labels: Any, **keywords: Any) -> Array:
        """Train the model as `fit` does, and return the `transform` of the same sets."""
        return self.fit(clouds, labels, **keywords).transform(clouds, categories=keywords.get("categories"))

    def unfamiliar(self, clouds: Any, *, categories: Any = None, up: Axis = None) -> list[str | None]:
        """Say for each set how it is unlike the training data, or give None if it is like it.

        The prediction for an unfamiliar set is only a guess. Which axis is up is judged of all the sets together. A
        model that was trained with `categories` needs them only for that.
        """
        model, ask_net = self._fitted(), True
        if categories is None and model.categories is not None:
            categories, ask_net = model.categories[:1].repeat(len(clouds)), False
        return unfamiliar(model, self.settings, self._examples(clouds, categories, None, up, warn=False), ask_net)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one safetensors file with everything that prediction needs."""
        model = self._fitted()
        modelfile.save(path, as_built(self.settings, self._built_with), model)

    def _examples(
        self,
        clouds: Any,
        categories: Any,
        names: Names,
        up: Axis,
        labels: Any = None,
        warn: bool = True,
        **each_set: Any,
    ) -> Examples:
        """The checked clouds, with one warning for all those that are unlike the training data."""
        model, settings = self._fitted(), self.settings
        each_set |= {"known": model.categories, "channels": model.channels, "count": len(model.pipeline.names)}
        data = examples(settings, self.task, clouds, labels, categories, schema=model.schema, names=names, **each_set)
        data = model.measured(stood_upright(model, data, up), settings)
        reasons = zip(data.names, unfamiliar(model, settings, data), strict=True) if warn else ()
        if marked := [(name, reason) for name, reason in reasons if reason]:
            warnings.warn(UnfamiliarWarning(*marked[0], len(marked) - 1), stacklevel=4)
        return data

    def _labelled(self, clouds: Any, labels: Any, categories: Any, names: Names, up: Axis, **each_set: Any) -> Examples:
        if labels is None:
            raise MinstatsError("scoring needs the true labels")
        data = self._examples(clouds, categories, names, up, labels, **each_set)
        if not self._fitted().task.can_score(data, self.settings):
            raise MinstatsError("no point has a label, so there is nothing to score")
        return data

    def _predictor(self) -> Predictor:
        return Predictor(self._fitted(), self.settings, self._fitted().baselines[: self._fitted().blend.weight > 0])

    def _estimates(self, data: Examples, finish: Callable[[Array], Array] = np.asarray) -> Array:
        """`finish` of each row's blended estimate. A huge cloud's estimates are never all in memory."""
        predictor, blend = self._predictor(), self._fitted().blend
        return collect(((rows, finish(blend(own))) for rows, own in predictor.estimates(data)), predictor.rows(data))

    def _fitted(self) -> Model:
        if "model_" not in vars(self):
            message = f"this {type(self).__name__} is not fitted yet: call fit, or use minstats.load"
            raise sklearn_hooks.not_fitted(message)
        return self.model_

    def __getattr__(self, name: str) -> Any:
        """What `fit` found out is in one `Model`. Its fields, and those of its task, are shown as attributes."""
        model = vars(self).get("model_")
        if model and name.endswith("_") and name[:-1] in (found := vars(model.task) | vars(model)):
            return found[name[:-1]]
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        # A new Model, since a copy of this estimator shares the old one.
        vars(self).update(
            {"model_": replace(self._fitted(), **{name[:-1]: value})} if name in MODEL_FIELDS else {name: value}
        )

    @property
    def n_features_in_(self) -> int:
        """The number of channels of each point."""
        return len(self.model_.pipeline.names)

    @property
    def settings(self) -> Settings:
        return Settings(**{field.name: getattr(self, field.name) for field in fields(Settings)})

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the settings as a dict, with any that a subclass adds."""
        return {name: getattr(self, name) for name in sklearn_hooks.defaults_of(type(self))}

    def set_params(self, **params: Any) -> Self:
        """Change some settings, and return the estimator."""
        if unknown := params.keys() - self.get_params().keys():
            raise MinstatsError(f"{type(self).__name__} has no setting {min(unknown)!r}")
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        defaults = sklearn_hooks.defaults_of(type(self))
        changed = [f"{name}={v!r}" for name, v in self.get_params().items() if repr(v) != repr(defaults[name])]
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        return sklearn_hooks.tags(self.task.name)

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def get_metadata_routing(self) -> Any:
        """For scikit-learn: each method asks for all of its keywords."""
        return copy.deepcopy(getattr(self, "_metadata_request", None)) or sklearn_hooks.default_request(self)

    def _set_request(self, method: str, **aliases: bool | str | None) -> Self:
        # scikit-learn's `clone` copies this attribute.
        self._metadata_request = sklearn_hooks.with_aliases(self, method, aliases)
        return self

    set_fit_request = partialmethod(_set_request, "fit")
    set_predict_request = partialmethod(_set_request, "predict")
    set_predict_proba_request = partialmethod(_set_request, "predict_proba")
    set_score_request = partialmethod(_set_request, "score")
