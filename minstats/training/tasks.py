"""All that differs between a label for each set, a number for each set, and a label for each point."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from minstats.core import nets
from minstats.core.backend import Array
from minstats.core.losses import cross_entropy, mean_squared_error, softmax
from minstats.core.sets import Sets, broadcast
from minstats.errors import MinstatsError
from minstats.training import metrics
from minstats.training.inference import Inference
from minstats.training.inputs import as_labels, as_numbers, checked_classes, codes_of, one_each
from minstats.training.posed import PosedSplit
from minstats.training.settings import Nets

SET_NETS: Nets = {
    "small": nets.small_classifier,
    "resnet18": nets.resnet18,
    "pointnet": nets.pointnet,
    "deepsets": nets.deepsets,
}
POINT_NETS: Nets = {"small": nets.small_segmenter, "unet": nets.UNet}
RULED_OUT = -1e4  # Added to a score, it makes the probability exactly 0.


class Task(ABC):
    """An instance's fields are what training learned about the labels."""

    name: ClassVar[str]
    headline: ClassVar[str]  # The metric that `score` returns.
    nets: ClassVar[Nets]  # Those that go by name.
    per_point: ClassVar[bool] = False

    @staticmethod
    @abstractmethod
    def check_labels(labels: Any, clouds: list[Array], names: list[str]) -> Any: ...

    @classmethod
    @abstractmethod
    def of(cls, data: PosedSplit) -> Self:
        """The task with these labels."""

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
    def loss(self, x: Sets, output: Any, targets: Array, smoothing: float | None) -> Array: ...

    @abstractmethod
    def predict(self, inference: Inference, data: PosedSplit) -> Any: ...

    @abstractmethod
    def errors(self, inference: Inference, data: PosedSplit) -> Array:
        """Each set's squared error, as a share of a blind guess's."""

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


@dataclass
class Classification(Task):
    name, headline, nets = "classify", "accuracy", SET_NETS
    classes: Array

    @staticmethod
    def check_labels(labels: Any, clouds: list[Array], names: list[str]) -> Array:
        one_each(labels, len(clouds), "labels")
        return as_labels(labels, "the sets")

    @classmethod
    def of(cls, data: PosedSplit) -> Self:
        return cls(checked_classes(np.unique(data.labels)))

    @property
    def outputs(self) -> int:
        return len(self.classes)

    def targets(self, data: PosedSplit) -> Array:
        return codes_of(data.labels, self.classes)

    def strata(self, data: PosedSplit) -> Array:
        return self.targets(data)

    def loss(self, x: Sets, output: Any, targets: Array, smoothing: float | None) -> Array:
        return cross_entropy(output, targets, 0.1 if smoothing is None else smoothing)

    def predict(self, inference: Inference, data: PosedSplit) -> Array:
        return self.classes[inference.per_set(data).argmax(axis=1)]

    def errors(self, inference: Inference, data: PosedSplit) -> Array:
        codes = self.targets(data)
        counts = np.bincount(codes)  # A rare class counts as much as a common one.
        return brier(softmax(inference.per_set(data)), codes) * len(codes) / np.count_nonzero(counts) / counts[codes]

    def metrics(self, inference: Inference, data: PosedSplit) -> dict[str, Any]:
        p, classes = softmax(inference.per_set(data)), with_unseen(self.classes, data.labels)
        true, predicted = codes_of(data.labels, classes), codes_of(self.classes[p.argmax(axis=1)], classes)
        loss = float(metrics.negative_log_likelihood(p, self.targets(data)).mean())
        return metrics.classification(true, predicted, classes.tolist()) | {"loss": loss}


@dataclass
class Regression(Task):
    name, headline, nets = "regress", "r2", SET_NETS | {"small": nets.small_regressor}
    target_scaling: Array  # The net predicts (target - mean) / standard deviation.

    @staticmethod
    def check_labels(labels: Any, clouds: list[Array], names: list[str]) -> Array:
        return as_numbers(labels, names)

    @classmethod
    def of(cls, data: PosedSplit) -> Self:
        if not np.ptp(data.labels):
            raise MinstatsError(f"every target is {data.labels[0]:g}, so there is nothing to learn")
        return cls(np.array([data.labels.mean(), data.labels.std()]))

    @property
    def outputs(self) -> int:
        return 1

    def targets(self, data: PosedSplit) -> Array:
        return (data.labels - self.target_scaling[0]) / self.target_scaling[1]

    def loss(self, x: Sets, output: Any, targets: Array, smoothing: float | None) -> Array:
        return mean_squared_error(output, targets)

    def predict(self, inference: Inference, data: PosedSplit) -> Array:
        return self.target_scaling[0] + self.target_scaling[1] * inference.per_set(data)[:, 0]

    def errors(self, inference: Inference, data: PosedSplit) -> Array:
        return ((inference.per_set(data)[:, 0] - self.targets(data)) ** 2).clip(max=4)

    def metrics(self, inference: Inference, data: PosedSplit) -> dict[str, Any]:
        scores = metrics.regression(data.labels, self.predict(inference, data))
        return scores | {"loss": float(scores["rmse"] / self.target_scaling[1]) ** 2}


@dataclass
class Segmentation(Task):
    name, headline, nets, per_point = "segment", "instance_miou", POINT_NETS, True
    classes: Array
    parts: Array  # (categories, classes): which parts each category has. One row if there are no categories.

    @staticmethod
    def check_labels(labels: Any, clouds: list[Array], names: list[str]) -> list[Array]:
        checked = []
        for each, cloud, name in zip(one_each(labels, len(clouds), "label arrays"), clouds, names, strict=True):
            if isinstance(each, str) or not hasattr(each, "__len__"):
                raise MinstatsError(f"{name}: needs a label for each point; for one label a set, use SetClassifier")
            if len(each) != len(cloud):
                raise MinstatsError(f"{name}: has {len(cloud)} points but {len(each)} labels")
            checked.append(as_labels(each, name))
            if (checked[-1].dtype.kind == "U") != (checked[0].dtype.kind == "U"):
                raise MinstatsError(f"{name}: labels must be all strings or all numbers, like those of {names[0]}")
        return checked

    @classmethod
    def of(cls, data: PosedSplit) -> Self:
        present = [np.unique(labels) for labels in data.labels]
        classes = checked_classes(np.unique(np.concatenate(present)))
        parts = np.zeros((max(data.one_hot.shape[1], 1), len(classes)), bool)
        for category, own in zip(data.category_codes(), present, strict=True):
            parts[category, codes_of(own, classes)] = True
        return cls(classes, parts)

    @property
    def outputs(self) -> int:
        return len(self.classes)

    def targets(self, data: PosedSplit) -> list[Array]:
        return [codes_of(labels, self.classes) for labels in data.labels]

    def loss(self, x: Sets, output: Any, targets: Array, smoothing: float | None) -> Array:
        """Prediction rules out other categories' parts, so the net need not spend its training on them."""
        if len(self.parts) > 1 and x.shared is not None and not smoothing:
            penalty = x.shared[:, -len(self.parts) :] @ x.layout.xp.asarray((RULED_OUT * ~self.parts).astype(x.dtype))
            output = output + broadcast(penalty, x)
        return cross_entropy(output, targets, smoothing or 0)

    def map_probabilities(
        self, inference: Inference, data: PosedSplit, function: Callable[[int, Array, Array], Array]
    ) -> list[Array]:
        """function(set, rows, probabilities) for all points. A huge cloud's probabilities are never all in memory."""
        penalty = np.where(self.parts[data.category_codes()], 0, -np.inf).astype(inference.settings.dtype)
        return inference.per_point(data, lambda i, rows, scores: function(i, rows, softmax(scores + penalty[i])))

    def predict(self, inference: Inference, data: PosedSplit) -> list[Array]:
        return [self.classes[best] for best in self.map_probabilities(inference, data, lambda i, rows, p: p.argmax(1))]

    def errors(self, inference: Inference, data: PosedSplit) -> Array:
        codes = self.targets(data)
        errors = self.map_probabilities(inference, data, lambda i, rows, p: brier(p, codes[i][rows]))
        return np.array([each.mean() for each in errors])

    def metrics(self, inference: Inference, data: PosedSplit) -> dict[str, Any]:
        codes, losses = self.targets(data), []

        def most_probable(i: int, rows: Array, p: Array) -> Array:
            losses.append(float(metrics.negative_log_likelihood(p, codes[i][rows]).sum()))
            return p.argmax(axis=1).astype(np.int16)

        best = self.map_probabilities(inference, data, most_probable)
        classes = with_unseen(self.classes, np.concatenate([np.unique(labels) for labels in data.labels]))
        place = codes_of(self.classes, classes)
        parts = np.zeros((len(self.parts), len(classes)), bool)
        parts[:, place] = self.parts
        scores = metrics.segmentation(
            [codes_of(labels, classes) for labels in data.labels],
            [place[each] for each in best],
            classes.tolist(),
            data.category_codes(),
            parts if data.one_hot.shape[1] else None,
        )
        return scores | {"loss": sum(losses) / sum(map(len, codes))}

    def check_output(self, x: Sets, y: Any) -> None:
        if not (isinstance(y, Sets) and y.channels == self.outputs):
            raise MinstatsError(f"a segmenter's net must return Sets with {self.outputs} channels")


TASKS: dict[str, type[Task]] = {task.name: task for task in (Classification, Regression, Segmentation)}
