"""A label for each point."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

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
from minstats.estimators.inputs.examples import Examples, sizes_of
from minstats.estimators.inputs.labels import as_labels, checked_classes, codes_of, is_labelled
from minstats.estimators.scoring import metrics
from minstats.estimators.scoring.metrics import Scores
from minstats.estimators.settings import Nets, Settings
from minstats.estimators.tasks.classes import UNKNOWN_CLASS, ClassTask, log_shares
from minstats.estimators.tasks.scenes import areas, has_x_and_y
from minstats.estimators.tasks.task import Loss
from minstats.transforms.checks import one_each

POINT_NETS: Nets = {"small": partial(nets.small_segmenter, roots=True), "unet": nets.UNet}
RULED_OUT = -1e4  # Added to a score, it makes the probability exactly 0.
CLEARLY_LESS = 0.1  # A loss over many points is not this much lower by luck.
UNSCORED = -2  # The code in `truth` of a point that has no label. It differs from UNKNOWN_CLASS, which is an error.


class OwnParts(Module):
    """A net with other categories' parts ruled out. Prediction does that too, so the net need not learn it."""

    def __init__(self, net: Module, parts: Array) -> None:
        self.net = net
        self.parts = parts

    def forward(self, x: Any, training: bool, rng: Any) -> Any:
        penalties = x.layout.xp.asarray(ruling_out(self.parts, x.dtype))
        one_hot_categories = x.shared[:, -len(self.parts) :]  # They are the last of the shared channels.
        return self.net(x, training=training, rng=rng) + broadcast(one_hot_categories @ penalties, x)


def ruling_out(parts: Array, dtype: DTypeLike) -> Array:
    """Return what is added to each category's scores, to rule out the parts that it does not have."""
    return np.where(parts, 0, RULED_OUT).astype(dtype)


@dataclass
class Segmentation(ClassTask):
    """The task of naming each point's class, which is called a part."""

    name = "segment"
    headline = "instance_miou"
    nets = POINT_NETS
    per_point = True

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
        return sets_of_one_type(checked, names, settings)

    @classmethod
    def of(cls, data: Examples, settings: Settings) -> Self:
        if settings.tile not in ("auto", "none") and not has_x_and_y(data):
            raise MinstatsError("tile needs the coordinates x and y, and these sets have none")
        labelled = [labels[is_labelled(labels, settings.ignore_label)] for labels in data.labels]
        total = sum(map(len, data.labels))
        unlabelled = total - sum(map(len, labelled))
        classes_by_set = [np.unique(labels) for labels in labelled]
        found = [own for own in classes_by_set if len(own)] or [np.zeros(0)]  # `concatenate` needs at least one.
        hint = "unlabelled points aside; `ignore_label=None` counts them too" if unlabelled else ""
        classes = checked_classes(np.unique(np.concatenate(found)), hint)
        if unlabelled:
            notice(f"{unlabelled:,} of {total:,} points are unlabelled, and are left out of the loss and the scores")

        categories = 1 if data.known_categories is None else len(data.known_categories)
        parts = np.zeros((categories, len(classes)), bool)
        for category, own in zip(data.category_codes(), classes_by_set, strict=True):
            parts[category, codes_of(own, classes)] = True
        parts[~parts.any(axis=1)] = True  # A category with no labelled point rules nothing out.
        return cls(classes, parts=parts)

    def for_training(self, choices: Choices, data: Examples, settings: Settings) -> Self:
        # Coding all the points takes a while, and `class_weights` reads the codes only if there is a `class_weight`.
        codes = None if settings.class_weight is None else np.concatenate(self.targets(data))
        return replace(self, smoothing=settings.smoothing or 0, weights=self.class_weights(codes, settings))

    def targets(self, data: Examples) -> list[Array]:
        return [codes_of(labels, self.classes) for labels in data.labels]

    def row_weights(self, data: Examples, settings: Settings) -> Array:
        codes = np.concatenate(self.targets(data))
        by_class = np.where(codes == UNKNOWN_CLASS, 0, self.weights.astype(np.float32)[codes])
        by_set = np.repeat(data.weights.astype(np.float32), sizes_of(data.labels))
        return by_class * by_set

    def in_training(self, net: Module) -> Module:
        # Smoothing gives every part a share of the label, so then none may be ruled out.
        if len(self.parts) == 1 or self.smoothing:
            return net
        return OwnParts(net, self.parts)

    def loss(self, settings: Settings) -> Loss:
        def loss(output: Sets, y: Array) -> Array:
            # An unlabelled point's scores are all set to 0. It then has no gradient, and the loss log(classes).
            labelled = (y >= 0).astype(output.dtype)
            z = output.broadcast().points
            if settings.class_weight is None:
                z = z * labelled
            else:
                weights = labelled * output.layout.xp.asarray(self.weights.astype(z.dtype))[y]
                # This sum has the value z * labelled, and passes on the gradient times the weights.
                z = z * weights + untraced(z) * (labelled - weights)
            of_all = cross_entropy(output.holding(z), y.clip(0), self.smoothing) * len(y)
            of_unlabelled = (1 - labelled).sum() * math.log(self.outputs)
            return (of_all - of_unlabelled) / labelled.sum().clip(1)

        return loss

    def check_output(self, x: Sets, y: object) -> None:
        if not (isinstance(y, Sets) and y.channels == self.outputs):
            raise MinstatsError(f"a segmenter's net must return Sets with {self.outputs} channels")

    def estimates(self, outputs: Array, data: Examples, rows: Array) -> Array:
        categories = data.category_codes()[self.sets_of(data, rows)]
        penalties = ruling_out(self.parts, outputs.dtype)[categories, None]
        return super().estimates(outputs, data, rows) + penalties

    def truth(self, data: Examples, settings: Settings) -> Array:
        labelled = np.concatenate(labelled_points(data.labels, settings))
        codes = np.concatenate(self.targets(data))
        return np.where(labelled, codes, UNSCORED).astype(np.int16)

    def losses(self, estimates: Array, truth: Array) -> Array:
        losses = super().losses(estimates, truth).astype(np.float32)
        return np.where(truth == UNSCORED, 0, losses)

    def predictions(self, estimates: Array) -> Array:
        return estimates.argmax(axis=1).astype(np.int16)

    def named(self, codes: Array) -> Array:
        """Return the classes that have these codes."""
        return as_text(self.classes.tolist(), codes) if is_text(self.classes) else self.classes[codes]

    def answers(self, predictions: Array, data: Examples) -> list[Array]:
        return list(map(self.named, by_cloud(predictions, data)))

    def sets_of(self, data: Examples, rows: Array) -> Array:
        return np.searchsorted(cloud_ends(data), rows, "right")

    def guess(self, data: Examples, settings: Settings) -> Array:
        """Guess each part's share of the points of the set's category, so the answer is its commonest part."""
        categories = data.category_codes()
        codes_by_cloud = by_cloud(self.truth(data, settings), data)
        totals = np.zeros(self.parts.shape)
        for category, codes in zip(categories, codes_by_cloud, strict=True):
            totals[category] += self.class_counts(codes)
        return log_shares(totals)[categories].astype(np.float32)

    def beats_guessing(self, scores: Scores, guess: Scores) -> bool:
        """Where one part has nearly all the points, finding the others shows in the loss more than in accuracy."""
        has_less_loss = scores["log_loss"] < (1 - CLEARLY_LESS) * guess["log_loss"]
        return has_less_loss or super().beats_guessing(scores, guess)

    def can_score(self, data: Examples, settings: Settings) -> bool:
        return any(is_labelled(labels, settings.ignore_label).any() for labels in data.labels)

    def metrics(self, predictions: Array, losses: Array, data: Examples, settings: Settings) -> Scores:
        # Only labelled points are scored, and only the sets that have any.
        masks = labelled_points(data.labels, settings)
        counts = np.array([mask.sum() for mask in masks])
        scored = np.flatnonzero(counts).tolist()
        labels = [data.labels[i][masks[i]] for i in scored]
        predicted = by_cloud(predictions, data)

        # The labels may have classes that the model does not know, so its own get new codes among them all.
        classes = self.with_unseen(np.concatenate([np.unique(own) for own in labels]))
        new_codes = codes_of(self.classes, classes)
        parts = np.zeros((len(self.parts), len(classes)), bool)
        parts[:, new_codes] = self.parts

        scores = metrics.segmentation(
            true=[codes_of(own, classes) for own in labels],
            predicted=[new_codes[predicted[i][masks[i]]] for i in scored],
            classes=classes.tolist(),
            categories=data.category_codes()[scored],
            parts=None if data.categories is None else parts,
            groups=data.groups[scored],
            areas=[areas(data, i)[masks[i]] if data.tiles[i] else None for i in scored],
            weights=data.weights[scored],
        )
        labelled = int(counts.sum())
        loss = float(losses.sum(dtype=float) / labelled)
        return {**scores, "loss": loss, "log_loss": loss, "unlabelled_points": len(losses) - labelled}

    def by_set(self, predictions: Array, losses: Array, data: Examples, settings: Settings) -> list[dict[str, Any]]:
        rows = []
        sets = zip(data.labels, by_cloud(predictions, data), by_cloud(losses, data), strict=True)
        for labels, predicted, own_losses in sets:
            mask = is_labelled(labels, settings.ignore_label)
            right = predicted[mask] == codes_of(labels[mask], self.classes)
            points = len(right)
            accuracy = float(right.mean()) if points else None
            loss = float(own_losses.sum(dtype=float) / max(points, 1))
            answer = self.named(predicted)
            rows.append({"points": points, "accuracy": accuracy, "label": labels, "prediction": answer, "loss": loss})
        return rows


def labelled_points(labels: list[Array], settings: Settings) -> list[Array]:
    """Return a mask of each set's labelled points."""
    return [is_labelled(own, settings.ignore_label) for own in labels]


def sets_of_one_type(labels: list[Array], names: list[str], settings: Settings) -> list[Array]:
    """Return the sets' labels if all are text or all are numbers. A set with no label at all takes the others' type."""
    name_by_type = {}  # The name of one set of each type.
    for own, name in zip(labels, names, strict=True):
        if is_labelled(own, settings.ignore_label).any():
            name_by_type[type_of(own)] = name
    if len(name_by_type) > 1:
        raise MinstatsError(
            f"{name_by_type['numbers']}: labels must be all strings or all numbers, "
            f"like those of {name_by_type['text']}"
        )
    empty = "" if "text" in name_by_type else np.nan
    return [own if type_of(own) in name_by_type else np.full(len(own), empty) for own in labels]


def type_of(labels: Array) -> str:
    return "text" if is_text(labels) else "numbers"


def cloud_ends(data: Examples) -> Array:
    """Return where each cloud ends, among all the points in turn."""
    return np.cumsum(sizes_of(data.clouds), dtype=int)


def by_cloud(values: Array, data: Examples) -> list[Array]:
    """Cut an array that has a value for each of all the points into one for each cloud."""
    return np.split(values, cloud_ends(data)[:-1])
