"""A label for each point."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from minstats.core import nets
from minstats.core.backend import Array
from minstats.core.losses import cross_entropy
from minstats.core.module import Module
from minstats.core.op import untraced
from minstats.core.sets import Sets, broadcast
from minstats.data.columns.labels import as_text, is_text
from minstats.data.messages import notice
from minstats.errors import MinstatsError
from minstats.estimators.choosing.choices import Choices
from minstats.estimators.inputs.examples import Examples
from minstats.estimators.inputs.labels import as_labels, checked_classes, codes_of, is_labelled
from minstats.estimators.scoring import metrics
from minstats.estimators.settings import Nets, Settings
from minstats.estimators.tasks.classes import ClassTask
from minstats.estimators.tasks.scenes import areas, plan_of
from minstats.estimators.tasks.task import Loss
from minstats.transforms.checks import one_each

POINT_NETS: Nets = {"small": partial(nets.small_segmenter, roots=True), "unet": nets.UNet}
RULED_OUT = -1e4  # Added to a score, it makes the probability exactly 0.
CLEARLY_LESS = 0.1  # A loss over many points is not this much lower by luck.
UNSCORED = -2  # In `truth`, where -1 is a class that the model does not know.


class OwnParts(Module):
    """A net with other categories' parts ruled out. Prediction does that too, so the net need not learn it."""

    def __init__(self, net: Module, parts: Array) -> None:
        self.net, self.parts = net, parts

    def forward(self, x: Any, training: bool, rng: Any) -> Any:
        penalty = x.layout.xp.asarray((RULED_OUT * ~self.parts).astype(x.dtype))
        return self.net(x, training=training, rng=rng) + broadcast(x.shared[:, -len(self.parts) :] @ penalty, x)


@dataclass
class Segmentation(ClassTask):
    name, headline, nets, per_point = "segment", "instance_miou", POINT_NETS, True
    parts: Array = None  # (categories, classes): which parts each category has. One row if there are no categories.
    weights: Array = None  # Of the classes in the loss.

    @staticmethod
    def check_labels(labels: Any, clouds: list[Array], names: list[str], settings: Settings) -> list[Array]:
        checked = []
        for each, cloud, name in zip(one_each(labels, len(clouds), "labels"), clouds, names, strict=True):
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
    def of(cls, data: Examples, settings: Settings) -> Self:
        if settings.tile not in ("auto", "none") and len(plan_of(data)) < 2:
            raise MinstatsError("tile needs the coordinates x and y, and these sets have none")
        labelled = [labels[is_labelled(labels, settings.ignore_label)] for labels in data.labels]
        present, total = [np.unique(labels) for labels in labelled], sum(map(len, data.labels))
        unlabelled = total - sum(map(len, labelled))
        found = np.unique(np.concatenate([own for own in present if len(own)] or [np.zeros(0)]))
        classes = checked_classes(
            found, "unlabelled points aside; `ignore_label=None` counts them too" * bool(unlabelled)
        )
        if unlabelled:
            notice(f"{unlabelled:,} of {total:,} points are unlabelled, and are left out of the loss and the scores")
        parts = np.zeros((1 if data.known_categories is None else len(data.known_categories), len(classes)), bool)
        for category, own in zip(data.category_codes(), present, strict=True):
            parts[category, codes_of(own, classes)] = True
        parts[~parts.any(axis=1)] = True  # A category with no labelled point rules nothing out.
        return cls(classes, parts=parts)

    def for_training(self, choices: Choices, data: Examples, settings: Settings) -> Self:
        codes = np.zeros(0, int) if settings.class_weight is None else np.concatenate(self.targets(data))
        return replace(self, smoothing=settings.smoothing or 0, weights=self.class_weights(codes, settings))

    def targets(self, data: Examples) -> list[Array]:
        return [codes_of(labels, self.classes) for labels in data.labels]

    def draws(self, data: Examples, settings: Settings) -> Array:
        return data.weights

    def row_weights(self, data: Examples, settings: Settings) -> Array:
        codes = np.concatenate(self.targets(data))
        weights = np.append(self.weights, 0).astype(np.float32)[codes]
        return weights * np.repeat(data.weights.astype(np.float32), list(map(len, data.labels)))

    def in_training(self, net: Module) -> Module:
        return OwnParts(net, self.parts) if len(self.parts) > 1 and not self.smoothing else net

    def loss(self, settings: Settings) -> Loss:
        def loss(output: Sets, y: Array) -> Array:
            # With all its scores at 0, a point has no gradient and the loss log(classes), which is taken out again.
            labelled, z = (y >= 0).astype(output.dtype), output.broadcast().points
            weights = labelled * output.layout.xp.asarray(self.weights.astype(z.dtype))[y]
            # This sum has the value z * labelled, and passes on the gradient times the weights.
            z = z * labelled if settings.class_weight is None else z * weights + untraced(z) * (labelled - weights)
            mean = cross_entropy(output.holding(z), y.clip(0), self.smoothing)
            return (mean * len(y) - (1 - labelled).sum() * math.log(self.outputs)) / labelled.sum().clip(1)

        return loss

    def check_output(self, x: Sets, y: Any) -> None:
        if not (isinstance(y, Sets) and y.channels == self.outputs):
            raise MinstatsError(f"a segmenter's net must return Sets with {self.outputs} channels")

    def estimates(self, outputs: Array, data: Examples, rows: Array) -> Array:
        sets = self.sets_of(data, rows)
        penalty = (RULED_OUT * ~self.parts).astype(outputs.dtype)
        return super().estimates(outputs, data, rows) + penalty[data.category_codes()[sets], None]

    def truth(self, data: Examples, settings: Settings) -> Array:
        masks = [is_labelled(labels, settings.ignore_label) for labels in data.labels]
        return np.where(np.concatenate(masks), np.concatenate(self.targets(data)), UNSCORED).astype(np.int16)

    def losses(self, estimates: Array, truth: Array) -> Array:
        return super().losses(estimates, truth.clip(-1)).astype(np.float32) * (truth != UNSCORED)

    def predictions(self, estimates: Array) -> Array:
        return estimates.argmax(axis=1).astype(np.int16)

    def named(self, codes: Array) -> Array:
        return as_text(self.classes.tolist(), codes) if is_text(self.classes) else self.classes[codes]

    def answers(self, predictions: Array, data: Examples) -> list[Array]:
        return list(map(self.named, by_cloud(predictions, data)))

    def sets_of(self, data: Examples, rows: Array) -> Array:
        return np.searchsorted(np.cumsum(list(map(len, data.clouds))), rows, "right")

    def guess(self, data: Examples, settings: Settings) -> Array:
        """Each part's share of the points of the set's category, so the answer is always its commonest part."""
        totals, categories = np.zeros(self.parts.shape), data.category_codes()
        for category, codes in zip(categories, by_cloud(self.truth(data, settings), data), strict=True):
            totals[category] += np.bincount(codes[codes >= 0], minlength=self.outputs)
        return self.log_shares(totals)[categories].astype(np.float32)

    def beats_guessing(self, scores: dict[str, Any], guess: dict[str, Any]) -> bool:
        """Where one part has nearly all the points, finding the others shows in the loss more than in accuracy."""
        has_less_loss = scores["log_loss"] < (1 - CLEARLY_LESS) * guess["log_loss"]
        return has_less_loss or super().beats_guessing(scores, guess)

    def can_score(self, data: Examples, settings: Settings) -> bool:
        return any(is_labelled(labels, settings.ignore_label).any() for labels in data.labels)

    def metrics(self, predictions: Array, losses: Array, data: Examples, settings: Settings) -> dict[str, Any]:
        masks = [is_labelled(labels, settings.ignore_label) for labels in data.labels]
        counts, predicted = np.array([mask.sum() for mask in masks]), by_cloud(predictions, data)
        scored = np.flatnonzero(counts).tolist()
        labels = [data.labels[i][masks[i]] for i in scored]
        classes = self.with_unseen(np.concatenate([np.unique(own) for own in labels]))
        place = codes_of(self.classes, classes)
        parts = np.zeros((len(self.parts), len(classes)), bool)
        parts[:, place] = self.parts
        scores = metrics.segmentation(
            [codes_of(own, classes) for own in labels],
            [place[predicted[i][masks[i]]] for i in scored],
            classes.tolist(),
            data.category_codes()[scored],
            None if data.categories is None else parts,
            data.groups[scored],
            [areas(data, i)[masks[i]] if data.tiles[i] else None for i in scored],
            data.weights[scored],
        )
        loss = float(losses.sum(dtype=float) / counts.sum())
        return scores | {"loss": loss, "log_loss": loss, "unlabelled_points": int(len(losses) - counts.sum())}

    def by_set(self, predictions: Array, losses: Array, data: Examples, settings: Settings) -> list[dict[str, Any]]:
        rows = []
        for label, codes, own in zip(data.labels, by_cloud(predictions, data), by_cloud(losses, data), strict=True):
            mask = is_labelled(label, settings.ignore_label)
            right = codes[mask] == codes_of(label[mask], self.classes)
            scores = {"points": len(right), "accuracy": float(right.mean()) if len(right) else None}
            loss = float(own.sum(dtype=float) / max(len(right), 1))
            rows.append(scores | {"label": label, "prediction": self.named(codes), "loss": loss})
        return rows


def by_cloud(values: Array, data: Examples) -> list[Array]:
    """A value for each of all the points, cut into the clouds."""
    return np.split(values, np.cumsum([len(cloud) for cloud in data.clouds[:-1]], dtype=int))
