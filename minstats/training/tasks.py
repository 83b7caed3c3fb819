"""The three estimators: a label for each set, a number for each set, or a label for each point."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from minstats.core import nets
from minstats.core.backend import Array
from minstats.core.losses import cross_entropy, mean_squared_error, softmax
from minstats.core.module import Module
from minstats.core.sets import Sets, spread
from minstats.errors import MinstatsError
from minstats.training import metrics
from minstats.training.clouds import Clouds
from minstats.training.estimator import Estimator
from minstats.training.inference import SAMPLE, Inference
from minstats.training.inputs import as_labels, as_numbers, codes_of, one_each

Nets = dict[str, Callable[..., Module]]
SET_NETS: Nets = {
    "small": nets.small_classifier,
    "resnet18": nets.resnet18,
    "pointnet": nets.pointnet,
    "deepsets": nets.deepsets,
}
POINT_NETS: Nets = {"small": nets.small_segmenter, "unet": nets.UNet}
MOST_CLASSES = 2000
RULED_OUT = -1e4  # Added to a score, it makes the probability exactly 0.


def checked_classes(classes: Array) -> Array:
    if classes.dtype.kind == "f" and (fractions := classes[classes % 1 != 0]).size and len(classes) > 20:
        raise MinstatsError(f"labels such as {fractions[0]} are measurements, not classes: use SetRegressor")
    if not 2 <= len(classes) <= MOST_CLASSES:
        raise MinstatsError(f"training needs from 2 to {MOST_CLASSES} classes, but the labels have {len(classes)}")
    return classes


def with_unseen(classes: Array, labels: Array) -> Array:
    """The model's classes and any others among these labels, which count as errors."""
    return np.union1d(classes, labels[codes_of(labels, classes) < 0]).astype(np.result_type(classes, labels))


def surprise(p: Array, codes: Array) -> Array:
    """-log of the probability given to the true class."""
    return -np.log(np.where(codes < 0, 0, p[np.arange(len(p)), codes]).clip(1e-12))


def brier(p: Array, codes: Array) -> Array:
    """|p - one_hot|^2 over its value for a uniform guess. Unlike the loss, no single set can dominate its mean."""
    return ((p * p).sum(axis=1) - 2 * p[np.arange(len(p)), codes] + 1) / (1 - 1 / p.shape[1])


class WholeSetEstimator(Estimator):
    nets: ClassVar[Nets] = SET_NETS

    def _outputs(self, inference: Inference, data: Clouds, points: int | None = None) -> Array:
        rows = inference.per_set(data.clouds, data.poses, data.shared(inference.preprocessor), points or self.points)
        return np.array([inference.checked(row, name) for row, name in zip(rows, data.names, strict=True)])


class SetClassifier(WholeSetEstimator):
    """A label for each set. Labels are strings or numbers, and come back as they went in."""

    task, headline = "classify", "accuracy"
    classes_: Array

    def outputs(self, clouds: Any, *, categories: Any = None, names: Sequence[str] | None = None) -> Array:
        """The net's own output, before the softmax."""
        data = self._admit(clouds, categories, names)
        return self._outputs(self._inference(), data)

    def predict_proba(self, clouds: Any, *, categories: Any = None, names: Sequence[str] | None = None) -> Array:
        """(sets, classes), in the order of `classes_`."""
        return softmax(self.outputs(clouds, categories=categories, names=names))

    def predict(self, clouds: Any, *, categories: Any = None, names: Sequence[str] | None = None) -> Array:
        best = self.predict_proba(clouds, categories=categories, names=names).argmax(axis=1)
        return self.classes_[best]

    def _checked_labels(self, labels: Any, clouds: list[Array], names: list[str]) -> Array:
        one_each(labels, len(clouds), "labels")
        return as_labels(labels, "the sets")

    def _learn_labels(self, data: Clouds) -> int:
        self.classes_ = checked_classes(np.unique(data.labels))
        return len(self.classes_)

    def _targets(self, data: Clouds) -> Array:
        return codes_of(data.labels, self.classes_)

    def _strata(self, data: Clouds) -> Array:
        return self._targets(data)

    def _loss(self, x: Sets, output: Any, targets: Array) -> Array:
        return cross_entropy(output, targets, 0.1 if self.smoothing is None else self.smoothing)

    def _errors(self, inference: Inference, data: Clouds) -> Array:
        codes = self._targets(data)
        counts = np.bincount(codes)  # A rare class counts as much as a common one.
        return (
            brier(softmax(self._outputs(inference, data)), codes)
            * len(codes)
            / np.count_nonzero(counts)
            / counts[codes]
        )

    def _metrics(self, inference: Inference, data: Clouds, points: int | None) -> dict[str, Any]:
        p, classes = softmax(self._outputs(inference, data, points)), with_unseen(self.classes_, data.labels)
        true, predicted = codes_of(data.labels, classes), codes_of(self.classes_[p.argmax(axis=1)], classes)
        loss = float(surprise(p, self._targets(data)).mean())
        return metrics.classification(true, predicted, classes.tolist()) | {"loss": loss}


class SetRegressor(WholeSetEstimator):
    """A number for each set."""

    task, headline = "regress", "r2"
    nets: ClassVar[Nets] = SET_NETS | {"small": nets.small_regressor}
    target_scaling_: Array  # The net predicts (target - mean) / standard deviation.

    def predict(self, clouds: Any, *, categories: Any = None, names: Sequence[str] | None = None) -> Array:
        data = self._admit(clouds, categories, names)
        return self._numbers(self._inference(), data)

    def _numbers(self, inference: Inference, data: Clouds, points: int | None = None) -> Array:
        return self.target_scaling_[0] + self.target_scaling_[1] * self._outputs(inference, data, points)[:, 0]

    def _checked_labels(self, labels: Any, clouds: list[Array], names: list[str]) -> Array:
        return as_numbers(labels, names)

    def _learn_labels(self, data: Clouds) -> int:
        if not np.ptp(data.labels):
            raise MinstatsError(f"every target is {data.labels[0]:g}, so there is nothing to learn")
        self.target_scaling_ = np.array([data.labels.mean(), data.labels.std()])
        return 1

    def _targets(self, data: Clouds) -> Array:
        return (data.labels - self.target_scaling_[0]) / self.target_scaling_[1]

    def _strata(self, data: Clouds) -> Array:
        return data.category_codes()

    def _loss(self, x: Sets, output: Any, targets: Array) -> Array:
        return mean_squared_error(output, targets)

    def _errors(self, inference: Inference, data: Clouds) -> Array:
        return ((self._outputs(inference, data)[:, 0] - self._targets(data)) ** 2).clip(max=4)

    def _metrics(self, inference: Inference, data: Clouds, points: int | None) -> dict[str, Any]:
        scores = metrics.regression(data.labels, self._numbers(inference, data, points))
        return scores | {"loss": float(scores["rmse"] / self.target_scaling_[1]) ** 2}


class SetSegmenter(Estimator):
    """A label for each point. With `categories`, a set gets only the parts that its category had in training."""

    task, headline = "segment", "instance_miou"
    nets: ClassVar[Nets] = POINT_NETS
    classes_: Array
    parts_: Array  # (categories, classes): which parts each category has. One row if there are no categories.

    def predict(self, clouds: Any, *, categories: Any = None, names: Sequence[str] | None = None) -> list[Array]:
        """One array of labels for each cloud, in the order of its points."""
        data = self._admit(clouds, categories, names)
        return [self.classes_[best] for best in self._judged(self._inference(), data, lambda i, rows, p: p.argmax(1))]

    def predict_proba(self, clouds: Any, *, categories: Any = None, names: Sequence[str] | None = None) -> list[Array]:
        """One array (points, classes) for each cloud."""
        data = self._admit(clouds, categories, names)
        return self._judged(self._inference(), data, lambda i, rows, p: p)

    def _judged(
        self, inference: Inference, data: Clouds, judge: Callable[[int, Array, Array], Array], points: int | None = None
    ) -> list[Array]:
        """judge(set, rows, probabilities) for all points. A huge cloud's probabilities are never all in memory."""
        penalty = np.where(self.parts_[data.category_codes()], 0, -np.inf).astype(self.dtype)

        def finish(i: int, rows: Array, scores: Array) -> Array:
            return judge(i, rows, softmax(inference.checked(scores, data.names[i]) + penalty[i]))

        return inference.per_point(
            data.clouds, data.poses, data.shared(inference.preprocessor), finish, points or SAMPLE
        )

    def _checked_labels(self, labels: Any, clouds: list[Array], names: list[str]) -> list[Array]:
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

    def _learn_labels(self, data: Clouds) -> int:
        present = [np.unique(labels) for labels in data.labels]
        self.classes_ = checked_classes(np.unique(np.concatenate(present)))
        self.parts_ = np.zeros((max(data.categories.shape[1], 1), len(self.classes_)), bool)
        for category, parts in zip(data.category_codes(), present, strict=True):
            self.parts_[category, codes_of(parts, self.classes_)] = True
        return len(self.classes_)

    def _targets(self, data: Clouds) -> list[Array]:
        return [codes_of(labels, self.classes_) for labels in data.labels]

    def _strata(self, data: Clouds) -> Array:
        return data.category_codes()

    def _loss(self, x: Sets, output: Any, targets: Array) -> Array:
        """Prediction rules out other categories' parts, so the net need not spend its training on them."""
        if self.categories_ is not None and x.shared is not None and not self.smoothing:
            penalty = x.shared[:, -len(self.parts_) :] @ x.layout.xp.asarray((RULED_OUT * ~self.parts_).astype(x.dtype))
            output = output + x.holding(spread(penalty, layout=x.layout))
        return cross_entropy(output, targets, self.smoothing or 0)

    def _errors(self, inference: Inference, data: Clouds) -> Array:
        codes = self._targets(data)
        return np.array([e.mean() for e in self._judged(inference, data, lambda i, rows, p: brier(p, codes[i][rows]))])

    def _metrics(self, inference: Inference, data: Clouds, points: int | None) -> dict[str, Any]:
        codes, losses = self._targets(data), []

        def judge(i: int, rows: Array, p: Array) -> Array:
            losses.append(float(surprise(p, codes[i][rows]).sum()))
            return p.argmax(axis=1).astype(np.int16)

        best = self._judged(inference, data, judge, points)
        classes = with_unseen(self.classes_, np.concatenate([np.unique(labels) for labels in data.labels]))
        place = codes_of(self.classes_, classes)
        parts = np.zeros((len(self.parts_), len(classes)), bool)
        parts[:, place] = self.parts_
        scores = metrics.segmentation(
            [codes_of(labels, classes) for labels in data.labels],
            [place[each] for each in best],
            classes.tolist(),
            data.category_codes(),
            None if self.categories_ is None else parts,
        )
        return scores | {"loss": sum(losses) / sum(map(len, codes))}
