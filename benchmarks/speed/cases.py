"""What is timed: a built-in net, a batch, and a training step on them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import minstats as ms
from minstats.core.backend import Array, backend_named
from minstats.core.layout import Layout

CLASSES, PARTS = 40, 50  # As in ModelNet40 and ShapeNet-part.
# The optimiser does all its work, but moves so little that every runner keeps the same weights.
RATE, DECAY, CLIP = 1e-7, 0.02, 2.0


@dataclass(frozen=True)
class Subject:
    title: str
    build: Callable[[Any], ms.Module]
    labels_points: bool = False  # Otherwise each set has one label.


SUBJECTS = {
    "small": Subject("small net", lambda rng: ms.small_classifier(3, CLASSES, rng=rng)),
    "resnet18": Subject("ResNet18, width 32", lambda rng: ms.resnet18(3, CLASSES, rng=rng, width=32)),
    "unet": Subject("UNet, width 16", lambda rng: ms.UNet(3, PARTS, rng=rng, width=16), labels_points=True),
    "resnet18-full": Subject("ResNet18, width 64", lambda rng: ms.resnet18(3, CLASSES, rng=rng)),
}


def mixed_sizes(sets: int, mean: int, rng: np.random.Generator) -> Array:
    """Sizes from a quarter to seven quarters of the mean, with the same total as even ones."""
    shares = rng.permutation(np.linspace(0.25, 1.75, sets))
    ends = np.round(shares.cumsum() * mean).astype(int)
    return np.diff(ends, prepend=0)


@dataclass(frozen=True)
class Case:
    subject: str
    points: int  # In a set, on average.
    kind: str = "even"  # Or "mixed" sizes.
    sets: int = 32

    @property
    def name(self) -> str:
        return f"{self.subject}/{self.points}/{self.kind}"

    def sizes(self, rng: np.random.Generator) -> Array:
        if self.kind == "mixed":
            return mixed_sizes(self.sets, self.points, rng)
        return np.full(self.sets, self.points)


NETS = ("small", "resnet18", "unet")
CASES = [Case(net, points, kind) for net in NETS for points, kind in ((160, "even"), (160, "mixed"), (1024, "even"))]


class Work:
    """A case's weights and inputs, the same for everyone who runs it."""

    def __init__(self, case: Case, dtype: str = "float32") -> None:
        subject, rng = SUBJECTS[case.subject], np.random.default_rng(0)
        self.net = subject.build(rng).astype(dtype)
        for p in self.net.parameters().values():
            if p.ndim == 1:  # As in mid-training: a fresh residual block is zero-initialised, and would check nothing.
                p += rng.uniform(0.01, 0.1, p.shape)

        layout = Layout(case.sizes(rng))
        points = layout.starts[-1]
        self.x = ms.Sets(rng.standard_normal((3, points), dtype), layout)
        self.labels = rng.integers(CLASSES, size=points if subject.labels_points else case.sets)

    def runner(self, backend: str = "numpy") -> Callable[[], object]:
        net, batch, xp = self.net.to(backend), self.x.to(backend), backend_named(backend)
        labels = xp.asarray(self.labels)
        optimizer = ms.Adam(net, RATE, weight_decay=DECAY, clip=CLIP)

        def run() -> None:
            x = replace(batch, layout=Layout(batch.sizes, xp))  # As in training: nothing planned is used again.
            optimizer.step(ms.value_and_grad(loss_of)(net, x, labels)[1])

        return run


def loss_of(net: ms.Module, x: ms.Sets, labels: Array) -> tuple[Array, Any]:
    scores = net(x, training=True, rng=np.random.default_rng(0))
    return ms.cross_entropy(scores, labels), scores
