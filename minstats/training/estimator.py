"""What the three estimators share: the way from clouds and labels to a trained net."""

import math
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from minstats.core.backend import Array, backend_named
from minstats.core.module import Module
from minstats.core.sets import Sets
from minstats.core.tuning import buffers
from minstats.errors import MinstatsError
from minstats.training import pilot
from minstats.training.augment import GEOMETRIC, Augmenter, as_augmentations
from minstats.training.checkpoint import fingerprint, restore_checkpoint, save_checkpoint
from minstats.training.clouds import Clouds
from minstats.training.inference import Inference
from minstats.training.inputs import as_clouds, as_labels, codes_of, one_each
from minstats.training.loop import Run
from minstats.training.preprocess import Pose, Preprocessor, spatial_channels
from minstats.training.settings import Settings
from minstats.training.split import hold_out

MOST_HELD_OUT = 2500  # More would cost time and training data, and hardly sharpen the score.
USUAL_STEPS = 9000


class Estimator(Settings, ABC):
    task: ClassVar[str]
    headline: ClassVar[str]  # The metric that `score` returns.

    net_: Module
    preprocessor_: Preprocessor
    channels_: tuple[str, ...] | None
    categories_: Array | None
    augment_: tuple[str, ...]
    up_: str
    history_: list[dict[str, Any]]
    validation_metrics_: dict[str, Any] | None
    held_out_: list[int]  # Which of the sets given to `fit` it did not train on.
    metadata_: dict[str, Any]  # The user's own: it is saved with the model.

    # What differs between the tasks.

    @abstractmethod
    def _checked_labels(self, labels: Any, clouds: list[Array], names: list[str]) -> Any: ...

    @abstractmethod
    def _learn_labels(self, data: Clouds) -> int:
        """Note the classes or the targets' scale, and return how many outputs the net needs."""

    @abstractmethod
    def _targets(self, data: Clouds) -> Any:
        """The labels as the loss takes them."""

    @abstractmethod
    def _strata(self, data: Clouds) -> Array:
        """For each set, the number of the kind of which a split should keep the proportions."""

    @abstractmethod
    def _loss(self, x: Sets, output: Any, targets: Array) -> Array: ...

    @abstractmethod
    def _errors(self, inference: Inference, data: Clouds) -> Array:
        """Each set's squared error, as a share of a blind guess's."""

    @abstractmethod
    def _metrics(self, inference: Inference, data: Clouds, points: int | None) -> dict[str, Any]:
        """The scores, and the mean `loss`."""

    def fit(
        self,
        clouds: Any,
        labels: Any,
        *,
        categories: Any = None,
        groups: Any = None,
        channels: Sequence[str] | None = None,
        names: Sequence[str] | None = None,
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
        self.check()
        if resume and checkpoint is None:
            raise MinstatsError("resume needs the checkpoint to resume from")
        fitted = type(self)(**self.get_params())  # So that a failed fit leaves this model as it was.
        try:
            fitted._fit(clouds, labels, categories, groups, channels, names, validation, checkpoint, resume)
        finally:
            buffers.release()
        vars(self).update(vars(fitted))
        return self

    def _fit(
        self, clouds: Any, labels: Any, categories: Any, groups: Any, channels: Sequence[str] | None,
        names: Sequence[str] | None, validation: tuple[Any, ...] | None, checkpoint: Any, resume: bool,
    ) -> None:  # fmt: skip
        build, xp = self.builder(), backend_named(self.backend)
        clouds, names = as_clouds(clouds, names, len(channels) if channels is not None else None)
        self.channels_ = None if channels is None else tuple(channels)
        self.categories_ = None if categories is None else np.unique(as_labels(categories, "categories"))
        spatial = spatial_channels(self.channels_, clouds[0].shape[1])
        self._choose_augmentation(spatial)
        one_each(labels, len(clouds), "labels")
        data = self._gather(clouds, names, spatial, categories, labels)
        outputs = self._learn_labels(data)

        groups = np.arange(len(data)) if groups is None else as_labels(one_each(groups, len(data), "groups"), "groups")
        groups = np.unique(groups, return_inverse=True)[1]
        share = min(self.holdout, MOST_HELD_OUT / len(data)) if validation is None else 0
        held = hold_out(self._strata(data), groups, share, np.random.default_rng([self.seed, 2]))
        self.held_out_ = np.flatnonzero(held).tolist()
        train, check = data[~held], data[held]
        if validation is not None:
            others, others_names = as_clouds(validation[0], None, clouds[0].shape[1])
            check = self._gather(others, others_names, spatial, (*validation, None)[2], validation[1])

        mode = self.normalize if spatial else "none"
        if mode == "auto":
            mode = pilot.choose_mode(
                train.poses, lambda mode: self._pilot(mode, train, groups[~held], outputs, spatial)
            )
        self.preprocessor_ = self._preprocessor(mode, train, spatial)
        examples = train.examples(self.preprocessor_, self._targets(train), max(4 * self.points, 4096), self.dtype)
        identity = self.portable_params() | {"data": fingerprint(examples.points, examples.sizes, examples.targets)}
        examples.move_to(xp)

        net = build(examples.points.shape[1] + examples.shared.shape[1], outputs)
        if any(s.name == "sum" for module in net.modules().values() for s in getattr(module, "statistics", ())):
            self.augment_ = tuple(name for name in self.augment_ if name != "resample")  # It would change the sum.
        steps = examples.steps(self.batch_size)
        epochs = self.epochs or min(max(USUAL_STEPS // steps, 3), 25)
        augmenter = self._augmenter(self.preprocessor_)
        optimizer = self.optimizer_for(net, epochs * steps)
        run = Run(
            net,
            optimizer,
            self._loss,
            examples,
            augmenter,
            epochs,
            self.batch_size,
            self.points,
            self.seed,
            self.engine,
        )
        self._check_output(net, next(run.batches(0, None))[0], outputs)
        for name in ("verbose", "backend"):
            del identity[name]
        if resume and Path(checkpoint).exists():
            restore_checkpoint(checkpoint, run, identity)
        elif resume:
            self._say("there is no checkpoint yet, so training starts at the beginning")
        up = f"; up: {self.up_}" if spatial else ""
        self._say(
            f"training on {len(train):,} sets, validating on {len(check):,}; at most {self.points} points a set\n"
            f"normalize: {mode}; augment: {', '.join(self.augment_) or 'none'}{up}\n"
            f"net: {identity['net']}, {sum(p.size for p in net.parameters().values()):,} parameters; "
            f"{epochs} epochs of {steps} steps" + (f", resuming after epoch {len(run.history)}" if run.history else "")
        )

        def validate(data: Clouds) -> dict[str, Any] | None:
            return self._metrics(self._inference(net), data, None) if len(data) else None

        def after_epoch(row: dict[str, Any]) -> None:
            scores = validate(self._glance(check)) or {}
            row.update(validation_loss=scores.get("loss"), validation_score=scores.get(self.headline))
            if checkpoint is not None:
                save_checkpoint(checkpoint, run, identity)

        run.train(after_epoch, self.verbose)
        self.net_, self.history_, self.metadata_ = net.to("numpy"), run.history, {}
        self.validation_metrics_ = validate(check)

    def _glance(self, data: Clouds) -> Clouds:
        """The validation sets that each epoch looks at: a spread of about 200,000 points' worth."""
        points = sum(len(c) if self.task == "segment" else min(len(c), self.points) for c in data.clouds)
        return data[np.arange(len(data)) % math.ceil(points / 200_000 or 1) == 0]

    def _check_output(self, net: Module, x: Sets, outputs: int) -> None:
        y = net(x)
        if self.task == "segment" and not (isinstance(y, Sets) and y.channels == outputs):
            raise MinstatsError(f"a segmenter's net must return Sets with {outputs} channels")
        if self.task != "segment" and getattr(y, "shape", None) != (len(x), outputs):
            raise MinstatsError(
                f'the net must return an array (sets, {outputs}): end it with combine="reduce" and Linear'
            )

    def _choose_augmentation(self, spatial: list[int]) -> None:
        self.up_ = self.up or ("y" if len(spatial) == 2 else "z")
        self.augment_ = as_augmentations(self.augment)
        if len(spatial) < 2 and (geometric := [name for name in self.augment_ if name in GEOMETRIC]):
            raise MinstatsError(f"{geometric[0]} needs the coordinates x and y, and these sets have none")
        if not spatial:
            self.augment_ = tuple(name for name in self.augment_ if name != "jitter")

    def _augmenter(self, preprocessor: Preprocessor) -> Augmenter:
        names, wanted = self.channels_ or (), ("nx", "ny", "nz")[: len(preprocessor.spatial)]
        normals = [names.index(name) for name in wanted] if set(wanted) <= set(names) else []
        up = "xyz".index(self.up_)
        return Augmenter(
            self.augment_, preprocessor.spatial, normals, up, preprocessor.point_scaling, preprocessor.spread
        )

    def _preprocessor(self, mode: str, data: Clouds, spatial: list[int]) -> Preprocessor:
        # A segmenter trains with its strays. Where they are common, it has learned to expect them.
        common = np.mean([len(pose.body) < len(pose.order) for pose in data.poses]) > 0.25
        return Preprocessor(mode, spatial, bool(common and self.task == "segment")).fit(data.clouds, data.poses)

    def _pilot(self, mode: str, data: Clouds, groups: Array, outputs: int, spatial: list[int]) -> Array:
        """The errors of a short run under this mode, on sets that it did not see."""
        self._say(f"trying normalize={mode}")
        rng, xp = np.random.default_rng([self.seed, 3]), backend_named(self.backend)
        if len(data) > pilot.MOST_SETS:
            spare = hold_out(self._strata(data), np.arange(len(data)), 1 - pilot.MOST_SETS / len(data), rng)
            data, groups = data[~spare], groups[~spare]
        half = hold_out(self._strata(data), groups, 0.5, rng)
        # With few sets each half takes its turn, so that all are judged. With one a class, nothing can be held out.
        folds = [(~half, half), (half, ~half)][: 2 if len(data) < 400 else 1] if half.any() else [(~half, ~half)]
        preprocessor, errors = self._preprocessor(mode, data, spatial), []
        for seen, unseen in folds:
            examples = data[seen].examples(preprocessor, self._targets(data[seen]), 4096, "float32")
            examples.move_to(xp)
            channels = examples.points.shape[1] + examples.shared.shape[1]
            net = pilot.pilot_net(channels, outputs, self.task == "segment", rng).to(self.backend)
            pilot.train(net, self._loss, examples, self.points, self.seed)
            errors.append(self._errors(Inference(net, preprocessor, "float32", self.backend, False), data[unseen]))
        return np.concatenate(errors)

    def _gather(
        self, clouds: list[Array], names: list[str], spatial: list[int], categories: Any, labels: Any
    ) -> Clouds:
        one_hot = np.zeros((len(clouds), 0), int)
        if (categories is None) != (self.categories_ is None):
            need = "was trained without categories" if self.categories_ is None else "needs each set's category"
            raise MinstatsError(f"this model {need}")
        if self.categories_ is not None:
            categories = as_labels(one_each(categories, len(clouds), "categories"), "categories")
            codes = codes_of(categories, self.categories_)
            if codes.min() < 0:
                known = ", ".join(map(str, self.categories_))
                raise MinstatsError(
                    f"{names[codes.argmin()]}: its category {categories[codes.argmin()]} is none of {known}"
                )
            one_hot = np.eye(len(self.categories_), dtype=int)[codes]
        if labels is not None:
            labels = self._checked_labels(labels, clouds, names)
        return Clouds(clouds, names, [Pose.of(cloud, spatial) for cloud in clouds], one_hot, labels)

    def _admit(self, clouds: Any, categories: Any, names: Sequence[str] | None, labels: Any = None) -> Clouds:
        """Clouds for a fitted model, with a warning for each that is unlike its training data."""
        self._require_fitted()
        clouds, names = as_clouds(clouds, names, len(self.preprocessor_.spread))
        data = self._gather(clouds, names, self.preprocessor_.spatial, categories, labels)
        for cloud, pose, name in zip(clouds, data.poses, names, strict=True):
            self.preprocessor_.warn_if_unfamiliar(cloud, pose, name, self.channels_)
        return data

    def _inference(self, net: Module | None = None) -> Inference:
        return Inference(net or self.net_, self.preprocessor_, self.dtype, self.backend, strict=net is None)

    def _require_fitted(self) -> None:
        if not hasattr(self, "net_"):
            raise MinstatsError(f"this {type(self).__name__} is not fitted yet: call fit, or use minstats.load")

    def _say(self, text: str) -> None:
        if self.verbose:
            print(text, file=sys.stderr, flush=True)

    def evaluate(
        self,
        clouds: Any,
        labels: Any,
        *,
        categories: Any = None,
        names: Sequence[str] | None = None,
        points: int | None = None,
    ) -> dict[str, Any]:
        """All the scores, as a dict. `points` limits the points of a cloud that the statistics see."""
        if points is not None and points < 1:
            raise MinstatsError(f"points must be at least 1, not {points}")
        data = self._admit(clouds, categories, names, labels)
        return self._metrics(self._inference(), data, points)

    def score(self, clouds: Any, labels: Any, *, categories: Any = None) -> float:
        """Accuracy, instance mIoU or R^2."""
        return float(self.evaluate(clouds, labels, categories=categories)[self.headline])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one safetensors file with everything that prediction needs."""
        from minstats.training.modelfile import save

        self._require_fitted()
        save(self, path)

    def __sklearn_tags__(self) -> Any:
        """Only scikit-learn calls this, so minstats does not depend on it."""
        from sklearn.utils import ClassifierTags, InputTags, RegressorTags, Tags, TargetTags

        return Tags(
            estimator_type={"classify": "classifier", "regress": "regressor"}.get(self.task),
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags() if self.task == "classify" else None,
            regressor_tags=RegressorTags() if self.task == "regress" else None,
            input_tags=InputTags(two_d_array=False, three_d_array=True),
        )
