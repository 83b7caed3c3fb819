"""What is timed: a net, a batch, and the work done on them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

import minstats as ms
from minstats.core.backend import Array, backend_named
from minstats.core.layout import Layout

CLASSES, PARTS = 40, 50  # As in ModelNet40 and ShapeNet-part.
# The optimiser does all its work, but moves so little that every runner keeps the same weights.
RATE, DECAY, CLIP = 1e-7, 0.02, 2.0


def four_layers(rng: Any) -> ms.Module:
    return ms.Sequential(*(ms.StatsConv(a, b, rng=rng) for a, b in pairwise([3, 128, 128, 128, 128])))


@dataclass(frozen=True)
class Subject:
    title: str
    build: Callable[[Any], ms.Module]
    channels: int = 3
    shared: int = 0
    labels: str | None = None  # One for each "set" or "point". With labels, the work is a whole training step.


SUBJECTS = {
    "statistics": Subject("nine statistics, 64 channels", lambda rng: ms.Pool(), 64),
    "layer": Subject("one layer, width 128", lambda rng: ms.StatsConv(128, 128, rng=rng, norm=True), 64, 64),
    "four-layers": Subject("four layers, width 128", four_layers),
    "small": Subject("small net", lambda rng: ms.small_classifier(3, CLASSES, rng=rng), labels="set"),
    "resnet18": Subject("ResNet18, width 32", lambda rng: ms.resnet18(3, CLASSES, rng=rng, width=32), labels="set"),
    "unet": Subject("UNet, width 16", lambda rng: ms.UNet(3, PARTS, rng=rng, width=16), labels="point"),
    "resnet18-full": Subject("ResNet18, width 64", lambda rng: ms.resnet18(3, CLASSES, rng=rng), labels="set"),
}


@dataclass(frozen=True)
class Case:
    subject: str
    points: int  # In a set, on average.
    kind: str = "even"  # Or "mixed" sizes, or "predict", or "tenfold" for minstats alone on a large batch.
    sets: int = 32

    @property
    def name(self) -> str:
        return f"{self.subject}/{self.points}/{self.kind}"

    @property
    def reference(self) -> "Case | None":
        """The case that this one's time is held against, and so takes turns with."""
        if self.kind == "tenfold":
            return replace(self, kind="even", points=self.points // 10)
        return replace(self, kind="even") if self.kind == "mixed" else None

    def sizes(self, rng: np.random.Generator) -> Array:
        """Mixed sizes run from a quarter to seven quarters of the mean, with the same total as even ones."""
        if self.kind != "mixed":
            return np.full(self.sets, self.points)
        shares = rng.permutation(np.linspace(0.25, 1.75, self.sets))
        return np.diff(np.round(shares.cumsum() * self.points).astype(int), prepend=0)


NETS, SIZES = ("small", "resnet18", "unet"), (160, 256, 1024)
CASES = [
    *(Case(subject, n) for subject in ("statistics", "layer") for n in SIZES),
    *(Case(subject, 1024, "mixed") for subject in ("statistics", "layer")),
    Case("four-layers", 1024),
    *(Case(net, n, kind) for net in NETS for kind in ("even", "mixed") for n in SIZES),
    *(Case(net, 1024, "predict", sets=1) for net in NETS),
    Case("small", 10240, "tenfold"),
]


class Work:
    """A case's weights and inputs, the same for everyone who runs it."""

    def __init__(self, case: Case, dtype: str = "float32") -> None:
        subject, rng = SUBJECTS[case.subject], np.random.default_rng(0)
        self.training = case.kind != "predict"
        self.net = subject.build(rng).astype(dtype)
        for p in self.net.parameters().values():
            if p.ndim == 1:  # As in mid-training: a fresh residual block is zero-initialised, and would check nothing.
                p += rng.uniform(0.01, 0.1, p.shape)

        # A part from inside a net sees what ReLU left, ties included, and must pass its gradient on.
        self.inner = subject.channels > 3
        layout = Layout(case.sizes(rng))
        points = rng.standard_normal((subject.channels, layout.starts[-1]), dtype)
        shared = rng.random((case.sets, subject.shared), dtype) if subject.shared else None
        self.x = ms.Sets(points.clip(0) if self.inner else points, layout, shared)
        count = case.sets if subject.labels == "set" else layout.starts[-1]
        self.labels = rng.integers(CLASSES, size=count) if subject.labels else None

    def loss(self, net: ms.Module, x: ms.Sets, labels: Array) -> Array:
        y = net(x, training=self.training, rng=np.random.default_rng(0))
        if labels is not None:
            return ms.cross_entropy(y, labels)
        # A loss that costs next to nothing, so that the time is the layers' own.
        return y.points.mean() + y.shared.mean() if isinstance(y, ms.Sets) else y.mean()

    def gradients(self, net: ms.Module, x: ms.Sets, labels: Array, engine: str = "explicit") -> dict[str, Array]:
        parameters = net.parameters()
        inputs = {"points": x.points, "shared": x.shared} if self.inner else {}

        def loss_of(arrays: dict[str, Array]) -> Array:
            traced = net.replacing(list(parameters.values()), [arrays[name] for name in parameters])
            return self.loss(traced, x.holding(arrays.get("points", x.points), arrays.get("shared", x.shared)), labels)

        if not inputs:
            return dict(ms.value_and_grad(self.loss, engine)(net, x, labels)[1])
        wanted = parameters | {name: array for name, array in inputs.items() if array is not None}
        return dict(ms.value_and_grad(loss_of, engine)(wanted)[1])

    def runner(self, engine: str = "explicit", backend: str = "numpy") -> Callable[[], object]:
        net, batch, xp = self.net.to(backend), self.x.to(backend), backend_named(backend)
        labels = None if self.labels is None else xp.asarray(self.labels)
        optimizer = None if labels is None else ms.Adam(net, RATE, weight_decay=DECAY, clip=CLIP)

        def run() -> None:
            x = replace(batch, layout=Layout(batch.sizes, xp))  # As in training: nothing planned is used again.
            if not self.training:
                net(x)
                return
            gradients = self.gradients(net, x, labels, engine)
            if optimizer:
                optimizer.step(gradients)

        return run
