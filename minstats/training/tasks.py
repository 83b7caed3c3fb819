"""All that differs between a label for each set, a number for each set, and a label for each point."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from minstats.core import nets
from minstats.core.backend import Array
from minstats.core.losses import cross_entropy, mean_squared_error, softmax
from minstats.core.sets import Sets, broadcast
from minstats.data.labels import as_text, is_text
from minstats.data.messages import Message, notice
from minstats.errors import MinstatsError
from minstats.training import metrics
from minstats.training.choices import Choices
from minstats.training.inference import Inference
from minstats.training.inputs import as_labels, as_numbers, checked_classes, codes_of, is_labelled, one_each
from minstats.training.posed import PosedSplit
from minstats.training.settings import Nets, Settings

SET_NETS: Nets = {
    "small": nets.small_classifier,
    "resnet18": nets.resnet18,
    "pointnet": nets.pointnet,
    "deepsets": nets.deepsets,
}
POINT_NETS: Nets = {"small": nets.small_segmenter, "unet": nets.UNet}
RULED_OUT = -1e4  # Added to a score, it makes the probability exactly 0.
LossFunction = Callable[[Sets, Any, Array], Array]  # Of the net's input, its output and the targets.


class Task(ABC):
    """An instance's fields are what training learned about the labels."""

    name: ClassVar[str]
    headline: ClassVar[str]  # The metric that `score` returns.
    nets: ClassVar[Nets]  # Those that go by name.
    per_point: ClassVar[bool] = False
    has_totals: ClassVar[bool] = False  # Whether a label can be a sum over the points.

    @classmethod
    def check_settings(cls, settings: Settings) -> None:
        if "total" in settings.count and not cls.has_totals:
            raise MinstatsError(f"count={settings.count} is for regression: to {cls.name}, choose input or none")
        if not cls.per_point and settings.portable()["ignore_label"] not in (-1, None):
            raise MinstatsError(
                Message(f"the task is to {cls.name}", "`ignore_label` is for the points of a segmenter")
            )

    @staticmethod
    @abstractmethod
    def check_labels(labels: Any, clouds: list[Array], names: list[str], settings: Settings) -> Any: ...

    @classmethod
    @abstractmethod
    def of(cls, data: PosedSplit, settings: Settings) -> Self:
        """The task with these labels."""

    def under(self, choices: Choices, data: PosedSplit) -> Self:
        """The task once these choices are made."""
        return self

    @property
    @abstractmethod
    def outputs(self) -> int: ...

    @abstractmethod
    def targets(self, data: PosedSplit) -> Any:
        """The labels as the loss takes them."""

    def strata(self, data: PosedSplit) -> Array:
        """Each set's stratum. A split holds out the same share of every stratum."""
        return data.category_codes()

    @abstractmethod
    def loss(self, settings: Settings, has_unlabelled: bool) -> LossFunction:
        """The loss for training. A segmenter's unlabelled points have the target -1."""

    @abstractmethod
    def predict(self, inference: Inference, data: PosedSplit) -> Any: ...

    def as_numbers(self, targets: Array) -> Array:
        """The targets as a trial regresses them: one-hot, and scaled so that all classes count alike."""
        counts = np.bincount(targets, minlength=self.outputs)
        return (targets[:, None] == np.arange(self.outputs)) * len(targets) / self.outputs / np.maximum(counts, 1)

    def errors(self, predicted: Array, targets: Array, data: PosedSplit) -> Array:
        """For a trial's predictions of `as_numbers`, each one's error as a share of a blind guess's."""
        counts = np.bincount(targets)
        weights = len(targets) / np.count_nonzero(counts) / counts[targets]
        return weights * brier(softmax(self.sharpness(predicted, targets) * predicted), targets)

    def sharpness(self, predicted: Array, targets: Array) -> float:
        """The factor that turns such predictions into outputs like a net's."""
        return min((2, 5, 12, 30), key=lambda factor: brier(softmax(factor * predicted), targets).mean())

    def can_score(self, data: PosedSplit, settings: Settings) -> bool:
        return len(data) > 0

    @abstractmethod
    def metrics(self, inference: Inference, data: PosedSplit) -> dict[str, Any]:
        """The scores, and the mean `loss`."""

    def check_output(self, x: Sets, y: Any) -> None:
        if getattr(y, "shape", None) != (len(x), self.outputs):
            raise MinstatsError(
                f'the net must return an array (sets, {self.outputs}): end it with combine="reduce" and Linear'
            )


def with_unseen(classes: Array, labels: Array) -> Array:
    """The model's classes and any others among these labels, which count as errors."""
    return np.union1d(classes, labels[codes_of(labels, classes) < 0]).astype(np.result_type(classes, labels))


def brier(p: Array, codes: Array) -> Array:
    """|p - one_hot|^2 over its value for a uniform guess. Unlike the loss, no single set can dominate its mean."""
    return ((p * p).sum(axis=1) - 2 * p[np.arange(len(p)), codes] + 1) / (1 - 1 / p.shape[1])


def intercept(data: PosedSplit) -> float:
    """The constant in target = constant + a sum over the points, by least squares; 0 if it is within its error."""
    sums = np.array([x[pose.present].sum(axis=0, dtype=float) for x, pose in zip(data.clouds, data.poses, strict=True)])
    terms = [np.ones(len(data)), data.counts(), *(sums.T if len(data) > 4 * sums.shape[1] else ())]
    x, unit = np.array([term / metrics.magnitude(term) / 2 for term in terms]).T, metrics.magnitude(data.labels)
    inverse = np.linalg.pinv(x)
    weights = inverse @ (data.labels / unit)
    error = (data.labels / unit - x @ weights).std() * np.linalg.norm(inverse[0])
    return float(unit * x[0, 0] * weights[0]) if np.ptp(data.counts()) and abs(weights[0]) > 5 * error + 1e-9 else 0.0


@dataclass
class Classification(Task):
    name, headline, nets = "classify", "accuracy", SET_NETS
    classes: Array

    @staticmethod
    def check_labels(labels: Any, clouds: list[Array], names: list[str], settings: Settings) -> Array:
        one_each(labels, len(clouds), "labels")
        return as_labels(labels, "the sets")

    @classmethod
    def of(cls, data: PosedSplit, settings: Settings) -> Self:
        return cls(checked_classes(np.unique(data.labels)))

    @property
    def outputs(self) -> int:
        return len(self.classes)

    def targets(self, data: PosedSplit) -> Array:
        return codes_of(data.labels, self.classes)

    def strata(self, data: PosedSplit) -> Array:
        return self.targets(data)

    def loss(self, settings: Settings, has_unlabelled: bool) -> LossFunction:
        return lambda x, output, y: cross_entropy(output, y, 0.1 if settings.smoothing is None else settings.smoothing)

    def predict(self, inference: Inference, data: PosedSplit) -> Array:
        return self.classes[inference.per_set(data).argmax(axis=1)]

    def metrics(self, inference: Inference, data: PosedSplit) -> dict[str, Any]:
        p, classes = softmax(inference.per_set(data)), with_unseen(self.classes, data.labels)
        true, predicted = codes_of(data.labels, classes), codes_of(self.classes[p.argmax(axis=1)], classes)
        loss = float(metrics.negative_log_likelihood(p, self.targets(data)).mean())
        return metrics.classification(true, predicted, classes.tolist()) | {"loss": loss}


@dataclass
class Regression(Task):
    name, headline, nets = "regress", "r2", SET_NETS | {"small": nets.small_regressor}
    has_totals = True
    target_scaling: Array  # For a set of n points, target = constant + n^power (mean + deviation output).

    @staticmethod
    def check_labels(labels: Any, clouds: list[Array], names: list[str], settings: Settings) -> Array:
        return as_numbers(labels, names)

    @classmethod
    def of(cls, data: PosedSplit, settings: Settings) -> Self:
        if not np.ptp(data.labels):
            raise MinstatsError(f"every target is {data.labels[0]:g}, so there is nothing to learn")
        return cls._scaled(data, power=0)

    def under(self, choices: Choices, data: PosedSplit) -> Self:
        return self._scaled(data, power=int("total" in choices.count))

    @classmethod
    def _scaled(cls, data: PosedSplit, power: int) -> Self:
        constant = intercept(data) if power else 0
        values = (data.labels - constant) / data.counts() ** power
        unit = metrics.magnitude(values)
        return cls(np.array([unit * (values / unit).mean(), unit * ((values / unit).std() or 1e-12), power, constant]))

    @property
    def outputs(self) -> int:
        return 1

    def targets(self, data: PosedSplit) -> Array:
        mean, deviation, power, constant = self.target_scaling
        return ((data.labels - constant) / data.counts() ** power - mean) / deviation

    def numbers(self, output: Array, data: PosedSplit) -> Array:
        """The inverse of `targets`."""
        mean, deviation, power, constant = self.target_scaling
        return constant + data.counts() ** power * (mean + deviation * output[:, 0])

    def loss(self, settings: Settings, has_unlabelled: bool) -> LossFunction:
        return lambda x, output, y: mean_squared_error(output, y)

    def predict(self, inference: Inference, data: PosedSplit) -> Array:
        return self.numbers(inference.per_set(data), data)

    def as_numbers(self, targets: Array) -> Array:
        return targets[:, None]

    def sharpness(self, predicted: Array, targets: Array) -> float:
        return 1

    def errors(self, predicted: Array, targets: Array, data: PosedSplit) -> Array:
        deviation = self._scaled(data, power=0).target_scaling[1]
        return (((self.numbers(predicted, data) - data.labels) / deviation) ** 2).clip(max=4)

    def metrics(self, inference: Inference, data: PosedSplit) -> dict[str, Any]:
        output = inference.per_set(data)
        loss = float(mean_squared_error(output, self.targets(data)))
        return metrics.regression(data.labels, self.numbers(output, data)) | {"loss": loss}


@dataclass
class Segmentation(Task):
    name, headline, nets, per_point = "segment", "instance_miou", POINT_NETS, True
    classes: Array
    parts: Array  # (categories, classes): which parts each category has. One row if there are no categories.

    @staticmethod
    def check_labels(labels: Any, clouds: list[Array], names: list[str], settings: Settings) -> list[Array]:
        checked = []
        for each, cloud, name in zip(one_each(labels, len(clouds), "label arrays"), clouds, names, strict=True):
            if isinstance(each, str) or not hasattr(each, "__len__"):
                raise MinstatsError(f"{name}: needs a label for each point; for one label a set, use SetClassifier")
            if len(each) != len(cloud):
                raise MinstatsError(f"{name}: has {len(cloud)} points but {len(each)} labels")
            checked.append(as_labels(each, name, may_be_empty=settings.ignore_label is not None))
        labelled = [is_labelled(each, settings.ignore_label) for each in checked]
        kinds = {is_text(each): name for each, m, name in zip(checked, labelled, names, strict=True) if m.any()}
        if len(kinds) > 1:
            raise MinstatsError(
                f"{kinds[False]}: labels must be all strings or all numbers, like those of {kinds[True]}"
            )
        # A set with no label at all takes the others' type.
        empty = "" if True in kinds else np.nan
        return [each if is_text(each) in kinds else np.full(len(each), empty) for each in checked]

    @classmethod
    def of(cls, data: PosedSplit, settings: Settings) -> Self:
        labelled = [labels[is_labelled(labels, settings.ignore_label)] for labels in data.labels]
        present, total = [np.unique(labels) for labels in labelled], sum(map(len, data.labels))
        unlabelled = total - sum(map(len, labelled))
        found = np.unique(np.concatenate([own for own in present if len(own)] or [np.zeros(0)]))
        classes = checked_classes(
            found, "unlabelled points aside; `ignore_label=None` counts them too" * bool(unlabelled)
        )
        if unlabelled:
            notice(f"{unlabelled:,} of {total:,} points are unlabelled, and are left out of the loss and the scores")
        parts = np.zeros((max(data.one_hot.shape[1], 1), len(classes)), bool)
        for category, own in zip(data.category_codes(), present, strict=True):
            parts[category, codes_of(own, classes)] = True
        parts[~parts.any(axis=1)] = True  # A category with no labelled point rules nothing out.
        return cls(classes, parts)

    @property
    def outputs(self) -> int:
        return len(self.classes)

    def targets(self, data: PosedSplit) -> list[Array]:
        return [codes_of(labels, self.classes) for labels in data.labels]

    def loss(self, settings: Settings, has_unlabelled: bool) -> LossFunction:
        smoothing = settings.smoothing or 0

        def loss(x: Sets, output: Any, y: Array) -> Array:
            # Prediction rules out other categories' parts, so the net need not spend its training on them.
            if len(self.parts) > 1 and x.shared is not None and not smoothing:
                penalty = x.layout.xp.asarray((RULED_OUT * ~self.parts).astype(x.dtype))
                output = output + broadcast(x.shared[:, -len(self.parts) :] @ penalty, x)
            if not has_unlabelled:
                return cross_entropy(output, y, smoothing)
            # With all its scores at 0, a point has no gradient and the loss log(classes), which is taken out again.
            labelled = (y >= 0).astype(x.dtype)
            mean = cross_entropy(x.holding(output.broadcast().points * labelled), y.clip(0), smoothing)
            return (mean * len(y) - (1 - labelled).sum() * math.log(self.outputs)) / labelled.sum().clip(1)

        return loss

    def can_score(self, data: PosedSplit, settings: Settings) -> bool:
        return any(is_labelled(labels, settings.ignore_label).any() for labels in data.labels)

    def map_probabilities(
        self, inference: Inference, data: PosedSplit, function: Callable[[int, Array, Array], Array]
    ) -> list[Array]:
        """function(set, rows, probabilities) for all points. A huge cloud's probabilities are never all in memory."""
        penalty = np.where(self.parts[data.category_codes()], 0, -np.inf).astype(inference.settings.dtype)
        return inference.per_point(data, lambda i, rows, scores: function(i, rows, softmax(scores + penalty[i])))

    def predict(self, inference: Inference, data: PosedSplit) -> list[Array]:
        best = self.map_probabilities(inference, data, lambda i, rows, p: p.argmax(axis=1))
        return [as_text(self.classes.tolist(), each) if is_text(self.classes) else self.classes[each] for each in best]

    def metrics(self, inference: Inference, data: PosedSplit) -> dict[str, Any]:
        masks = [is_labelled(labels, inference.settings.ignore_label) for labels in data.labels]
        unlabelled = sum(int((~mask).sum()) for mask in masks)
        data, masks = data.take([mask.any() for mask in masks]), [mask for mask in masks if mask.any()]
        codes, losses = self.targets(data), []

        def most_probable(i: int, rows: Array, p: Array) -> Array:
            losses.append(float(metrics.negative_log_likelihood(p, codes[i][rows])[masks[i][rows]].sum()))
            return p.argmax(axis=1).astype(np.int16)

        best = self.map_probabilities(inference, data, most_probable)
        labels = [own[mask] for own, mask in zip(data.labels, masks, strict=True)]
        classes = with_unseen(self.classes, np.concatenate([np.unique(own) for own in labels]))
        place = codes_of(self.classes, classes)
        parts = np.zeros((len(self.parts), len(classes)), bool)
        parts[:, place] = self.parts
        scores = metrics.segmentation(
            [codes_of(own, classes) for own in labels],
            [place[own[mask]] for own, mask in zip(best, masks, strict=True)],
            classes.tolist(),
            data.category_codes(),
            parts if data.one_hot.shape[1] else None,
        )
        return scores | {"loss": sum(losses) / sum(map(len, labels)), "unlabelled_points": unlabelled}

    def check_output(self, x: Sets, y: Any) -> None:
        if not (isinstance(y, Sets) and y.channels == self.outputs):
            raise MinstatsError(f"a segmenter's net must return Sets with {self.outputs} channels")


TASKS: dict[str, type[Task]] = {task.name: task for task in (Classification, Regression, Segmentation)}
