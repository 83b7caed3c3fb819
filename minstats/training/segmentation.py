"""A label for each point."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from minstats.core import nets
from minstats.core.backend import Array
from minstats.core.losses import cross_entropy, softmax
from minstats.core.sets import Sets, broadcast
from minstats.data.labels import as_text, is_text
from minstats.data.messages import notice
from minstats.data.tiles import Grid
from minstats.errors import MinstatsError
from minstats.training import metrics
from minstats.training.inference import Inference
from minstats.training.inputs import as_labels, checked_classes, codes_of, is_labelled, one_each
from minstats.training.posed import PosedSplit
from minstats.training.settings import Nets, Settings
from minstats.training.task import LossFunction, Outcome, Task, margins, with_unseen

POINT_NETS: Nets = {"small": nets.small_segmenter, "unet": nets.UNet}
RULED_OUT = -1e4  # Added to a score, it makes the probability exactly 0.


def areas(data: PosedSplit, i: int) -> Array:
    """The area of each point of a scene. Areas two tiles wide are taken to be independent."""
    x, y = (data.clouds[i][:, axis] for axis in data.spatial[:2])
    return np.unique(Grid.over(x, y, 2 * data.poses[i].tile).keys(x, y), return_inverse=True)[1]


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

    def _codes(self, inference: Inference, data: PosedSplit) -> list[Array]:
        return self.map_probabilities(inference, data, lambda i, rows, p: p.argmax(axis=1).astype(np.int16))

    def _named(self, codes: Array) -> Array:
        return as_text(self.classes.tolist(), codes) if is_text(self.classes) else self.classes[codes]

    def predict(self, inference: Inference, data: PosedSplit) -> list[Array]:
        return list(map(self._named, self._codes(inference, data)))

    def outcomes(self, inference: Inference, data: PosedSplit) -> list[Outcome]:
        masks = [is_labelled(labels, inference.settings.ignore_label) for labels in data.labels]
        codes, losses = self.targets(data), np.zeros(len(data))

        def most_probable(i: int, rows: Array, p: Array) -> Array:
            losses[i] += metrics.negative_log_likelihood(p, codes[i][rows])[masks[i][rows]].sum()
            return p.argmax(axis=1).astype(np.int16)

        best = self.map_probabilities(inference, data, most_probable)
        return [(own, loss / max(mask.sum(), 1)) for own, loss, mask in zip(best, losses, masks, strict=True)]

    def metrics(self, outcomes: list[Outcome], data: PosedSplit, settings: Settings) -> dict[str, Any]:
        masks = [is_labelled(labels, settings.ignore_label) for labels in data.labels]
        counts = np.array([mask.sum() for mask in masks])
        scored = np.flatnonzero(counts).tolist()
        labels = [data.labels[i][masks[i]] for i in scored]
        classes = with_unseen(self.classes, np.concatenate([np.unique(own) for own in labels]))
        place = codes_of(self.classes, classes)
        parts = np.zeros((len(self.parts), len(classes)), bool)
        parts[:, place] = self.parts
        scores = metrics.segmentation(
            [codes_of(own, classes) for own in labels],
            [place[outcomes[i][0][masks[i]]] for i in scored],
            classes.tolist(),
            data.category_codes()[scored],
            parts if data.one_hot.shape[1] else None,
            data.groups[scored],
            [areas(data, i)[masks[i]] if data.poses[i].tile else None for i in scored],
        )
        loss = float(np.average([loss for _, loss in outcomes], weights=counts))
        return scores | {"loss": loss, "unlabelled_points": int(sum(map(len, masks)) - counts.sum())}

    def describe(self, prediction: Array, label: Any, settings: Settings) -> dict[str, Any]:
        mask = is_labelled(label, settings.ignore_label)
        right = prediction[mask] == codes_of(label[mask], self.classes)
        accuracy = float(right.mean()) if len(right) else None
        return {"points": len(right), "accuracy": accuracy, "label": label, "prediction": self._named(prediction)}

    def question(self, inference: Inference, data: PosedSplit, target: Any) -> list[Array]:
        return [margins(self.classes, codes, target) for codes in self._codes(inference, data)]

    def check_output(self, x: Sets, y: Any) -> None:
        if not (isinstance(y, Sets) and y.channels == self.outputs):
            raise MinstatsError(f"a segmenter's net must return Sets with {self.outputs} channels")
